"""A model server on loopback that plays a script, and refuses what the real APIs refuse.

It speaks six dialects, and picks one by the end of the request's path.
"""

import itertools
import json
import re
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import complaints, rules, signatures, streams
from support.received import Request

KEY = "test-key-0123456789"
WAIT_SECONDS = 30
_KEY_HEADERS = {
    "anthropic": ("x-api-key", "authorization"),
    "openai": ("authorization", "api-key"),
    "openai-responses": ("authorization", "api-key"),
    "gemini": ("x-goog-api-key",),
    "bedrock": ("authorization",),
}
_call_numbers = itertools.count(1)


@dataclass
class Call:
    name: str
    arguments: str
    id: str = field(default_factory=lambda: f"call_{next(_call_numbers)}")
    # The Responses API's group of tools, in which Codex puts an MCP server's.
    namespace: str = ""


def call(tool, /, **arguments):
    return Call(tool, json.dumps(arguments))


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    thinking: str | None = None
    stop: str = ""
    input_tokens: int = 100
    cached_tokens: int = 0
    stored_tokens: int = 0
    output_tokens: int = 10
    # With a fault, the stream goes wrong before the events that close it. The faults are
    # "drop" (the connection), "end" (cleanly, but early), "error" and "stall".
    fault: str = ""
    # Given the request once half of the events are sent. The rest wait for it.
    midway: object = None

    def __post_init__(self):
        self.stop = self.stop or ("calls" if self.calls else "end")


@dataclass
class HttpError:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})


def _key_refusal(request, method):
    if re.search(r"/api/(chat|tags|show|ps|version)$", request.route):
        return None  # Ollama takes no key
    if request.key.startswith("AWS4-") and request.dialect in ("bedrock", None):
        is_signed = signatures.is_signed_for_aws(request, method)
        return None if is_signed else HttpError(*complaints.WRONG_SIGNATURE)
    names = _KEY_HEADERS.get(request.dialect, request.headers)
    expected = [(name, f"Bearer {KEY}" if name == "authorization" else KEY) for name in names]
    if any(request.headers.get(name) == value for name, value in expected):
        return None
    return HttpError(*complaints.WRONG_KEY[request.dialect or "anthropic"])


class ScriptedModel:
    """A step is text, a Call, a list of Calls, a Reply, an HttpError, or a function that
    takes the Request and returns one of those."""

    def __init__(self, tls=None):
        self.requests = []
        self.refusals = []
        # By path: JSON, an HttpError, or a function of the Request. `lookups` has who asked.
        self.documents = {}
        self.lookups = []
        self.stalled = threading.Event()
        self._steps = []
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self):
        """`serve_forever` would poll, and each test would end by waiting for the next poll."""
        while not self._closing.is_set():
            self._server.handle_request()

    def script(self, *steps):
        self._steps.extend(steps)

    def close(self):
        if self._closing.is_set():
            return
        self._closing.set()
        socket.create_connection(self._server.server_address).close()  # wakes the listener
        self._listener.join()
        self._server.server_close()

    @property
    def last(self):
        return self.requests[-1]

    def assert_append_only(self):
        for earlier, later in itertools.pairwise(self.requests):
            assert later.blocks[: len(earlier.blocks)] == earlier.blocks

    def document(self, request):
        self.lookups.append(request)
        found = self.documents.get(request.route, HttpError(404, "no such path"))
        if callable(found):
            return found(request)
        if isinstance(found, HttpError):
            return found
        return _key_refusal(request, "POST" if request.raw_body else "GET") or found

    def answer(self, request):
        self.requests.append(request)
        if refusal := _key_refusal(request, "POST"):
            return refusal
        try:
            rules.check(request)
            return self.next_step(request)
        except rules.RefusalError as refusal:
            self.refusals.append(str(refusal))
            return HttpError(400, str(refusal))

    def next_step(self, request):
        rules.require(self._steps, "the script has run out")
        return self.as_reply(self._steps.pop(0), request)

    def as_reply(self, step, request):
        step = step(request) if callable(step) else step
        if isinstance(step, str):
            return Reply(step)
        if isinstance(step, Call | list):
            return Reply(calls=step if isinstance(step, list) else [step])
        return step

    def stall(self):
        self.stalled.set()
        self._closing.wait(WAIT_SECONDS)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_arguments):
        pass

    def handle(self):
        try:
            super().handle()
        except OSError:
            self.close_connection = True  # the client was cancelled or killed

    def do_POST(self):
        request = self._request(self.rfile.read(int(self.headers["content-length"])))
        if request.dialect is None or request.route in self.server.model.documents:
            self._send_document(request)
            return
        step = self.server.model.answer(request)
        if isinstance(step, HttpError):
            self._send_error(step, request)
        else:
            self._send_reply(step, request)

    def do_GET(self):
        self._send_document(self._request(b""))

    def _request(self, data):
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(self.path, headers, json.loads(data or "{}"), data)

    def _send_document(self, request):
        found = self.server.model.document(request)
        if isinstance(found, HttpError):
            self._send_error(found, request)
        else:
            self._send_json(200, found, {})

    def _send_error(self, error, request):
        body = complaints.body(request.dialect, error.status, error.message)
        headers = complaints.headers(request.dialect, error.status) | error.headers
        self._send_json(error.status, body, headers)

    def _send_json(self, status, body, headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _send_reply(self, reply, request):
        events = streams.rendered(reply, request)
        content_type = streams.CONTENT_TYPES.get(request.dialect, "text/event-stream")
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for at, event in enumerate(events):
            if reply.midway and at == len(events) // 2:
                reply.midway(request)
            self._send_chunk(event)
        if reply.fault == "error":
            status = 529 if request.is_anthropic else 503
            self._send_chunk(complaints.in_stream(request.dialect, status, "Overloaded"))
        if reply.fault == "stall":
            self.server.model.stall()
        if reply.fault in ("drop", "stall"):
            self.close_connection = True
        else:
            self._send_chunk(b"")

    def _send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
