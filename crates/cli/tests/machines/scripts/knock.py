"""Prints how each ADDRESS:PORT of the test's own Ray meets a client that has no token and no certificate."""

import socket
import ssl
import sys

HTTP = b"GET / HTTP/1.0\r\nUser-Agent: test\r\n\r\n"
GRPC = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"


def answer(place, request, context=None):
    address, port = place.split(":")
    connection = socket.create_connection((address, int(port)), timeout=60)
    with context.wrap_socket(connection) if context else connection as stream:
        stream.sendall(request)
        return stream.recv(64)


def verdict(place):
    try:
        plain = answer(place, HTTP)
    except ConnectionResetError:
        plain = b""
    if plain.startswith(b"HTTP/"):
        return "wants-token" if b" 401 " in plain else "open"
    if plain[3:4] == b"\4":
        return "plain-grpc"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    # With TLS 1.3 the handshake ends before the server has seen that there is no certificate.
    try:
        return "open" if answer(place, GRPC, context) else "wants-certificate"
    except (ssl.SSLError, ConnectionResetError, BrokenPipeError):
        return "wants-certificate"


for place in sys.argv[1:]:
    try:
        print(place, verdict(place))
    except ConnectionRefusedError:
        print(place, "unreachable")
