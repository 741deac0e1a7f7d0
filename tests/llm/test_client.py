import asyncio
import json
import os
import ssl
from contextlib import closing, contextmanager, suppress
from email.utils import formatdate

import pytest
import trustme
from support import streams
from support.model import KEY, HttpError, Reply, ScriptedModel, call
from support.pictures import PNG
from support.raw import serving, tunnel_to

from ketch.config.settings import Settings
from ketch.errors import KetchError
from ketch.events import Retrying
from ketch.llm import client, failures, transport
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Message, Request, Text
from ketch.llm.routing import Router

REQUEST = Request("system", [], [Message("user", [Text("go")])], 100)


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(client, "backoff", lambda _retries: 0)


def ask(heard=None, retries=2, idle=60):
    async def run():
        endpoint = Router(Settings(), os.environ).resolve(os.environ.get("KETCH_MODEL"))
        asker = client.ModelClient(retries, idle)
        try:
            return await asker.complete(endpoint, REQUEST, ([] if heard is None else heard).append)
        finally:
            await asker.close()

    return asyncio.run(run()).message.text


def retries_in(heard):
    return [item for item in heard if isinstance(item, client.Retry)]


@contextmanager
def raw_model(monkeypatch, body, content_type="text/event-stream", keep_alive=b""):
    def handle(connection, _head):
        connection.sendall(
            f"HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\n\r\n{body}".encode()
        )
        connection.settimeout(0.01)
        while keep_alive:
            connection.sendall(keep_alive)
            with suppress(TimeoutError):
                connection.recv(1)

    with serving(handle) as url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        yield


def test_each_passing_status_is_retried_after_the_wait_that_it_asks_for(model, dialect):
    statuses = [408, 409, 429, 500, 503, 529]
    model.script(
        *(HttpError(status, headers={"retry-after": "0.002"}) for status in statuses), "ok"
    )
    heard = []
    assert ask(heard, retries=6) == "ok"
    assert retries_in(heard) == [
        client.Retry(attempt, 0.002, f"HTTP {status}: scripted failure")
        for attempt, status in enumerate(statuses, 1)
    ]
    assert all(request.body == model.last.body for request in model.requests)


def test_retries_are_bounded(agent, dialect):
    *events, result = agent.turn(*[HttpError(503)] * 9)
    assert [event.attempt for event in events if isinstance(event, Retrying)] == [*range(1, 9)]
    assert "Gave up after 9 attempts" in result.error


def test_backoff_starts_near_a_second_and_is_capped():
    assert 0.8 <= client.backoff(0) <= 1.21
    assert 24 <= client.backoff(100) <= 36.1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": formatdate(1, usegmt=True)}, 0),
        ({"retry-after": "Fri, 25 Dec 99999 00:00:00 GMT"}, None),
        ({"retry-after": "soon"}, None),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert failures.from_response(429, headers, "").retry_after == seconds


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (HttpError(401, f"bad key {KEY}"), r"bad key \[key\]\. Check the key in \w+_API_KEY"),
        (HttpError(404), "Check the model's name"),
        (HttpError(429, "insufficient_quota"), "insufficient_quota"),
        (HttpError(429, headers={"retry-after": "3600"}), "wait 60 minutes"),
        (HttpError(500, headers={"x-should-retry": "false"}), "HTTP 500"),
        (HttpError(307, headers={"location": "/moved"}), "redirected to /moved"),
    ],
)
def test_what_waiting_cannot_cure_is_not_retried(model, dialect, error, message):
    model.script(error)
    with pytest.raises(ModelError, match=message):
        ask()
    assert len(model.requests) == 1


@pytest.mark.parametrize("fault", ["drop", "end", "error"])
def test_a_call_from_a_broken_stream_never_runs(agent, dialect, no_backoff, fault):
    broken = Reply("void", [call("Write", file_path="made", content="x")], fault=fault)
    *events, result = agent.turn(broken, "ok")
    assert (result.result, sum(isinstance(event, Retrying) for event in events)) == ("ok", 1)
    assert not (agent.project / "made").exists()
    assert agent.model.requests[0].body == agent.model.last.body


def test_pings_alone_do_not_keep_a_stream_alive(monkeypatch, dialect, no_backoff):
    heard = []
    with (
        raw_model(monkeypatch, "", keep_alive=b": wait\n\n" + streams.event("ping").encode()),
        pytest.raises(ModelError, match=r"no content for 0\.1 s"),
    ):
        ask(heard, retries=1, idle=0.1)
    assert len(retries_in(heard)) == 1


def test_a_foreign_trailer_and_an_open_connection_do_not_spoil_a_reply(monkeypatch):
    body = "".join(streams.anthropic_events(Reply("hello"), {})) + "data: [DONE]\n\n"
    heard = []
    with raw_model(monkeypatch, body, keep_alive=b": wait\n\n"):
        assert ask(heard) == "hello"
    assert "".join(delta.text for delta in heard) == "hello"


@pytest.mark.parametrize(
    ("content_type", "body", "message"),
    [
        ("text/html", "<h1>Sign in</h1>", r'a web page, "Sign in"\. Check the base URL'),
        ("application/json", '{"error": {"code": 429, "message": "busy"}}', "busy.*3 attempts"),
    ],
)
def test_a_document_where_a_stream_belongs(monkeypatch, no_backoff, content_type, body, message):
    with raw_model(monkeypatch, body, content_type), pytest.raises(ModelError, match=message):
        ask()


def test_a_url_that_cannot_be_parsed_is_an_expected_failure(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1<>")
    with pytest.raises(ModelError, match="base URL"):
        ask()


@pytest.mark.parametrize(
    "error",
    [
        HttpError(400, "image dimensions exceed 8000 pixels"),
        HttpError(413, "request_too_large"),
        HttpError(404, "No endpoints found that support image input"),
    ],
)
def test_an_image_that_is_refused_is_dropped(agent, dialect, error):
    async def run():
        async with agent.session() as session:
            return [event async for event in session.prompt("look", images=[PNG])][-1]

    agent.model.script(error, "ok")
    assert asyncio.run(run()).result == "ok"
    assert "An image was left out" in agent.model.last.user_text


def test_signed_reasoning_is_replayed_until_it_is_refused(agent):
    step = Reply(calls=[call("Glob", pattern="*")], thinking="hm")
    assert agent.turn(step, HttpError(400, "Invalid signature"), "ok")[-1].result == "ok"
    assert ["signature" in str(each.body) for each in agent.model.requests] == [False, True, False]


@pytest.mark.parametrize("body", ["prompt is too long: 9 tokens > 8", "context_length_exceeded"])
def test_overflow_is_recognised_before_and_inside_a_stream(body):
    assert failures.from_response(400, {}, body).cause is Cause.OVERFLOW
    assert failures.from_stream({"message": body}).cause is Cause.OVERFLOW


@pytest.fixture
def private_model(monkeypatch, tmp_path):
    """A model behind a private authority, which is the second in the bundle `ca.pem`."""
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"):
        monkeypatch.delenv(name, raising=False)
    authority = trustme.CA()
    (tmp_path / "ca.pem").write_bytes(trustme.CA().cert_pem.bytes() + authority.cert_pem.bytes())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with closing(ScriptedModel(tls=context)) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        server.script("ok")
        yield server


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
def test_a_private_authority_is_trusted_once_named(private_model, monkeypatch, tmp_path, variable):
    with pytest.raises(ModelError, match=r"TLS check.*SSL_CERT_FILE"):
        ask()
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert ask() == "ok"


@pytest.mark.parametrize(
    "content", [None, "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"]
)
def test_a_bundle_that_cannot_be_used_is_named(private_model, monkeypatch, tmp_path, content):
    if content:
        (tmp_path / "bad.pem").write_text(content)
    monkeypatch.setenv("CURL_CA_BUNDLE", str(tmp_path / "bad.pem"))
    with pytest.raises(KetchError, match="CURL_CA_BUNDLE"):
        ask()


def test_a_plain_server_on_this_machine_needs_no_bundle(model, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "gone.pem"))
    model.script("ok")
    assert ask() == "ok"


@pytest.mark.parametrize(
    ("is_remote", "exempt", "is_proxied"),
    [(True, "", True), (True, "127.0.0.1", False), (False, "", False)],
)
def test_proxy_variables_apply_except_on_loopback(
    private_model, monkeypatch, tmp_path, is_remote, exempt, is_proxied
):
    heads = []
    if is_remote:  # so that the test needs no other host
        monkeypatch.setattr(transport, "is_loopback", lambda _host: False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("NO_PROXY", exempt)
    with serving(tunnel_to(private_model.url, heads)) as url:
        monkeypatch.setenv("HTTPS_PROXY", url)
        assert ask() == "ok"
    assert [head.split()[0] for head in heads] == ([b"CONNECT"] if is_proxied else [])


def test_a_cancel_is_not_lost_when_a_chunk_is_ready_at_that_moment(model):
    async def cancel_a_read(http):
        async with http.send(f"{model.url}/v1/messages", headers, body) as stream:
            asyncio.current_task().cancel()
            while await stream.read() is not None:
                pass
        await asyncio.sleep(0)  # if no read had to wait, the cancel arrives here

    async def run():
        http = transport.Transport()
        ends = [
            await asyncio.gather(cancel_a_read(http), return_exceptions=True) for _ in range(100)
        ]
        await http.close()
        return [type(end) for (end,) in ends]

    headers = {"x-api-key": KEY, "anthropic-version": "2023-06-01"}
    messages = [{"role": "user", "content": [{"type": "text", "text": "go"}]}]
    body = json.dumps({"model": "m", "max_tokens": 1, "messages": messages}).encode()
    model.script(*["hello"] * 100)
    assert set(asyncio.run(run())) == {asyncio.CancelledError}
