"""A package index that wants a password, on a free port of loopback. Each package is one module with its VERSION.

It writes its port to `port`, and each download to `downloads`. The wheel of `held` waits until `gate` exists.
"""

import base64
import hashlib
import io
import sys
import tarfile
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LOGIN = "Basic " + base64.b64encode(f"ann:{sys.argv[1]}".encode()).decode()
# The build backend of a project whose code is one module, so that building needs no other package.
BACKEND = """import tomllib, zipfile
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name = tomllib.load(open("pyproject.toml", "rb"))["project"]["name"]
    with zipfile.ZipFile(f"{wheel_directory}/{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.write(f"src/{name}.py", f"{name}.py")
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n")
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    return f"{name}-1-py3-none-any.whl"
"""
SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def wheel(name: str, version: int, needs: str = "") -> tuple[str, bytes]:
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n" + (needs and f"Requires-Dist: {needs}\n"),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        "RECORD": "",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(f"{name}.py", f"VERSION = {version}\ndef main(): print('{name}', VERSION)\n")
        for file, text in files.items():
            archive.writestr(f"{name}-{version}.dist-info/{file}", text)
    return f"{name}-{version}-py3-none-any.whl", content.getvalue()


def source(name: str) -> tuple[str, bytes]:
    project = f'[project]\nname = "{name}"\nversion = "1"\n{SYSTEM}'
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for file, text in {"pyproject.toml": project, "backend.py": BACKEND, f"src/{name}.py": "VERSION = 1"}.items():
            member = tarfile.TarInfo(f"{name}-1/{file}")
            member.size, member.mtime = len(text), int(time.time())
            archive.addfile(member, io.BytesIO(text.encode()))
    return f"{name}-1.tar.gz", content.getvalue()


FILES = dict([wheel("yoke", 1, "oxen"), wheel("oxen", 1), wheel("oxen", 2), wheel("held", 1), source("forged")])


class Index(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        name = self.path.strip("/").split("/")[-1]
        links = [
            f'<a href="/files/{file}#sha256={hashlib.sha256(content).hexdigest()}" data-core-metadata="true">{file}</a>'
            for file, content in FILES.items()
            if file.startswith(f"{name}-")
        ]
        body = FILES.get(name) or "".join(links).encode()
        if name.endswith(".whl.metadata"):
            archive = zipfile.ZipFile(io.BytesIO(FILES[name.removesuffix(".metadata")]))
            body = archive.read(name.split("-py3")[0] + ".dist-info/METADATA")
        status = 401 if self.headers["Authorization"] != LOGIN else 200 if body else 404
        if status == 200 and name in FILES:
            with open("downloads", "a") as downloads:
                print(name, file=downloads)
            while name.startswith("held") and not Path("gate").exists():
                time.sleep(0.1)
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body) if status == 200 else 0))
        self.end_headers()
        self.wfile.write(body if status == 200 else b"")

    def log_message(self, *_: object) -> None:
        pass


Path("backend.py").write_text(BACKEND)
Path("build-system.toml").write_text(SYSTEM)
Path("oxen.sha256").write_text(hashlib.sha256(FILES["oxen-1-py3-none-any.whl"]).hexdigest())
Path("wheels").mkdir()
for file, content in [wheel("cart", 1)]:
    Path("wheels", file).write_bytes(content)
server = ThreadingHTTPServer(("127.0.0.1", 0), Index)
Path("port").write_text(str(server.server_port))
print("serving", flush=True)
server.serve_forever()
