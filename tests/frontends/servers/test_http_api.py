import base64
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.model import Reply, call
from support.servers import WAIT_SECONDS, Server

from ketch.frontends.server.guards import Hosts

TOKEN = "a-token-for-tests"
WRITE = call("Write", file_path="a.txt", content="new\n")


@pytest.fixture
def api(agent, monkeypatch):
    monkeypatch.setenv("KETCH_API_TOKEN", TOKEN)
    monkeypatch.setenv("KETCH_WEB_PASSWORD", "of-the-other-server")
    with Server(agent, "serve") as server:
        server.headers = {"authorization": f"Bearer {TOKEN}"}
        yield server


def turn(api, message="go", **more):
    with api.stream("POST", "/v1/messages", {"message": message, **more}) as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        return list(stream)


def test_a_message_is_answered_by_events_in_a_session_that_the_terminal_shares(agent, model, api):
    agent.write("notes.txt", "alpha\n")
    model.script(
        call("Bash", command="echo token=$KETCH_API_TOKEN."), "Hello.", "Again.", "From here."
    )
    created = api.ask("POST", "/v1/sessions", {"title": "Mine", "permission_mode": "auto"})
    assert (created.status, created.json["status"]["mode"]) == (201, "auto")
    session = created.json["id"]
    first = turn(api, "/shell touch never @notes.txt", session_id=session)
    assert (first[0]["type"], first[-1]["result"]) == ("turn_started", "Hello.")
    assert model.last.results[0].strip() == "token=."
    assert not (agent.project / "never").exists() and "alpha" not in model.last.user_text
    agent.write("more.txt", "beta\n")
    given = {"session_id": session, "attach": ["notes.txt"], "mentions": True}
    assert turn(api, "ask @explore about @more.txt", **given)[0]["seq"] > first[-1]["seq"]
    assert all(each in model.last.user_text for each in ("alpha", "beta", "subagent_type explore"))
    assert "in use by process" in agent.run("-r", session, "hi").stderr

    terminals = agent.turn(prompt="in the terminal")[-1].session_id
    listed = api.ask("GET", "/v1/sessions").json["sessions"]
    assert [(each["id"], each["title"]) for each in listed] == [
        (terminals, "in the terminal"),
        (session, "Mine"),
    ]
    history = api.ask("GET", f"/v1/sessions/{terminals}/history").json
    assert (history["events"][1]["text"], history["before"]) == ("From here.", 0)
    assert api.ask("GET", f"/v1/sessions/{terminals}/events?follow=false").status == 200
    changed = api.ask("PATCH", f"/v1/sessions/{terminals}", {"model": "haiku", "title": "New"}).json
    assert changed["title"] == "New" and "haiku" in changed["status"]["model"]
    cost = api.ask("POST", f"/v1/sessions/{session}/commands", {"line": "/cost"}).json
    assert "Total" in cost["text"]
    api.ask("POST", f"/v1/sessions/{session}/commands", {"line": "/shell env > environment"})
    assert "of-the-other-server" not in (agent.project / "environment").read_text()
    assert api.ask("DELETE", f"/v1/sessions/{session}").status == 204
    assert api.ask("GET", f"/v1/sessions/{session}").status == 404
    status, tools = api.ask("GET", "/v1/status").json, api.ask("GET", "/v1/tools").json["tools"]
    assert (status["project"], status["open_sessions"]) == (str(agent.project), 1)
    assert {"Bash", "Agent", "WebFetch", "TaskCreate"} <= {tool["name"] for tool in tools}


def test_a_turn_outlives_its_client_and_replays_what_was_missed_with_its_request(agent, model, api):
    model.script(Reply("Let me.", [WRITE]), "Written.", Reply("Half", fault="stall"))
    with api.stream("POST", "/v1/messages", {"message": "go"}) as stream:
        seen, session = stream.until("text_delta"), stream.headers["x-session-id"]
    path = f"/v1/sessions/{session}"
    with api.stream("GET", f"{path}/events", last_event_id=stream.last_id) as stream:
        seen += stream.until("approval_request")
        state = api.ask("GET", path).json
        assert (state["state"], state["request"]) == ("needs_answer", seen[-1])
        assert (
            api.ask("POST", "/v1/messages", {"message": "x", "session_id": session}).status == 409
        )
        answering = f"{path}/requests/{seen[-1]['request_id']}"
        assert [api.ask("POST", answering, {"allow": True}).status for _ in "12"] == [204, 404]
        seen += stream.until("result")
    assert (agent.project / "a.txt").read_text() == "new\n"
    assert [event["seq"] for event in seen] == list(range(1, len(seen) + 1))
    with api.stream("GET", f"{path}/events?follow=false") as stream:
        assert list(stream) == seen
    assert api.ask("GET", f"{path}/events?after=999").status == 410

    with api.stream("POST", "/v1/messages", {"message": "more", "session_id": session}) as stream:
        stream.until("text_delta")
        steering = {"message": "also this", "session_id": session, "steer": True}
        with api.stream("POST", "/v1/messages", steering) as second:
            assert second.until("steer_changed")[-1]["state"] == "queued"
        assert api.ask("POST", f"{path}/cancel").status == 204
        assert list(stream)[-1]["outcome"] == "interrupted"

    model.script(Reply("Half", fault="stall"))
    with api.stream("POST", "/v1/messages", {"message": "last"}) as stream:
        stream.until("text_delta")
        with api.stream("GET", f"{path}/events") as other:
            picker = api.send("POST", f"{path}/commands", {"line": "/model"})
            other.until("question_request")
        api.process.terminate()
        assert list(stream)[-1]["outcome"] == "interrupted"
    with closing(picker), picker.getresponse() as reply:
        assert reply.status == 200
    assert api.process.wait(WAIT_SECONDS) == 0


def test_bad_requests_get_the_right_status_and_change_nothing(agent, model, api):
    (agent.project / "link").symlink_to(agent.home.parent)
    agent.write("../outside.txt", "secret")
    agent.write("inner/.git/HEAD", "")
    message, unknown = {"message": "go"}, f"/v1/sessions/{'0' * 32}"
    chunks = iter([b'{"message": "', *[b"x" * 2**20] * 33])
    cases = [
        (401, "POST", "/v1/messages", message, {"authorization": None}),
        (401, "GET", "/v1/sessions", None, {"authorization": "Bearer wrong"}),
        (401, "GET", "/v1/status", None, {"authorization": f"Basic {TOKEN}"}),
        (403, "POST", "/v1/messages", message, {"origin": "http://elsewhere.example"}),
        (421, "POST", "/v1/messages", message, {"host": "rebound.example"}),
        (400, "POST", "/v1/messages", '{"message": ', {}),
        (400, "POST", "/v1/messages", b'{"message": "\xff"}', {}),
        (422, "POST", "/v1/messages", "[" * 100_000, {}),
        (422, "POST", "/v1/messages", {"mesage": "go"}, {}),
        (400, "POST", "/v1/messages", {"message": " "}, {}),
        (400, "POST", "/v1/messages", message | {"images": [base64.b64encode(b"no").decode()]}, {}),
        (400, "POST", "/v1/messages", message | {"attach": ["missing.txt"]}, {}),
        (404, "POST", "/v1/messages", message | {"session_id": "nope"}, {}),
        (403, "POST", "/v1/messages", message | {"attach": ["../outside.txt"]}, {}),
        (403, "POST", "/v1/messages", message | {"attach": ["link/outside.txt"]}, {}),
        (403, "POST", "/v1/messages", {"message": "@../outside.txt", "mentions": True}, {}),
        (403, "POST", "/v1/sessions", {"cwd": "link"}, {}),
        (403, "POST", "/v1/sessions", {"cwd": "inner"}, {}),
        (400, "POST", "/v1/sessions", {"agent": "nobody"}, {}),
        (413, "POST", "/v1/messages", b"", {"content_length": str(33 * 2**20)}),
        (413, "POST", "/v1/messages", chunks, {}),
        (404, "DELETE", unknown, None, {}),
        (404, "POST", f"{unknown}/cancel", None, {}),
        (400, "GET", f"{unknown}/events?after=-1", None, {}),
        (405, "PUT", "/v1/sessions", None, {}),
        (404, "GET", "/v1/nothing", None, {}),
    ]
    for status, method, path, body, headers in cases:
        reply = api.ask(method, path, body, **headers)
        assert (reply.status, list(reply.json)) == (status, ["error"]), (path, headers, reply.text)
    assert api.ask("GET", "/v1/health", authorization=None).json == {"status": "ok"}
    assert api.ask("GET", "/v1/sessions").json == {"sessions": []}
    assert (api.ask("GET", "/v1/status").json["open_sessions"], model.requests) == (0, [])


@pytest.mark.slow
def test_schemathesis_finds_the_description_true(agent, model, api):
    model.script(*["ok"] * 500)
    session = api.ask("POST", "/v1/sessions").json["id"]
    # A stream that follows would never end.
    paths = "history|commands|cancel|events|terminals"
    real = f'include-path-regex = "{paths}"\nparameters.id = "{session}"'
    agent.write("../schemathesis.toml", f'parameters.follow = "false"\n[[operations]]\n{real}')
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"]
    options = ["--seed", "1", "--max-examples", "8", "--phases", "examples,fuzzing", "--no-color"]
    # A schema cannot say that a model or a file must exist.
    options += ["--exclude-checks", "positive_data_acceptance", "--generation-database", "none"]
    headers = ["--header", f"Authorization: Bearer {TOKEN}"]
    done = subprocess.run(
        [*command, *options, *headers], cwd=agent.home.parent, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Tested: 23" in done.stdout, done.stdout[-6000:]


def test_it_makes_a_token_and_says_why_it_cannot_start(agent):
    with Server(agent, "--headless", "--model", "haiku") as server:
        status = server.ask("GET", "/v1/status", authorization=f"Bearer {server.printed_secret()}")
        assert "haiku" in status.json["model"]
        taken = agent.run("serve", "--port", server.port)
        assert taken.returncode == 2 and "Address already in use" in taken.stderr
    assert "GROQ_API_KEY" in agent.run("serve", "--model", "groq/x", "--port", "0").stderr


@pytest.mark.parametrize(
    ("bound_to", "host", "is_admitted"),
    [
        ("127.0.0.1", "localhost:3000", True),
        ("127.0.0.1", "[::1]:3000", True),
        ("127.0.0.1", "Mine.example", True),
        ("127.0.0.1", "192.168.1.5:3000", False),
        ("127.0.0.1", "localhost.evil.example", False),
        ("127.0.0.1", "evil.example@localhost", False),
        ("127.0.0.1", "", False),
        ("0.0.0.0", "192.168.1.5:3000", True),
        ("0.0.0.0", "evil.example:3000", False),
    ],
)
def test_which_hosts_it_answers_to(bound_to, host, is_admitted):
    assert Hosts(bound_to, 3000, ["mine.example"]).admits(host) is is_admitted
