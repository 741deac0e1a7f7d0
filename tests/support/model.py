"""A model server on loopback that plays a script, and refuses what the real APIs refuse."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import rules, streams

KEY = "test-key-0123456789"
WAIT_SECONDS = 30
_call_numbers = itertools.count(1)


@dataclass
class Call:
    name: str
    arguments: str
    id: str = field(default_factory=lambda: f"call_{next(_call_numbers)}")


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
    # With a fault, the stream goes wrong before its last three events. The faults are
    # "drop" (the connection), "end" (cleanly, but early), "error" and "stall".
    fault: str = ""

    def __post_init__(self):
        self.stop = self.stop or ("calls" if self.calls else "end")


@dataclass
class HttpError:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def key(self):
        names = ("x-api-key", "x-goog-api-key", "api-key", "authorization")
        given = next((self.headers[name] for name in names if name in self.headers), "")
        return given.removeprefix("Bearer ")

    @property
    def is_anthropic(self):
        return self.path.endswith("/messages")

    @property
    def system(self):
        if self.is_anthropic:
            return self.body["system"][0]["text"]
        return self.body["messages"][0]["content"]

    @cached_property
    def blocks(self):
        """The whole request as a flat list. A request extends another if its list does."""
        body = rules.without_cache_marks(self.body)
        if not self.is_anthropic:
            return [body.get("tools"), *body["messages"]]
        content = [(m["role"], block) for m in body["messages"] for block in m["content"]]
        return [body.get("tools"), body["system"], *content]

    @property
    def results(self):
        """The text of every tool result so far."""
        if self.is_anthropic:
            return [b["content"] for _, b in self.blocks[2:] if b["type"] == "tool_result"]
        return [m["content"] for m in self.body["messages"] if m["role"] == "tool"]

    @property
    def user_text(self):
        """All that the user and ketch's notes have said so far."""
        if self.is_anthropic:
            texts = [b.get("text") for role, b in self.blocks[2:] if role == "user"]
        else:
            texts = [m["content"] for m in self.body["messages"] if m["role"] == "user"]
        return "\n".join(text for text in texts if isinstance(text, str))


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
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *steps):
        self._steps.extend(steps)

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def last(self):
        return self.requests[-1]

    def assert_append_only(self):
        for earlier, later in itertools.pairwise(self.requests):
            assert later.blocks[: len(earlier.blocks)] == earlier.blocks

    def document(self, request):
        self.lookups.append(request)
        found = self.documents.get(request.path.partition("?")[0], HttpError(404, "no such path"))
        if callable(found):
            return found(request)
        is_open = isinstance(found, HttpError) or request.key == KEY
        return found if is_open else HttpError(401, "invalid x-api-key")

    def answer(self, request):
        self.requests.append(request)
        if request.key != KEY:
            return HttpError(401, "invalid x-api-key")
        try:
            check = rules.check_anthropic if request.is_anthropic else rules.check_openai
            check(request.body, request.headers)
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
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        if self.path in self.server.model.documents:
            self._send_document(request)
            return
        step = self.server.model.answer(request)
        if isinstance(step, HttpError):
            self._send_error(step)
        else:
            self._send_reply(step, request)

    def do_GET(self):
        self._send_document(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, {}))

    def _send_document(self, request):
        found = self.server.model.document(request)
        if isinstance(found, HttpError):
            self._send_error(found)
            return
        data = json.dumps(found).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def _send_error(self, error):
        data = json.dumps({"error": {"type": "api_error", "message": error.message}}).encode()
        self.send_response(error.status)
        headers = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (headers | error.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _send_reply(self, reply, request):
        render = streams.anthropic_events if request.is_anthropic else streams.openai_events
        events = list(render(reply, request.body))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events[:-3] if reply.fault else events:
            self._send_chunk(event)
        if reply.fault == "error":
            error = {"type": "overloaded_error", "message": "Overloaded"}
            self._send_chunk(streams.event("error", error=error))
        if reply.fault == "stall":
            self.server.model.stall()
        if reply.fault in ("drop", "stall"):
            self.close_connection = True
        else:
            self._send_chunk("")

    def _send_chunk(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
