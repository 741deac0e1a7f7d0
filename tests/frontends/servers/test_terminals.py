"""The routes under /sessions and /terminals."""

import json
import time
from urllib.parse import quote

import pytest
from features.teams.steps import spawn
from support.cast import LEAD, Gate, mail_in
from support.driver import require_program
from support.model import HttpError, Reply, call
from support.servers import WAIT_SECONDS, Server
from support.vendors import CLAUDE_MODEL, isolated, model_type, vendors  # noqa: F401

TOKEN = "a-token-for-tests"


@pytest.fixture
def serve(agent, monkeypatch):
    monkeypatch.setenv("KETCH_API_TOKEN", TOKEN)
    monkeypatch.setenv("KETCH_SPAWN_BACKEND", "in-process")

    def server(*flags):
        made = Server(agent, "serve", *flags)
        made.headers = {"authorization": f"Bearer {TOKEN}"}
        return made

    return server


class Terminal:
    def __init__(self, api, described):
        self._api, self.id = api, described["id"]

    @classmethod
    def launch(cls, api, query=""):
        reply = api.ask("POST", f"/sessions?{query}")
        assert reply.status == 201, reply.text
        return cls(api, reply.json)

    def ask(self, method, path="", body=None):
        return self._api.ask(method, f"/terminals/{self.id}{path}", body)

    def type(self, text):
        reply = self.ask("POST", "/input", {"message": text})
        assert reply.status == 204, reply.text

    def settled(self):
        """As its clients do it: once input has been taken, they poll."""
        deadline = time.monotonic() + 2 * WAIT_SECONDS
        while (described := self.ask("GET").json)["status"] == "processing":
            assert time.monotonic() < deadline, self.output("full")
        return described

    def output(self, mode="last"):
        return self.ask("GET", f"/output?mode={mode}").json["output"]

    def inbox(self):
        letters = self.ask("GET", "/inbox/messages").json["messages"]
        return [(each["sender_id"], each["message"], each["status"]) for each in letters]


def test_a_terminal_takes_input_and_answers_and_outlasts_its_exit(agent, model, serve):
    writes = [call("Write", file_path=name, content="x") for name in "ab"]
    model.script(*writes, "Written.", Reply("Half", fault="stall"), HttpError(400, "scripted"))
    agent.write(agent.home / "agents/own.md", "---\ndescription: d\nprovider: codex\n---\n")
    with serve() as api:
        lead = Terminal.launch(api, "provider=ketch&agent_profile=own")
        described = lead.settled()
        assert (described["status"], described["provider"]) == ("idle", "ketch")
        assert described["agent_profile"] == "own"
        text = "/shell touch never @a & more"
        assert lead.ask("POST", f"/input?message={quote(text)}").status == 204
        for name, answer in (("a", "Yes"), ("b", "Not b.")):
            described = lead.settled()
            assert described["status"] == "waiting_user_answer"
            assert described["request"]["summary"] == name
            lead.type(answer)
        assert (lead.settled()["status"], lead.output()) == ("completed", "Written.")
        assert [(agent.project / name).exists() for name in ("a", "b", "never")] == [1, 0, 0]
        assert "Not b." in model.last.results[-1]
        assert lead.output("full") == f"> {text}\n\nWrite(a)\n\nWrite(b)\n\nWritten."

        lead.type("Stall.")
        assert model.stalled.wait(WAIT_SECONDS)
        assert lead.ask("POST", "/exit").status == 204
        assert api.ask("GET", "/v1/status").json["open_sessions"] == 0
        assert lead.settled()["status"] == "idle"
        lead.type("Fail.")
        described = lead.settled()
        assert described["status"] == "error" and "scripted" in described["error"]

        model.script("Well.", "Read.")
        lead.type("Go on.")
        assert lead.settled()["status"] == "completed"
        assert lead.ask("POST", "/inbox/messages?message=News").json["sender_id"] == "user"
        assert (lead.settled()["status"], lead.output()) == ("completed", "Read.")
        assert lead.inbox() == [("user", "News", "delivered")]

        assert api.ask("DELETE", f"/sessions/{lead.id}").status == 204
        assert lead.ask("GET").status == api.ask("GET", f"/sessions/{lead.id}").status == 404


@pytest.mark.slow
def test_each_agent_is_a_terminal_with_an_inbox_also_after_a_restart(agent, model, serve):
    gate = Gate()
    model.script(spawn("a"))
    model.play(LEAD, then="Waiting.")
    model.play("a", gate.holding("One."), "Two.", "Three.", "Four.")
    with serve("--yolo") as api:
        lead = Terminal.launch(api)
        lead.type("Lead.")
        gate.wait()
        _, described = api.ask("GET", f"/sessions/{lead.id}").json["terminals"]
        assert described["name"].startswith("a@") and described["status"] == "processing"
        member = Terminal(api, described)
        member.ask("POST", "/inbox/messages", {"message": "Also this.", "sender_id": lead.id})
        assert member.inbox()[-1] == (lead.id, "Also this.", "pending")
        gate.open()
        assert (member.settled()["status"], member.output()) == ("completed", "Two.")
        assert member.inbox()[-1] == (lead.id, "Also this.", "delivered")
        assert member.ask("POST", "/exit").status == 204
        refused = member.ask("POST", f"/inbox/messages?message=x&sender_id={lead.id}")
        assert refused.status == 400 and "shut down" in refused.text
        member.type("Again.")
        assert (member.settled()["status"], member.output()) == ("completed", "Three.")
        assert lead.settled()["status"] == "completed"
    with serve("--yolo") as api:
        member = Terminal(api, described)
        member.type("And again.")
        assert (member.settled()["status"], member.output()) == ("completed", "Four.")
    assert mail_in(model.of("a")[-1])[-1] == ("user", "message", "And again.")


def test_bad_requests_are_refused_and_change_nothing(agent, model, serve):
    profile = "provider: claude_code\ntransport: tmux\ncommand: [no-such-claude]"
    agent.write(agent.home / "agents/absent.md", f"---\ndescription: d\n{profile}\n---\n")
    with serve() as api:
        for query in ("provider=x", "provider=", "agent_profile=nobody", "provider=acp"):
            reply = api.ask("POST", f"/sessions?{query}")
            assert (reply.status, list(reply.json)) == (400, ["error"]), (query, reply.text)
        assert api.ask("GET", "/v1/sessions").json == {"sessions": []}
        lead = Terminal.launch(api)
        for status, method, path, body in [
            (400, "POST", "/input", None),
            (400, "POST", "/input?message=a", {"message": "b"}),
            (400, "POST", "/input?message=a&message=b", None),
            (400, "POST", "/input?message=%20", None),
            (422, "POST", "/input", {"text": "a"}),
            (400, "GET", "/output?mode=all", None),
            (400, "POST", "/inbox/messages?message=%20", None),
            (400, "POST", f"/inbox/messages?message=a&sender_id={'0' * 32}", None),
            (400, "POST", f"/inbox/messages?message=a&sender_id={lead.id}", None),
            (404, "GET", "0", None),
        ]:
            reply = lead.ask(method, path, body)
            assert (reply.status, list(reply.json)) == (status, ["error"]), (path, reply.text)
        assert api.ask("GET", f"/terminals/{lead.id}", authorization=None).status == 401
        assert (lead.inbox(), lead.output("full"), model.requests) == ([], "", [])

        with api.stream("GET", f"/v1/sessions/{lead.id}/events") as stream:
            picker = api.send("POST", f"/v1/sessions/{lead.id}/commands", {"line": "/agent"})
            stream.until("question_request")
        refused = lead.ask("POST", "/input?message=None%20of%20them")
        assert refused.status == 400 and "explore" in refused.text
        picker.close()

        absent = Terminal.launch(api, "agent_profile=absent")
        absent.type("Go.")
        assert "Claude Code is not installed" in absent.settled()["error"]


@isolated("claude")
def test_claude_codes_screen_is_a_terminal_whose_mail_waits_for_idle(agent, model, vendors, serve):  # noqa: F811
    require_program("tmux")
    profile = f"transport: tmux\nprovider: claude_code\nmodel: {CLAUDE_MODEL}"
    agent.write(agent.home / "agents/seen.md", f"---\ndescription: d\n{profile}\n---\n")
    gate = Gate()
    model.play("claude", call("Bash", command="touch a"), gate.holding("One."), "Two.", "Three.")
    with serve("--trust") as api:
        lead = Terminal.launch(api, "provider=claude_code&agent_profile=seen")
        lead.type("!touch never")
        assert lead.settled()["request"]["summary"] == "touch a"
        lead.type("y")
        gate.wait()
        lead.ask("POST", "/inbox/messages", {"message": "/clear\x1b[201~\r!touch never"})
        gate.open()
        described = lead.settled()
        assert (described["provider"], described["status"]) == ("claude_code", "completed")
        assert lead.output() == "Two." and "One." in lead.output("full")
        assert lead.ask("POST", "/exit").status == 204
        lead.type("Again.")
        assert (lead.settled()["status"], lead.output()) == ("completed", "Three.")
    sent = [json.dumps(each.body["messages"]) for each in model.of("claude")]
    assert ["/clear" in each for each in sent] == [False, False, True, True]
    assert [(agent.project / name).exists() for name in ("a", "never")] == [True, False]
