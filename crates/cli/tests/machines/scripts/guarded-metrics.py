"""Run under the name of one of Ray's servers: serves a page as its metrics are served, and prints who gets it."""

import base64
import os
import socket
import threading
from http.client import HTTPConnection
from wsgiref.simple_server import demo_app, make_server


def status(authorization=None, user=0):
    # A socket belongs to whoever made it.
    os.seteuid(user)
    connection = HTTPConnection("127.0.0.1", server.server_port)
    connection.sock = socket.socket()
    os.seteuid(0)
    connection.sock.connect(server.server_address)
    connection.request("GET", "/", headers={"Authorization": authorization} if authorization else {})
    return connection.getresponse().status


server = make_server("127.0.0.1", 0, demo_app)
threading.Thread(target=server.serve_forever, daemon=True).start()
basic = "Basic " + base64.b64encode(b"ray:right").decode()
print(status(), status("Bearer wrong"), *(status(given, 65534) for given in (None, "Bearer ", "Bearer right", basic)))
