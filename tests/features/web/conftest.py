"""No test here reaches anything but its own server: names are looked up in a table."""

import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest

from ketch.features.web import addresses, download


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_arguments):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append(Received(self.path, headers, body))
        status, headers, body = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        if body is None:
            self.server.closing.wait()
            return
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET  # noqa: N815


class Site(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.pages, self.received, self.closing = {}, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def serve(self, path, body=b"", kind="text/plain", status=200, **headers):
        """A body of None is never sent."""
        body = body.encode() if isinstance(body, str) else body
        self.pages[path] = (status, {"content-type": kind, **headers}, body)
        return self.url + path

    def handle_error(self, request, client_address):
        """The client hangs up on a body that is over its cap."""

    @property
    def paths(self):
        return [each.path for each in self.received]


@pytest.fixture
def new_site():
    sites = []

    def start(tls=None):
        sites.append(Site(tls))
        return sites[-1]

    yield start
    for each in sites:
        each.closing.set()
        each.shutdown()
        each.server_close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    table = {}

    async def resolve(host):
        if host not in table:
            raise socket.gaierror("no such name")
        return [ip_address(each) for each in table[host]]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return table


@pytest.fixture
def offline(monkeypatch):
    """Stands in for every connection. Gives the routes tried, and takes redirects by URL."""
    routes, redirects = [], {}

    async def exchange(route, url, _headers):
        routes.append(route)
        if url in redirects:
            return download.Reply(url, 302, {"location": redirects[url]}, b"")
        return download.Reply(url, 200, {}, b"arrived")

    monkeypatch.setattr(download, "exchange", exchange)
    return routes, redirects
