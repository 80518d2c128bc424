"""What the stack's tests put around the real programs."""

import io
import json
import sys
import tarfile
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import yaml

from tests.support.stand_in import QuietHandler, stand_in

# No Grafana can be installed where the tests run. This one answers the health check and reports how it was started.
GRAFANA = f"""#!{sys.executable}
import http.server, json, os, sys
if "--version" in sys.argv:
    sys.exit(print("grafana version 13.1.3"))
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(dict(arguments=sys.argv[1:], environment=dict(os.environ))).encode())
address = os.environ["GF_SERVER_HTTP_ADDR"], int(os.environ["GF_SERVER_HTTP_PORT"])
http.server.HTTPServer(address, Handler).serve_forever()
"""


def configure(home, **settings):
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.yaml").write_text(yaml.safe_dump(settings))


def member(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.mode = kind, target, 0o755
    return info


def pack(*members):
    """A tar.gz of (name, content) pairs, and of members that have no content."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for each in members:
            info, content = (member(each[0]), each[1]) if isinstance(each, tuple) else (each, b"")
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


@contextmanager
def web_server(pages=None):
    """Serves `pages` by path, accepts any POST, and keeps what it was asked."""
    site = SimpleNamespace(pages=dict(pages or {}), requests=[], cut_short=False)
    site.alerts = lambda path: [
        alert for each in list(site.requests) if each.path == path for alert in json.loads(each.body)["alerts"]
    ]

    class Handler(QuietHandler):
        def do_GET(self):
            site.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=b""))
            page = site.pages.get(self.path.partition("?")[0])
            if page is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page[:10] if site.cut_short else page)

        def do_POST(self):
            body = self.read_body()
            site.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            self.send_response(200)
            self.end_headers()

    with stand_in(Handler) as server:
        site.address, site.url = server.address, server.url
        yield site


def all_gone(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(lives, processes))


def child_named(stack, word):
    return next(child for child in stack.children() if word in " ".join(child.cmdline()))
