"""An S3 on loopback that takes uploads slowly, and keeps only their sizes.

moto would hold a whole upload in memory, and cannot be made to drop a connection.
"""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        server, size = self.server, int(self.headers["Content-Length"])
        left = size
        while left:
            if not (piece := self.rfile.read(min(left, 2**20))):
                return
            left -= len(piece)
            with server.link:
                time.sleep(len(piece) / server.bytes_per_second)
                server.n_received += len(piece)
        url = urlsplit(self.path)
        if number := parse_qs(url.query).get("partNumber"):
            server.parts[url.path][number[0]] = size
        else:
            server.objects[url.path] = size
        self._answer()

    def do_POST(self):
        url = urlsplit(self.path)
        self.rfile.read(int(self.headers["Content-Length"]))
        if url.query.startswith("uploads"):
            self.server.parts[url.path] = {}
        else:
            self.server.objects[url.path] = sum(self.server.parts[url.path].values())
        self._answer(b"<Result><UploadId>1</UploadId><ETag>1</ETag></Result>")

    def do_DELETE(self):
        self.server.parts.pop(urlsplit(self.path).path, None)
        self._answer()

    def do_GET(self):
        """Send the server's `content`, but at most `most_sent` bytes of it on one connection."""
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self._answer(self.server.content[start:], self.server.most_sent)
        self.close_connection = True

    def _answer(self, content=b"", most=None):
        self.send_response(200)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:most])

    def log_message(self, *_):
        pass


@contextmanager
def slow_s3(bytes_per_second=1e12):
    """Yields the server, whose `uri` is a folder on it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.bytes_per_second, server.link = bytes_per_second, threading.Lock()
        server.objects, server.parts, server.n_received = {}, {}, 0
        server.handle_error = lambda *_: None  # a killed client is no fault
        address = f"127.0.0.1:{server.server_port}"
        server.uri = f"s3://bucket/data?endpoint_override={address}&scheme=http&region=us-east-1"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
