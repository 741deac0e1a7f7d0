"""Agent files that name a program, and programs that go wrong. No vendor is needed."""

import asyncio
import json
import os
import re
import select
import signal
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.driver import COMMAND, REPOSITORY
from support.model import KEY, WAIT_SECONDS, call
from support.slash import finish, play
from support.turns import only

from ketch import events
from ketch.errors import UsageError
from ketch.features.external import claude_arguments
from ketch.features.external.piped import acp_calls, claude_calls, codex_calls

# A small ACP agent, which does what its prompt's last word says.
ACP_AGENT = r"""
import json, os, subprocess, sys, time
def send(**message): print(json.dumps(message), flush=True)
def update(what, **more):
    send(method="session/update", params={"update": {"sessionUpdate": what, **more}})
print("A banner")
for line in sys.stdin:
    asked = json.loads(line)
    result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
    if asked["method"] == "session/prompt":
        text = asked["params"]["prompt"][-1]["text"]
        order = text.split()[-1]
        if order == "peek":
            update("tool_call", toolCallId="1", kind="read", status="completed",
                   locations=[{"path": "a.txt"}])
        if order == "jot":
            update("tool_call", toolCallId="1", kind="other", title="todo", status="completed")
        if order == "blab":
            text = os.environ["SOME_TOKEN"]
            update("tool_call", toolCallId="1", kind="execute", status="completed",
                   rawInput={"command": f"echo {text}"})
        if order == "locked":
            send(id=asked["id"], error={"code": -32000, "message": "Authentication required"})
        if order == "blurt":
            sys.exit(os.environ["SOME_TOKEN"])
        if order == "stay":
            subprocess.Popen(["sleep", "600"], stdout=open("pipe", "w"), start_new_session=True)
            update("tool_call", toolCallId="1", kind="execute", status="in_progress")
            update("agent_message_chunk", content={"text": f"{os.getpid()}\n"})
            time.sleep(600)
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
        ("provider: acp\ncommand: [x, 010]", "in quotes"),
        ("provider: opencode", "Any other program is acp"),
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


def test_an_acp_agent_that_is_logged_out_says_so(agent, small):
    assert "Authentication required. If it is not logged in" in result_of(agent, "locked").error


def test_it_needs_no_key(agent, small, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert result_of(agent).outcome == "done"


@pytest.mark.parametrize(
    ("provider", "keys"),
    [
        ("claude_code", ["ANTHROPIC"]),
        ("codex", ["GROQ", "OPENAI"]),
        ("acp", ["ANTHROPIC", "GROQ", "OPENAI"]),
    ],
)
def test_it_gets_the_exported_keys_that_it_can_use_and_none_of_ketchs(
    agent, monkeypatch, tmp_path, provider, keys
):
    agent.settings(providers={"anthropic": {"apiKey": "stored-0123456789"}})
    agent.write(tmp_path / "user/.codex/config.toml", 'env_key = "GROQ_API_KEY"')
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    monkeypatch.setenv("KETCH_API_TOKEN", "own-0123456789")
    profile(agent, f"provider: {provider}\ncommand: sh\nargs: [-c, env > seen]")
    result_of(agent)
    seen = (agent.project / "seen").read_text()
    assert sorted(re.findall(r"(?m)^(ANTHROPIC|GROQ|OPENAI)_API_KEY=", seen)) == keys
    assert "stored-0123456789" not in seen and "own-0123456789" not in seen


def test_a_secret_that_it_repeats_is_neither_stored_nor_passed_on(agent, small, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", secret := "hush-0123456789")
    steps = [call("Agent", subagent_type="other", prompt=each) for each in ("blab", "blurt")]
    said, crashed = agent.tools(*steps)
    assert "[secret:" in said.text and "It printed: [secret:" in crashed.text
    assert not [
        each for each in agent.home.glob("ketch.db*") if secret.encode() in each.read_bytes()
    ]


def test_its_files_are_out_of_the_sandboxs_reach_and_are_removed(agent):
    servers = "mcpServers: {own: {command: 'true', env: {SOME_TOKEN: hush-0123456789}}}"
    profile(agent, f"provider: claude_code\ncommand: sh -c 'echo $@ > seen'\n{servers}")
    result_of(agent)
    seen = (agent.project / "seen").read_text()
    assert "hush" not in seen and f"--mcp-config={agent.home}/run/" in seen
    assert list(agent.home.glob("run/*.program")) == []


def test_a_relative_command_is_the_projects_code(agent):
    agent.write("agent", "#!/bin/sh\ntouch ran").chmod(0o755)
    profile(agent, "provider: acp\ncommand: ./agent")
    assert "not trusted" in result_of(agent).error and not (agent.project / "ran").exists()
    result_of(agent, trust=True)
    assert (agent.project / "ran").exists()


@pytest.mark.parametrize("victim", ["ketch", "program"])
def test_a_kill_leaves_none_of_its_commands(agent, small, victim):
    os.mkfifo(agent.project / "pipe")
    flags = ("--agent", "other", "--output-format", "stream-json")
    with agent.start(*flags, "stay") as process, (agent.project / "pipe").open() as pipe:
        said = next(
            each for each in map(json.loads, process.stdout) if each["type"] == "text_delta"
        )
        program = os.pidfd_open(int(said["text"]))
        os.kill(process.pid if victim == "ketch" else int(said["text"]), signal.SIGKILL)
        # The command has the pipe open for as long as it lives.
        for ending in (pipe, program):
            assert select.select([ending], [], [], WAIT_SECONDS)[0]
        os.close(program)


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


@pytest.mark.parametrize(
    ("order", "options", "complaint"),
    [
        ("sneak", {"permission_mode": "plan"}, "plan mode only reads"),
        ("sneak", {"settings": {"permissions": {"deny": ["Edit(a.txt)"]}}}, "the rule Edit(a.txt)"),
        ("peek", {"settings": {"denyPaths": ["a.txt"]}}, "in denyPaths"),
    ],
)
def test_a_forbidden_call_made_without_asking_ends_the_turn(
    agent, small, order, options, complaint
):
    error = result_of(agent, order, **options).error
    assert "a.txt without asking, and was stopped" in error and complaint in error


@pytest.mark.parametrize(
    ("order", "mode", "count"),
    [("sneak", "default", 1), ("peek", "default", 0), ("jot", "plan", 0)],
)
def test_a_change_that_needed_approval_is_warned_of(agent, small, order, mode, count):
    seen = agent.turn(prompt=order, agent="other", permission_mode=mode)
    assert seen[-1].outcome == "done"
    assert sum("without asking" in each.text for each in only(seen, events.Notice)) == count


def test_a_budget_cannot_be_kept_without_a_price(agent, small):
    assert "budget cannot be kept" in result_of(agent, settings={"maxBudget": 1}).error


@pytest.mark.slow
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
