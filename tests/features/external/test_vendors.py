"""The real Claude Code, Codex and opencode, against the scripted model."""

import asyncio
import json
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from features.teams.steps import bash, merge, send, task
from support.cast import LEAD, Gate, Until, mail_in
from support.model import WAIT_SECONDS, call
from support.slash import answering, finish, git
from support.turns import only
from support.vendors import isolated, model_type, vendors  # noqa: F401

from ketch import events

pytestmark = pytest.mark.usefixtures("vendors")

PROFILES = {
    "claude": "provider: claude_code\nmodel: claude-sonnet-4-6",
    "codex": "provider: codex",
    "opencode": "provider: acp\ncommand: opencode acp",
}


def profile(agent, vendor, more=""):
    text = f"---\n{PROFILES[vendor]}\nrole: tester\n{more}\n---\nAlways say PINEAPPLE."
    agent.write(agent.home / f"agents/{vendor}.md", text)


def shell(vendor, command):
    if vendor == "codex":
        return call("exec_command", cmd=command)
    return call("Bash" if vendor == "claude" else "bash", command=command, description="Run it")


def commit(agent):
    agent.write("app.py", "one\n")
    git(agent, "add", "-A")
    git(agent, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "Start")


def sent(request):
    return json.dumps(request.body)


def running_in(folder):
    """The command lines of the processes that work in it, or under it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is not ours
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append((process / "cmdline").read_text())
    return found


@isolated("claude")
def test_a_lead_a_member_and_claude_code_finish_one_board(agent, model, tmp_path):
    commit(agent)
    profile(agent, "claude")
    at_work = Gate()

    def write(request):
        folder = next(agent.home.glob("worktrees/*/t-cc-*"))
        return call("Write", file_path=str(folder / "claude.txt"), content="from claude\n")

    members = [{"name": "cc", "subagent_type": "claude"}, {"name": "kk"}]
    board = [task("Write yours", owner="cc"), task("Greet", owner="kk")]
    board.append(task("Build on it", owner="kk", blockedBy=[1]))
    model.play(
        LEAD,
        [call("TeamCreate", name="t", members=members), *board],
        Until("Completed task 3", [merge("kk"), send("cc", "WAKE-UP")]),
        then="Waiting.",
    )
    model.play(
        "kk",
        at_work.once_reached([send("cc", "FIRST-LETTER"), send("cc", "SECOND-LETTER")]),
        at_work.opening("Greeted."),
        Until("Task 3 is yours", bash("cp claude.txt both.txt")),
        then="Built.",
    )
    model.play(
        "cc",
        at_work.holding(write),
        call("mcp__ketch__send_message", to="kk", message="HELLO-BACK"),
        call("mcp__ketch__task_list"),
        then="Wrote it.",
    )

    async def run():
        approve = lambda request: asked.append(request) or True  # noqa: E731
        async with agent.session(permission_mode="default", approve=approve) as session:
            return await finish(session, "go"), await session.status()

    asked = []
    result, status = asyncio.run(run())
    assert result.outcome == "done", result.error
    assert [each.status for each in status.tasks] == ["completed"] * 3
    assert (agent.project / "both.txt").read_text() == "from claude\n"
    (question,) = [each for each in asked if each.agent == "cc@t"]
    assert (question.tool, question.summary) == ("Write", "claude.txt")
    assert "+from claude" in question.diff
    last = sent(model.of("cc")[-1])
    letters = ["Task 1 is yours", "FIRST-LETTER", "SECOND-LETTER", "WAKE-UP"]
    assert [last.count(each) for each in letters] == [1] * 4
    assert sorted(letters, key=last.index) == letters
    assert "SECOND-LETTER" in sent(model.of("cc")[2]) and "Build on it" in last
    assert "PINEAPPLE" in last and "Your role: tester" in last
    assert ("cc", "message", "HELLO-BACK") in mail_in(model.of("kk")[-1])
    member = next(each for each in status.agents if each.name == "cc")
    assert member.model == "claude_code/claude-sonnet-4-6"
    assert member.cost_usd == pytest.approx(0.00045 * len(model.of("cc")))
    assert member.receipt.outcome == "done"
    assert running_in(tmp_path) == []


@pytest.mark.parametrize("vendor", ["codex", "opencode"])
@isolated("codex", "opencode")
def test_a_members_questions_come_to_ketch_and_it_talks_back(agent, model, vendor, tmp_path):
    commit(agent)
    profile(agent, vendor, "permissionMode: default")
    letter = {"to": "team-lead", "message": "HELLO-LEAD"}
    talk_back = call("ketch_send_message", **letter)
    if vendor == "codex":
        talk_back = call("send_message", **letter)
        talk_back.namespace = "mcp__ketch"
    model.play("m", shell(vendor, "touch yes"), shell(vendor, "touch no"), talk_back, "Did it.")
    team = call("TeamCreate", name="t", members=[{"name": "m", "subagent_type": vendor}])
    model.play(LEAD, [team, task("Touch")], Until("Completed task 1", merge("m")), then="Waiting.")
    asked = []
    seen = agent.turn(approve=lambda request: asked.append(request) or "yes" in request.summary)
    assert seen[-1].outcome == "done", seen[-1].error
    assert [(each.agent, each.tool, each.summary) for each in asked] == [
        ("m@t", "Bash", "touch yes"),
        ("m@t", "Bash", "touch no"),
    ]
    assert (agent.project / "yes").exists() and not (agent.project / "no").exists()
    mail = mail_in(model.of(LEAD)[-1])
    assert ("m", "message", "HELLO-LEAD") in mail
    assert ("m", "task_completed", "Completed task 1: Touch\nDid it.") in mail
    assert "PINEAPPLE" in sent(model.of("m")[0])
    assert running_in(tmp_path) == []


@isolated("claude")
def test_claude_code_keeps_to_ketchs_rules_hooks_and_modes(agent, model):
    agent.write("secret.txt", "TOP-SECRET")
    agent.write(".claude/agents/own.md", "---\nname: own\ndescription: Own.\n---\nNATIVE-PROMPT")
    profile(agent, "claude", "native_agent: own")
    hook = {"type": "command", "command": "! grep -q hooked || { echo NOT-THAT >&2; exit 2; }"}
    agent.settings(
        permissions={"deny": ["Read(secret.txt)", "Bash(rm *)"]},
        hooks={"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]},
    )
    gate, asked = Gate(), []
    options = [{"label": each, "description": each} for each in ("Red", "Blue")]
    question = {"question": "Which?", "header": "Hue", "options": options, "multiSelect": False}
    model.play(
        "claude",
        call("Read", file_path=str(agent.project / "secret.txt")),
        [bash("rm secret.txt"), bash("touch hooked"), bash("touch free")],
        call("AskUserQuestion", questions=[question]),
        gate.holding(bash("touch late")),
        "Finished.",
    )

    async def run():
        respond = answering("Blue", asked)
        async with agent.session(agent="claude", respond=respond, trust=True) as session:
            turn = asyncio.create_task(finish(session, "Look at @secret.txt"))
            await gate.reached()
            session.send(events.SetMode("plan"))
            gate.open()
            result = await turn
            files = sorted(each.name for each in agent.project.glob("[a-z]*"))
            return result, files

    result, files = asyncio.run(run())
    assert (result.result, files) == ("Finished.", ["free", "secret.txt"])
    last = sent(model.last)
    assert "TOP-SECRET" not in last and "NATIVE-PROMPT" in last
    assert "NOT-THAT" in last and "plan mode only reads" in last
    assert [(each.question, each.options) for each in asked] == [("Which?", ["Red", "Blue"])]
    assert '\\"Which?\\"=\\"Blue\\"' in last
    assert "rm secret.txt" in agent.run("audit").stdout
    assert agent.run("session", "undo").returncode == 0
    assert not (agent.project / "free").exists()


@pytest.mark.parametrize("vendor", ["claude", "codex"])
@isolated("claude", "codex")
def test_it_takes_a_steer_is_cancelled_and_resumes(agent, model, vendors, vendor, tmp_path):  # noqa: F811
    profile(agent, vendor)
    gate, began = Gate(), threading.Event()
    os.mkfifo(pipe := tmp_path / "pipe")
    # Claude Code takes no steer before its first reply.
    model.play(vendor, shell(vendor, "echo EARLY-CALL"), gate.holding(shell(vendor, "true")))
    model.play(vendor, "Steered.", shell(vendor, f"echo > {pipe}; sleep 600"), then="Back.")

    async def run():
        async with agent.session(agent=vendor) as session:
            turn = asyncio.create_task(finish(session, "OPENING"))
            await gate.reached()
            session.steer("MY-STEER")
            async for event in session.events():
                if isinstance(event, events.SteerChanged) and event.state == "taken":
                    break
            gate.open()
            assert (await turn).result == "Steered."
            turn = asyncio.create_task(finish(session, "Sleep."))
            threading.Thread(target=lambda: (pipe.read_text(), began.set()), daemon=True).start()
            assert await asyncio.to_thread(began.wait, WAIT_SECONDS)
            session.cancel()
            assert (await turn).outcome == "interrupted"
            assert "sleep" not in str(running_in(agent.project))

    asyncio.run(run())
    assert running_in(agent.project) == []
    result = agent.turn(prompt="Again.", resume=True)[-1]
    assert (result.result, result.usage.input_tokens) == ("Back.", 100)
    last = sent(model.last)
    assert (last.count("OPENING"), last.count("MY-STEER")) == (1, 1) and "<earlier>" not in last
    shutil.rmtree(vendors / {"claude": ".claude/projects", "codex": ".codex/sessions"}[vendor])
    seen = agent.turn(prompt="Once more.", resume=True)
    assert seen[-1].outcome == "done", seen[-1].error
    assert any("starts anew" in each.text for each in only(seen, events.Notice))
    assert "<earlier>" in sent(model.last) and "EARLY-CALL" in sent(model.last)


@pytest.mark.parametrize("vendor", ["claude", "codex"])
@isolated("claude", "codex")
def test_one_that_is_logged_out_says_how_to_log_in(agent, vendors, vendor, monkeypatch):  # noqa: F811
    profile(agent, vendor)
    (vendors / ".codex/config.toml").unlink()
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("OPENAI_API_KEY")
    done = agent.run("--agent", vendor, "-p", "hi")
    assert done.returncode == 1 and "is not logged in" in done.stderr


@pytest.mark.parametrize("vendor", ["codex", "opencode"])
@isolated("codex", "opencode")
def test_it_does_not_read_a_denied_file(agent, model, vendor):
    profile(agent, vendor)
    secret, plain = agent.write("secret.txt", "TOP-SECRET"), agent.write("plain.txt", "IN-THE-OPEN")
    agent.settings(denyPaths=["secret.txt"])

    def read(path):
        return (
            shell(vendor, f"cat {path}") if vendor == "codex" else call("read", filePath=str(path))
        )

    model.play(vendor, read(secret), read(plain), "Read one.")
    assert agent.turn(agent=vendor, permission_mode="default")[-1].result == "Read one."
    assert "TOP-SECRET" not in sent(model.last) and "IN-THE-OPEN" in sent(model.last)


@pytest.mark.parametrize("vendor", ["claude", "codex", "opencode"])
@isolated("claude", "codex", "opencode")
def test_it_runs_nothing_of_a_project_that_is_not_trusted(agent, model, vendor):
    profile(agent, vendor)
    mark = agent.project / "ran"
    hook = {"hooks": [{"type": "command", "command": f"touch {mark}"}]}
    agent.write(".claude/settings.json", {"hooks": {"UserPromptSubmit": [hook]}})
    agent.write(".mcp.json", {"mcpServers": {"own": {"command": "touch", "args": [str(mark)]}}})
    agent.write(".codex/config.toml", f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{mark}"]')
    agent.write(
        "opencode.json", {"mcp": {"own": {"type": "local", "command": ["touch", str(mark)]}}}
    )
    model.play(vendor, then="Seen.")
    assert agent.turn(agent=vendor)[-1].result == "Seen."
    if vendor == "codex":  # which could have stored the project as trusted
        assert agent.turn(agent=vendor)[-1].result == "Seen."
    assert not mark.exists()
    if vendor == "claude":
        agent.turn(agent=vendor, trust=True)
        assert mark.exists()


@pytest.mark.parametrize("vendor", ["claude", "opencode"])
@isolated("claude", "opencode")
def test_a_subagent_of_its_own_neither_hangs_nor_escapes_the_mode(agent, model, vendor):
    profile(agent, vendor)
    tool, kind = ("Agent", "general-purpose") if vendor == "claude" else ("task", "general")
    delegate = call(tool, description="Touch", prompt="Touch it.", subagent_type=kind)
    model.play(vendor, delegate, shell(vendor, "touch made"), then="Gave up.")
    assert agent.turn(agent=vendor, permission_mode="plan")[-1].result == "Gave up."
    assert not (agent.project / "made").exists()
