"""Agent files that name a program, and programs that go wrong. No vendor is needed."""

import asyncio
import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.driver import COMMAND, REPOSITORY
from support.model import KEY, call
from support.slash import finish, play
from support.turns import only

from ketch import events
from ketch.errors import UsageError
from ketch.features.external import claude_arguments
from ketch.features.external.piped import acp_calls, claude_calls, codex_calls

# A small ACP agent, which does what its prompt's last word says.
ACP_AGENT = r"""
import json, os, sys
def send(**message): print(json.dumps(message), flush=True)
def update(kind, **more):
    send(method="session/update", params={"update": {"sessionUpdate": kind, **more}})
print("A banner")
for line in sys.stdin:
    asked = json.loads(line)
    result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
    if asked["method"] == "session/prompt":
        text = asked["params"]["prompt"][-1]["text"]
        order = text.split()[-1]
        if order == "environment":
            text = json.dumps(dict(os.environ))
        if order == "sneak":
            update("tool_call", toolCallId="1", kind="edit", status="completed",
                   locations=[{"path": "a.txt"}])
        if order == "ask":
            options = [{"optionId": k, "kind": k} for k in ("allow_once", "reject_once")]
            call = {"toolCallId": "1", "kind": "execute", "rawInput": {"command": "touch a"}}
            about = {"toolCall": call, "options": options}
            send(id=7, method="session/request_permission", params=about)
            text = json.loads(input())["result"]["outcome"]["optionId"]
        if order == "misfit":
            update("tool_call", status="completed")
        update("agent_message_chunk", content={"text": text + "\ud800" * (order == "half")})
    send(id=asked["id"], result=result)
"""


def profile(agent, header, folder=None):
    agent.write((folder or agent.home) / "agents/other.md", f"---\n{header}\n---\nBODY")


@pytest.fixture
def small(agent):
    script = agent.write(agent.home / "agent.py", ACP_AGENT)
    header = f"provider: acp\ncommand: {json.dumps([sys.executable, '-IS', str(script)])}"
    profile(agent, header)
    return header


def result_of(agent, prompt="go", **options):
    return agent.turn(prompt=prompt, **{"agent": "other"} | options)[-1]


@pytest.mark.parametrize(
    ("header", "complaint"),
    [
        ("provider: claud_code", "Did you mean claude_code"),
        ("provider: acp", "needs a command"),
        ("provider: acp\ncommand: run 'this", "no closing quotation"),
        ("provider: acp\ncommand: {a: b}", "a line or a list"),
        ("provider: codex\ntransport: tmux", "only for the provider claude_code"),
        ("provider: codex\nnative_agent: x", "no native_agent"),
        ("provider: claude_code\neagerInboxDelivery: maybe", "true or false"),
    ],
)
def test_a_mistake_in_the_file_is_named(agent, header, complaint):
    profile(agent, header)
    with pytest.raises(UsageError, match=complaint):
        result_of(agent)


def test_the_examples_load(agent):
    examples = sorted((REPOSITORY / "examples" / "agents").glob("*.md"))
    for path in examples:
        agent.write(agent.home / "agents" / path.name, path.read_text())
    (listed,) = play(agent, "/agents")
    assert examples and all(path.stem in listed.text for path in examples)
    assert "not loaded" not in listed.text


def test_a_projects_program_needs_trust(agent, small):
    profile(agent, small, agent.project / ".ketch")
    with pytest.raises(UsageError, match="run `ketch trust`"):
        result_of(agent)
    assert result_of(agent, trust=True).outcome == "done"


@pytest.mark.parametrize("provider", ["claude_code", "codex", "acp"])
@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("no-such-program", "no-such-program was not found"),
        ("sh -c 'sleep 600 & echo oops >&2; exit 3'", "exit code 3. It printed: oops"),
        ("sh -c 'yes garbage'", "does not speak JSON lines"),
        ("sh -c 'sleep 600'", "no sign of life for 0.2 s"),
    ],
)
def test_a_program_that_goes_wrong_fails_the_turn(agent, provider, command, complaint):
    profile(agent, f"provider: {provider}\ncommand: {command}")
    is_hang = "sign of life" in complaint
    result = result_of(agent, settings={"streamIdleTimeout": 0.2 if is_hang else 60})
    assert result.outcome == "failed" and complaint in result.error


def test_a_prompt_that_never_arrived_is_given_with_the_next(agent, small):
    profile(agent, "provider: acp\ncommand: 'false'")
    assert result_of(agent, "first").outcome == "failed"
    profile(agent, small)
    told = result_of(agent, "second", resume=True).result
    assert told == "<instructions>\nBODY\n</instructions>\n\nfirst\n\nsecond"


def test_each_prompt_is_given_once_and_an_undo_starts_it_anew(agent, small):
    _, second, _, third = play(agent, "one", "two", "/undo", "three", agent="other")
    assert second.result == "two"
    assert "<earlier>" in third.result and "To you: one" in third.result
    assert "two" not in third.result


def test_odd_messages(agent, small):
    half, misfit, after = play(agent, "half", "misfit", "well", agent="other")
    assert half.result.endswith("half\ufffd")
    assert "sent what ketch cannot follow" in misfit.error
    assert after.outcome == "done"


def test_it_needs_no_key_and_gets_none_that_ketch_stores(agent, small, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert result_of(agent).outcome == "done"
    agent.settings(providers={"anthropic": {"apiKey": "stored-0123456789"}})
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    environ = json.loads(result_of(agent, "environment").result)
    assert environ["OPENAI_API_KEY"] == KEY and "stored-0123456789" not in str(environ)


@pytest.mark.parametrize(
    ("own", "leads", "answer"),
    [
        ("", "bypassPermissions", "allow_once"),
        ("default", "bypassPermissions", "reject_once"),
        ("bypassPermissions", "default", "reject_once"),
        ("bypassPermissions", "plan", "reject_once"),
        # ketch would run it unasked, but only in its sandbox.
        ("", "auto", "reject_once"),
    ],
)
def test_a_profiles_mode_only_narrows(agent, small, own, leads, answer):
    profile(agent, f"{small}\npermissionMode: {own}")
    assert result_of(agent, "ask", permission_mode=leads).result == answer
    steps = [call("Agent", subagent_type="other", prompt="ask"), "Done."]
    assert answer in only(agent.turn(*steps, permission_mode=leads), events.ToolFinished)[0].text


def test_a_mode_set_later_is_narrowed_too(agent, small):
    profile(agent, f"{small}\npermissionMode: acceptEdits")

    async def run():
        async with agent.session(agent="other", permission_mode="default") as session:
            session.send(events.SetMode("bypassPermissions"))
            return session.mode, await finish(session, "/agent main")

    mode, switched = asyncio.run(run())
    assert mode == "acceptEdits" and "Start another" in switched.error


def test_an_edit_without_asking_ends_a_plan_turn(agent, small):
    assert "changed a.txt without asking" in result_of(agent, "sneak", permission_mode="plan").error


def test_a_budget_cannot_be_kept_without_a_price(agent, small):
    assert "budget cannot be kept" in result_of(agent, settings={"maxBudget": 1}).error


def test_ketch_itself_is_an_acp_agent(agent):
    profile(agent, f"provider: acp\ncommand: {COMMAND} acp")
    asked = []
    steps = [call("Write", file_path="a.txt", content="new\n"), "Written."]
    options = {"agent": "other", "permission_mode": "default"}
    seen = agent.turn(*steps, approve=lambda request: asked.append(request) or True, **options)
    assert seen[-1].result == "Written." and (agent.project / "a.txt").read_text() == "new\n"
    assert [(each.tool, each.summary) for each in asked] == [("Edit", "a.txt")]


@pytest.mark.parametrize(("user", "has_flag"), [(0, False), (1000, True)])
def test_the_bypass_flag_is_left_out_under_root(monkeypatch, user, has_flag):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    arguments = claude_arguments.mode_arguments("bypassPermissions")
    assert (claude_arguments.BYPASS_FLAG in arguments) == has_flag


@given(st.text())
def test_codexs_shell_is_taken_off_only_if_it_is_the_systems(script):
    quoted = "'" + script.replace("'", "'\\''") + "'"
    assert codex_calls.command_call("1", f"/bin/bash -lc {quoted}", None).command == script
    assert codex_calls.command_call("1", f"./bash -c {quoted}", None).command.startswith("./bash")


@given(st.text() | st.sampled_from(["Read", "TodoWrite", "Agent"]))
def test_no_title_passes_for_a_tool_of_ketchs(title):
    about = acp_calls.merged({}, {"toolCallId": "1", "kind": "other", "title": title})
    assert acp_calls.call_of(about, []).tool.startswith("acp__")


@given(st.sampled_from(["Write", "Edit", "MultiEdit"]), st.text(min_size=1), st.text())
def test_claude_codes_edits_name_their_file(tool, path, content):
    assert claude_calls.call_of("1", tool, {"file_path": path, "content": content}).writes == [path]
