"""A local HTTP server that stands in for a chat service or a webhook."""

import json
import threading
from http.server import ThreadingHTTPServer

from tests.support.stand_in import QuietHandler


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status, self.refused = 200, 0
        self.requests = []  # those that it accepted, as (path, JSON or None)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bodies(self, path):
        return [body for its_path, body in self.requests if its_path == path]


class _Handler(QuietHandler):
    def do_POST(self):
        body, status = self.read_body(), self.server.status
        if status == 200:
            self.server.requests.append((self.path, json.loads(body) if body else None))
        else:
            self.server.refused += 1
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST
