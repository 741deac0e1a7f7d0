"""Each mistake gives one message with its cure, and no retries that cannot help."""

import socket
import threading

import pytest
from support import streams
from support.model import HttpError, Reply, call
from support.raw import serving
from support.turns import only

from ketch.events import Retrying
from ketch.llm import client

PAGE = (
    "<!DOCTYPE html><html><head><style>p{}</style><title>Bad gateway</title></head>model not found"
)


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(client, "backoff", lambda _retries: 0)


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.mark.parametrize(
    ("name", "error", "cure"),
    [
        (
            "sonnet",
            HttpError(401, "invalid x-api-key"),
            "Check the key in ANTHROPIC_API_KEY, or run `ketch auth login anthropic`.",
        ),
        (
            "gpt-4.9",
            HttpError(404, "model_not_found"),
            "(gpt-4.9) and the base URL. `ketch models openai` lists them.",
        ),
        (
            "sonnet",
            HttpError(400, "Your credit balance is too low"),
            "The quota or credit is used up.",
        ),
        ("gpt-4.1", HttpError(429, "insufficient_quota"), "The quota or credit is used up."),
        (
            "sonnet",
            HttpError(403, "forbidden"),
            "Check that this account may use claude-sonnet-5-5.",
        ),
    ],
)
def test_a_refusal_is_asked_once(agent, model, name, error, cure):
    assert cure in agent.turn(error, model=name)[-1].error
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("name", "variable", "cure"),
    [
        ("sonnet", "ANTHROPIC_BASE_URL", "Check the base URL (http://127.0.0.1:"),
        ("ollama/m", "OLLAMA_HOST", "Start the server (`ollama serve`)"),
    ],
)
def test_a_refused_connection_is_not_retried(agent, monkeypatch, closed_port, name, variable, cure):
    monkeypatch.setenv(variable, closed_port)
    events = agent.turn(model=name)
    assert cure in events[-1].error and not only(events, Retrying)


def test_a_server_that_has_answered_is_given_time_to_come_back(agent, monkeypatch):
    stream = "".join(streams.anthropic_events(Reply(calls=[call("Glob", pattern="*")]), {}))
    agent.settings(maxRetries=3)

    def answer_once():
        connection, _ = listener.accept()
        listener.close()
        with connection:
            connection.recv(65536)
            connection.sendall(f"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{stream}".encode())
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(65536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        threading.Thread(target=answer_once, daemon=True).start()
        events = agent.turn()

    assert ["refused" in each.reason for each in only(events, Retrying)] == [True] * 3


@pytest.mark.parametrize(("status", "retries"), [(403, 0), (404, 0), (502, 1)])
def test_a_web_page_is_named_by_its_title(agent, monkeypatch, status, retries):
    def page(connection, _head):
        connection.sendall(
            f"HTTP/1.1 {status} No\r\ncontent-type: text/html\r\n\r\n{PAGE}".encode()
        )

    with serving(page) as url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url.replace("//", "//me:hush@"))
        events = agent.turn()

    assert events[-1].error.startswith(
        f'anthropic: HTTP {status}: a web page, "Bad gateway". Check the base URL'
    )
    assert (len(only(events, Retrying)), "hush" in events[-1].error) == (retries, False)
