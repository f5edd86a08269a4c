"""Stands in for a webhook: appends each request to /root/received as a line of JSON."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Its address is a secret."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with open("/root/received", "a") as received:
            print(json.dumps({"path": self.path, "body": body}), file=received)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"ok")


HTTPServer(("127.0.0.1", 8099), Handler).serve_forever()
