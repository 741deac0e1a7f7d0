"""The real Claude Code on its own screen."""

import asyncio
import json
import re
import shlex
import subprocess
import sys
from contextlib import aclosing, suppress
from pathlib import Path

from support.cast import LEAD, Gate, mail_in
from support.driver import require_program
from support.model import HttpError, Reply, call
from support.tmux import Terminal
from support.turns import only
from support.vendors import CLAUDE_MODEL, isolated, model_type, vendors  # noqa: F401

from ketch import events

# As Claude Code may do just after it has started: it drops an Enter, and draws its dialog anew.
FORGETFUL_DIALOG = r"""
import os, sys, tty
tty.setcbreak(0)
labels, at, has_dropped = ["No, exit", "Yes, I trust this folder"], 0, False
while True:
    rows = [(" ❯ " if n == at else "   ") + label for n, label in enumerate(labels)]
    print("\x1b[H\x1b[J" + "─" * 40, " Trust this folder?", "", *rows, sep="\n", flush=True)
    if os.read(0, 9) != b"\n":
        at = 1 - at
    elif has_dropped:
        sys.exit(f"Chosen: {labels[at]}")
    else:
        at, has_dropped = 0, True
"""


def declare(agent, **more):
    require_program("tmux")
    fields = {"description": "On screen.", "provider": "claude_code", "transport": "tmux"}
    fields |= {"model": CLAUDE_MODEL, **more}
    front = "\n".join(f"{key}: {json.dumps(value)}" for key, value in fields.items())
    agent.write(agent.home / "agents/seen.md", f"---\n{front}\n---\nSign as Seen.")


class Pane:
    """As a person reaches it: by the command that ketch has shown."""

    def __init__(self, notice):
        self._tmux = shlex.split(notice.text.partition(": ")[2])[:-1]

    def tmux(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True).stdout

    async def expect(self, text):
        async with asyncio.timeout(60):
            while text not in await asyncio.to_thread(self.tmux, "capture-pane", "-p"):
                pass

    async def press(self, key, until_gone):
        """It drops a key that comes just as a dialog is drawn. One too many would be typed."""
        await self.expect(until_gone)
        for _ in range(10):
            self.tmux("send-keys", key)
            with suppress(TimeoutError):
                async with asyncio.timeout(5):
                    while until_gone in await asyncio.to_thread(self.tmux, "capture-pane", "-p"):
                        pass
                    return
        raise AssertionError(f"it took no {key}")


async def next_of(following, kind):
    async for event in following:
        if isinstance(event, kind):
            return event
        assert not isinstance(event, events.Result), event.error
    return None


def question(text, *labels, is_multiple=False):
    options = [{"label": label, "description": "One."} for label in labels]
    return {"question": text, "header": "Topic", "multiSelect": is_multiple, "options": options}


def sent(request):
    return json.dumps(request.body["messages"], ensure_ascii=False)


@isolated("claude")
def test_a_member_does_its_task_under_ketchs_rules_and_reports(agent, model, vendors):  # noqa: F811
    declare(agent)
    agent.write("secret.txt", "hidden words")
    agent.settings(permissions={"deny": ["Read(secret.txt)"]})
    report = "Made **it**:\n\n```sh\n" + "word " * 60 + "end\n```"
    secret = call("Read", file_path=str(agent.project / "secret.txt"))
    model.play("claude", [call("Bash", command="echo made > made.txt"), secret], report)
    model.play(LEAD, then="Waiting.")
    members = [{"name": "cc", "subagent_type": "seen"}]
    steps = [call("TeamCreate", name="t", members=members), call("TaskCreate", subject="Make it")]
    model.script(steps)

    async def play():
        async with agent.session(trust=True) as session:
            return [event async for event in session.prompt("go")], await session.status()

    seen, status = asyncio.run(play())
    notices = only([each.event for each in only(seen, events.AgentEvent)], events.Notice)
    assert [each.level for each in notices if "To join its pane" in each.text] == ["warning"]
    assert [each.status for each in status.tasks] == ["completed"]
    assert mail_in(model.of(LEAD)[-1], "task_completed")[-1][2].endswith(report)
    assert (Path(status.agents[0].worktree) / "made.txt").read_text() == "made\n"
    last = model.of("claude")[-1]
    assert "Task 1 is yours" in sent(last) and "Sign as Seen." in json.dumps(last.body["system"])
    assert "hidden words" not in sent(last) and status.agents[0].cost_usd > 0


@isolated("claude")
def test_either_side_answers_what_the_screen_asks(agent, model, vendors):  # noqa: F811
    declare(agent)
    several = [question("Which?", "A", "B", "C", is_multiple=True), question("Size?", "S", "L")]

    def write_plan(request):
        path = re.search(r'/[^ "]*/plans/[\w-]+\.md', request.raw_body.decode())[0]
        return call("Write", file_path=path, content="# Steps")

    writes = [call("Write", file_path=str(agent.project / n), content="x") for n in "bc"]
    model.play("claude", call("Bash", command="touch a\ntouch 'a 2'"), *writes)
    model.play("claude", call("AskUserQuestion", questions=several), call("EnterPlanMode"))
    model.play("claude", write_plan, call("ExitPlanMode"), call("ExitPlanMode"), "Done.")

    async def play():
        options = {"agent": "seen", "permission_mode": "default", "interactive": True}
        async with agent.session(trust=True, **options) as session:
            following = session.prompt("go")

            async def answer(kind, **given):
                request = await next_of(following, kind)
                session.send(events.Answer(request.request_id, **given))
                return request

            pane = Pane(await next_of(following, events.Notice))
            asked = await next_of(following, events.ApprovalRequest)
            assert asked.input["command"] == "touch a\ntouch 'a 2'"
            await pane.expect("Do you want")
            session.send(events.Answer(asked.request_id, allow=True))
            asked = await next_of(following, events.ApprovalRequest)
            await pane.expect("create b?")
            session.send(events.Answer(asked.request_id, allow=False, reason="Not b."))
            asked = await next_of(following, events.ApprovalRequest)
            await pane.press("1", until_gone="create c?")
            assert (await next_of(following, events.RequestAnswered)).request_id == asked.request_id
            asked = await answer(events.QuestionRequest, allow=True, text="A, C")
            assert (asked.question, asked.options) == ("Which?", ["A", "B", "C"])
            await answer(events.QuestionRequest, allow=True, text="Huge")
            asked = await answer(events.QuestionRequest, allow=True, text="Shorter, please")
            assert asked.detail == "# Steps"
            await answer(events.QuestionRequest, allow=True, text="Approve")
            return await next_of(following, events.Result)

    assert asyncio.run(play()).result == "Done."
    assert [(agent.project / n).exists() for n in ("a 2", "b", "c")] == [True, False, True]
    for words in ("Not b.", "A, C", "Huge", "Shorter, please", "approved"):
        assert words in sent(model.last)


@isolated("claude")
def test_text_stays_text_and_it_is_steered_cancelled_and_resumed(agent, model, vendors):  # noqa: F811
    declare(agent, eagerInboxDelivery=True)
    agent.write("private.txt", "hidden words")
    gate = Gate()
    model.play("claude", "One.", gate.holding("Two."), "Three.", Reply("Half\nof", fault="stall"))
    model.play("claude", "Five.", "Six.", then=HttpError(400, "scripted failure"))

    async def play():
        async with agent.session(agent="seen", trust=True) as session:
            first = [event async for event in session.prompt("!touch never @private.txt \\")]
            pane, results = Pane(only(first, events.Notice)[0]), [first[-1]]
            async with aclosing(session.prompt("/clear")) as following:
                await next_of(following, events.TurnStarted)
                await gate.reached()
                session.steer("And this.")
                await pane.expect("Queued")
                gate.open()
                results.append(await next_of(following, events.Result))
            async with aclosing(session.prompt("Stall.")) as following:
                await next_of(following, events.TurnStarted)
                await asyncio.to_thread(model.stalled.wait, 60)
                session.cancel()
                results.append(await next_of(following, events.Result))
            pane.tmux("send-keys", "a draft")
            await pane.expect("a draft")
            async with aclosing(session.prompt("Again.")) as following:
                assert "Send or clear it" in (await next_of(following, events.Notice)).text
                pane.tmux("send-keys", "C-u")
                results.append(await next_of(following, events.Result))
        async with agent.session(resume=True, trust=True) as session:
            return [*results, await session.run("Resumed."), await session.run("Fail.")]

    results = asyncio.run(play())
    outcomes = [each.result if each.outcome == "done" else each.outcome for each in results]
    assert outcomes == ["One.", "Three.", "interrupted", "Five.", "Six.", "failed"], results
    assert "API Error: 400 scripted failure" in results[-1].error
    assert not (agent.project / "never").exists() and "hidden words" not in sent(model.last)
    assert all(words in sent(model.last) for words in ("!touch never", "/clear", "And this."))
    assert "a draft" not in sent(model.last)
    assert results[4].usage.input_tokens == 100


@isolated("claude")
def test_without_hooks_the_screen_alone_will_do_but_not_without_trust(agent, model, vendors):  # noqa: F811
    declare(agent)
    agent.write(vendors / ".claude/settings.json", {"disableAllHooks": True})
    refused = agent.run("launch", "--agents", "seen", "go")
    assert refused.returncode == 1 and "ketch trust" in refused.stderr and not model.requests
    model.play("claude", call("Bash", command="touch a"), "It is **made**.")
    done = agent.run("launch", "--agents", "seen", "--trust", "--yolo", "go")
    assert done.stdout == "It is made.\n" and "To join its pane" in done.stderr, done.stderr
    assert (agent.project / "a").exists()


@isolated("claude")
def test_launch_puts_a_person_in_the_pane_which_they_may_leave(agent, model, vendors):  # noqa: F811
    declare(agent)
    model.play("claude", "Hello from the pane.")
    with Terminal(agent.project, "launch", "--agents", "seen", "--trust") as terminal:
        terminal.expect("for shortcuts", "leaves it running")
        terminal.paste("Greet me")
        terminal.expect("Greet me")
        terminal.press("Enter")
        terminal.expect("Hello from the pane.", "· done")
        terminal.press("C-b")
        terminal.press("d")
        terminal.expect("Enter returns to it")
        terminal.press("Enter")
        terminal.expect("Hello from the pane.")
        terminal.paste("/exit")
        terminal.expect("❯ /exit".replace(" ", "\xa0"))
        terminal.press("Enter")
        terminal.expect("exit code 0")
        assert terminal.is_restored()


def test_a_screen_that_is_unknown_or_gone_is_an_error_that_shows_it(agent):
    agent.settings(streamIdleTimeout=1)
    cases = {
        "echo Something new; exec cat": "(?s)(does not know|has not changed).*Something new",
        "echo It broke; exit 3": "(?s)exited with code 3.*It broke",
    }
    for script, expected in cases.items():
        declare(agent, command=["/bin/sh", "-c", script])
        assert re.search(expected, agent.turn(agent="seen")[-1].error)
    declare(agent, command=["no-such-claude"])
    assert "not installed" in agent.turn(agent="seen")[-1].error


def test_enter_is_pressed_only_at_the_choice_that_is_meant(agent):
    declare(agent, command=[sys.executable, "-I", "-c", FORGETFUL_DIALOG])
    assert "Chosen: Yes" in agent.turn(agent="seen", trust=True)[-1].error
