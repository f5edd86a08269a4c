"""Stands in for DCGM's exporter with its default counters, of which ECC and the whole memory are none."""

from http.server import BaseHTTPRequestHandler, HTTPServer

FIGURES = {"GPU_UTIL": 37, "FB_USED": 1000, "FB_FREE": 80000, "FB_RESERVED": 559, "GPU_TEMP": 41, "POWER_USAGE": 123.5}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        for name, value in FIGURES.items():
            self.wfile.write(f"# TYPE DCGM_FI_DEV_{name} gauge\n".encode())
            for gpu in range(2):
                labels = f'gpu="{gpu}",UUID="GPU-{gpu}",device="nvidia{gpu}",modelName="NVIDIA H100 80GB HBM3",Hostname="n"'
                self.wfile.write(f"DCGM_FI_DEV_{name}{{{labels}}} {value}\n".encode())


HTTPServer(("127.0.0.1", 9400), Handler).serve_forever()
