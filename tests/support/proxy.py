"""A web proxy on loopback that forwards nothing, and records what it is asked for.

As a script, it runs a command behind the proxy: `proxy.py RECORD COMMAND...`.
"""

import os
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

VARIABLES = ("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "grpc_proxy")


class _Recorder(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.requests.append(self.rfile.readline().decode(errors="replace").strip())
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")


@contextmanager
def recording_proxy(host="127.0.0.1"):
    """Yields the proxy's URL, and a list that gains the first line of each request."""
    with socketserver.ThreadingTCPServer((host, 0), _Recorder) as server:
        server.requests, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{host}:{server.server_address[1]}", server.requests
        finally:
            server.shutdown()


def without_proxies(environment):
    return {name: each for name, each in environment.items() if not name.lower().endswith("_proxy")}


if __name__ == "__main__":
    record, *command = sys.argv[1:]
    with recording_proxy() as (url, requests):
        environment = without_proxies(os.environ) | dict.fromkeys(VARIABLES, url)
        status = subprocess.run(command, env=environment).returncode
    Path(record).write_text("".join(f"{line}\n" for line in requests))
    sys.exit(status)
