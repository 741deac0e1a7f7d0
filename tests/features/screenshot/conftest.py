import os
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ketch.errors import ToolError
from ketch.features.screenshot.programs import find_browser

ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost"


class Site(ThreadingHTTPServer):
    """Pages by path: each is a status, headers and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}
        self.cookies = {}
        self.stalled = threading.Event()
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_arguments):
        pass

    def do_GET(self):
        self.server.cookies[self.path] = self.headers.get("Cookie")
        if self.path == "/stall":
            self.server.stalled.set()
            self.server.closing.wait()
            return
        status, headers, body = self.server.pages.get(self.path, (404, {}, ""))
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def browser_pid(tmp_path, monkeypatch):
    """Puts the real browser on PATH, never with a window. The file gets its process id."""
    try:
        real = find_browser(os.environ)
    except ToolError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    wrapper, pid = tmp_path / "bin/chromium", tmp_path / "browser.pid"
    wrapper.parent.mkdir()
    command = f'{shlex.quote(real)} --headless "$@" {shlex.quote(ONLY_LOOPBACK)}'
    wrapper.write_text(f"#!/bin/sh\necho $$ > {shlex.quote(str(pid))}\nexec {command}\n")
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    return pid
