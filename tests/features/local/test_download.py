"""Fetching, with the hub's real client and a hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import close_session, constants

from ketch.errors import KetchError
from ketch.features.local import download
from ketch.features.local.obtain import obtain
from ketch.features.local.protocol import Advanced

WEIGHTS = bytes(range(256)) * 4000
NAME = "maker/model/small.gguf"


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_arguments):
        pass

    def do_HEAD(self):
        self.send_response(200 if "/maker/" in self.path else 403)
        self.send_header("etag", hashlib.sha256(WEIGHTS).hexdigest())
        self.send_header("x-repo-commit", "0" * 40)
        self.send_header("content-length", self.server.claimed_size)
        self.end_headers()

    def do_GET(self):
        start = int(self.headers.get("range", "bytes=0-")[6:-1])
        body = self.server.content[start:]
        is_served = "/maker/" in self.path
        if is_served:
            self.server.starts.append(start)
        self.send_response((206 if start else 200) if is_served else 403)
        body = body if is_served else json.dumps({"error": "no"}).encode()
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_after])


@pytest.fixture
def hub(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.content, server.claimed_size = WEIGHTS, len(WEIGHTS)
    server.cut_after, server.starts = None, []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
    monkeypatch.setattr(download, "_ATTEMPTS", 1)
    yield server
    close_session()
    server.shutdown()
    server.server_close()


def test_a_cut_download_resumes_and_is_fetched_once(hub, tmp_path):
    reports = []
    hub.cut_after = 300_000
    with pytest.raises(KetchError, match="Run again to resume"):
        obtain(NAME, tmp_path, reports.append)
    hub.cut_after = None

    path = obtain(NAME, tmp_path, reports.append)

    assert path.read_bytes() == WEIGHTS
    assert obtain(NAME, tmp_path, reports.append) == path
    assert hub.starts == [0, 300_000]
    assert "1 MB" in reports[0].text
    assert reports[-1] == Advanced("Fetching small.gguf", len(WEIGHTS), len(WEIGHTS))


def test_a_damaged_download_is_not_kept(hub, tmp_path):
    hub.content = WEIGHTS[::-1]

    with pytest.raises(KetchError, match="damaged"):
        obtain(NAME, tmp_path, lambda _report: None)

    assert list((tmp_path / "maker--model").iterdir()) == []


def test_disk_space_is_checked_first(hub, tmp_path):
    hub.claimed_size = 10**17

    with pytest.raises(KetchError, match="Free some space"):
        obtain(NAME, tmp_path, lambda _report: None)

    assert hub.starts == []


def test_the_default_is_tried_in_order(hub, tmp_path):
    reports = []

    with pytest.raises(KetchError, match="does not serve HuggingFaceTB/SmolLM3-3B"):
        obtain("", tmp_path, reports.append)

    assert "Qwen3" in reports[0].text


@pytest.mark.parametrize("name", ["plain", "../../x/y", "a/b/c.txt"])
def test_a_bad_name_is_explained(name, tmp_path):
    with pytest.raises(KetchError, match="local/OWNER/REPO"):
        obtain(name, tmp_path, lambda _report: None)
