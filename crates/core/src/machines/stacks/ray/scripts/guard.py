"""Makes Ray's HTTP servers ask for the token in RAY_AUTH_TOKEN_PATH. Python loads it at start, and only they act on it.

No Ray guards its metrics. One before 2.52, for which INSPAN_RAY_GUARD is set, does not guard its dashboard or its
agents either. TLS does not cover those, and the agents run what they are sent and cannot be moved to loopback.
Ray's own calls carry no token, so a process of the same user on the same machine needs none.
"""

from __future__ import annotations

import os
import sys

# Every Python process pays for what is imported here, so the rest is imported where it is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DASHBOARD = "/ray/dashboard/dashboard.py"
SERVERS = (
    DASHBOARD,
    "/ray/dashboard/agent.py",
    "/ray/_private/runtime_env/agent/main.py",
    "/ray/autoscaler/_private/monitor.py",
    "/ray/autoscaler/v2/monitor.py",
)
REFUSAL = "Unauthorized: send the cluster's token as a bearer token, or as the password of the user `ray`"


def token() -> str:
    with open(os.environ["RAY_AUTH_TOKEN_PATH"], encoding="utf-8") as file:
        return file.read().strip()


def is_own_user(server: Any, client: Any) -> bool:
    """Whether the client's end of a connection is an open socket of this user's, on this machine."""
    import ipaddress
    import struct

    def plain(end: Any) -> Any:
        address = ipaddress.ip_address(end[0])
        return getattr(address, "ipv4_mapped", None) or address

    def as_listed(end: Any, table: str) -> str:
        packed = plain(end).packed
        if table == "tcp6" and len(packed) == 4:
            packed = bytes(10) + b"\xff\xff" + packed
        return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{end[1]:04X}"

    if not (plain(client).is_loopback or plain(client) == plain(server)):
        return False
    # A table that changes while it is read can leave a socket out.
    for table in ("tcp", "tcp6") * 3:
        if not os.path.exists(f"/proc/net/{table}"):
            continue
        wanted = f" {as_listed(client, table)} {as_listed(server, table)} "
        with open(f"/proc/net/{table}", encoding="ascii") as sockets:
            fields = next((line.split() for line in sockets if wanted in line), None)
        if fields:
            # One that was closed has no inode, and is listed as root's.
            return int(fields[7]) == os.geteuid() and fields[9] != "0"
    return False


def admits(authorization: str | None, server: Any, client: Any) -> bool:
    """A wrong token is refused even from the user's own process, which lets `up` see that the guard is there."""
    import base64
    import hmac

    if authorization is None:
        return bool(server and client) and is_own_user(server, client)
    known, given = token().encode(), authorization.encode(errors="replace")
    forms = (b"Bearer " + known, b"Basic " + base64.b64encode(b"ray:" + known))
    return bool(known) and any(hmac.compare_digest(given, form) for form in forms)


def guard_metrics() -> None:
    from wsgiref.simple_server import WSGIRequestHandler

    parse = WSGIRequestHandler.parse_request

    def parse_request(self: Any) -> bool:
        if not parse(self):
            return False
        if admits(self.headers["Authorization"], self.connection.getsockname(), self.client_address):
            return True
        self.send_error(401, explain=REFUSAL)
        return False

    WSGIRequestHandler.parse_request = parse_request  # type: ignore[method-assign]


def guard_aiohttp() -> None:
    """Through asyncio, since one agent brings an aiohttp of its own. Servers on Unix sockets do not come this way."""
    import asyncio

    create = asyncio.BaseEventLoop.create_server

    async def create_server(loop: Any, server: Any, *args: Any, **options: Any) -> Any:
        from aiohttp import web

        handle = server.request_handler

        async def guarded(request: Any) -> Any:
            ends = (request.get_extra_info(end) for end in ("sockname", "peername"))
            if admits(request.headers.get("Authorization"), *ends):
                return await handle(request)
            refusal = web.Response(status=401, text=REFUSAL, headers={"WWW-Authenticate": 'Basic realm="Ray"'})
            refusal.force_close()
            return refusal

        server.request_handler = guarded
        return await create(loop, server, *args, **options)

    asyncio.BaseEventLoop.create_server = create_server  # type: ignore[assignment]


def send_token_to_agents() -> None:
    """The dashboard asks another node's agent for the log of a job whose driver is there."""
    try:
        from aiohttp import ClientSession
    except ImportError:  # Ray without its extras
        return

    request = ClientSession._request

    def with_token(session: Any, method: str, url: Any, **options: Any) -> Any:
        if "/api/job_agent/" in str(url):
            options["headers"] = {**(options.get("headers") or {}), "Authorization": f"Bearer {token()}"}
        return request(session, method, url, **options)

    ClientSession._request = with_token


def load_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec: Any = PathFinder.find_spec("sitecustomize", others)
    if spec:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


def main() -> None:
    guard = os.environ.get("INSPAN_RAY_GUARD")
    if guard == "report":
        print("guarded")
    with open("/proc/self/cmdline", encoding="utf-8", errors="replace") as file:
        program = next((word for word in file.read().split("\0")[1:] if not word.startswith("-")), "")
    if program.endswith(SERVERS):
        guard_metrics()
        if guard:
            guard_aiohttp()
        if guard and program.endswith(DASHBOARD):
            # Some releases run the dashboard's parts as its children.
            guard = os.environ["INSPAN_RAY_GUARD"] = "dashboard"
    if guard == "dashboard":
        send_token_to_agents()
    if __name__ == "sitecustomize":
        load_hidden_sitecustomize()


main()
