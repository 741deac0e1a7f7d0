import asyncio
import json
import os
import shlex

import pytest
from support.model import call
from support.turns import only

from ketch.errors import UsageError
from ketch.events import Answer, Notice, ToolFinished
from ketch.features.hooks.moments import MAX_SEND_BACKS

RECORD = "{ cat; echo; } >> ../heard"


def group(*commands, matcher="", **options):
    hooks = [{"type": "command", "command": command, **options} for command in commands]
    return [{"matcher": matcher, "hooks": hooks}]


def says(**output):
    return f"echo {shlex.quote(json.dumps(output))}"


def specific(**output):
    return says(hookSpecificOutput=output)


def heard(agent):
    return list(map(json.loads, (agent.project.parent / "heard").read_text().splitlines()))


def write(name="a"):
    return call("Write", file_path=name, content="x")


def warnings(events):
    return "\n".join(notice.text for notice in only(events, Notice))


def test_events_fire_in_order_with_their_input(agent):
    names = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "CwdChanged"]
    names += ["PostToolUseFailure", "Stop", "SessionEnd"]
    agent.settings(hooks={name: group(RECORD) for name in names})
    agent.write("sub/a", "")
    move = call("Bash", command="echo hi; cd sub")
    result = agent.turn(move, call("Read", file_path="missing"), "Bye.", prompt="hello")[-1]
    start, prompt, before, after, moved, _, failed, stop, end = every = heard(agent)

    assert [each["hook_event_name"] for each in every] == [*names[:5], "PreToolUse", *names[5:]]
    assert {each["session_id"] for each in every} == {result.session_id}
    assert (start["source"], prompt["prompt"], end["reason"]) == ("startup", "hello", "other")
    assert (before["tool_name"], before["tool_use_id"]) == ("Bash", move.id)
    assert before["tool_input"] == {"command": "echo hi; cd sub"}
    assert (before["cwd"], before["permission_mode"]) == (str(agent.project), "bypassPermissions")
    assert after["tool_response"]["stdout"].startswith("hi")
    assert moved["new_cwd"] == str(agent.project / "sub")
    assert "missing" in failed["error"]
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Bye.")


def test_a_hook_runs_from_the_root_with_its_variables_and_no_keys(agent):
    agent.settings(hooks={"PreToolUse": group("env > ../env", matcher="Edit|Write")})
    folder = agent.write("sub/b", "").parent
    steps = [write(), call("Read", file_path="b"), "done"]
    result = agent.turn(*steps, cwd=folder, model="claude-sonnet-5-5")[-1]
    lines = (agent.project.parent / "env").read_text().splitlines()
    environ = dict(line.split("=", 1) for line in lines if "=" in line)

    expected = {
        **dict.fromkeys(("PWD", "KETCH_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), str(agent.project)),
        **dict.fromkeys(("KETCH_TASK_ID", "KETCH_WORKTREE_PATH", "KETCH_CONFIG_KEY"), ""),
        "KETCH_EVENT": "PreToolUse",
        "KETCH_TOOL_NAME": "Write",
        "CLAUDIO_TOOL_NAME": "Write",
        "KETCH_SESSION_ID": result.session_id,
        "KETCH_FILE_PATH": str(folder / "a"),
    }
    assert {name: environ[name] for name in expected} == expected
    assert environ["KETCH_MODEL"].endswith("claude-sonnet-5-5")
    assert "ANTHROPIC_API_KEY" not in environ


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("echo $((6*7)) >&2; exit 2", "blocked it: 42"),
        ("echo $((6*7)) >&2; exit 1", "exited with 1: 42"),
        ("./missing-hook", "No such file"),
        ("kill -9 $$", "exited with -9"),
        ("echo '{broken'", "JSON that cannot be used"),
        (says(decision="block", reason="because"), "blocked it: because"),
        (specific(permissionDecision="deny", permissionDecisionReason="no"), "blocked it: no"),
        (specific(permissionDecision="maybe"), "JSON that cannot be used"),
        (specific(updatedInput={"unknown": 1}), "updatedInput cannot be used"),
    ],
)
def test_a_guard_that_objects_or_breaks_blocks_the_call(agent, command, shown):
    agent.settings(hooks={"PreToolUse": group(command)})
    events = agent.turn(write(), "done")

    assert shown in only(events, ToolFinished)[0].text
    assert len(events[-1].permission_denials) == 1
    assert not (agent.project / "a").exists()


def test_a_hanging_guard_blocks_and_shows_its_stderr(agent, model):
    agent.settings(hooks={"PreToolUse": group("echo $((6*7)) >&2; sleep 100", timeout=1)})
    model.script(write(), "done")
    done = agent.run("--yolo", "go")

    assert "timed out after 1 s: 42" in done.stderr
    assert "timed out after 1 s: 42" in model.last.results[0]
    assert not (agent.project / "a").exists()


ALLOW, ASK = specific(permissionDecision="allow"), specific(permissionDecision="ask")
REWRITE = specific(updatedInput={"file_path": "b"})


@pytest.mark.parametrize(
    ("commands", "mode", "denied", "written"),
    [
        ([ALLOW], "default", [], ["a"]),
        ([ALLOW], "default", ["Write(a)"], []),
        ([ALLOW], "plan", [], []),
        ([ASK, ALLOW], "acceptEdits", [], []),
        ([REWRITE], "acceptEdits", [], ["b"]),
        ([REWRITE], "bypassPermissions", ["Write(b)"], []),
        ([REWRITE, ALLOW], "default", [], ["b"]),
        ([ALLOW, REWRITE], "default", [], []),
    ],
)
def test_json_decides_or_rewrites_and_the_call_is_judged(agent, commands, mode, denied, written):
    agent.settings(hooks={"PreToolUse": group(*commands)}, permissions={"deny": denied})
    agent.tools(write(), permission_mode=mode)

    assert [path.name for path in agent.project.glob("?")] == written


def test_what_hooks_say_reaches_the_model_or_the_person(agent, model):
    hooks = {
        "SessionStart": group("echo from-start"),
        "UserPromptSubmit": group("echo from-prompt"),
        "PreToolUse": group(specific(additionalContext="from-guard"), says(systemMessage="psst")),
        "PostToolUse": group("echo $((6*7)) >&2; exit 2", "echo $((7*7)) >&2; exit 1"),
    }
    agent.settings(hooks=hooks)
    events = agent.turn(write(), "done")

    assert all(f"from-{word}" in model.last.user_text for word in ("start", "prompt", "guard"))
    assert "says: 42" in model.last.results[0]
    assert "psst" in warnings(events)
    assert "exited with 1: 49" in warnings(events)
    assert "psst" not in str(model.last.body)


def test_a_blocked_prompt_never_reaches_the_model(agent, model):
    agent.settings(hooks={"UserPromptSubmit": group("echo $((6*7)) >&2; exit 2")})
    result = agent.turn()[-1]

    assert (result.outcome, model.requests) == ("failed", [])
    assert "blocked the prompt: 42" in result.error


def test_a_command_with_accents_runs_in_an_ascii_locale(agent, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    agent.settings(hooks={"UserPromptSubmit": group("echo café >&2; exit 2")})

    assert "blocked the prompt: café" in agent.run("go").stderr


def test_a_hook_that_ends_the_turn_does_not_lose_the_calls_result(agent, model):
    agent.settings(hooks={"PostToolUse": group(says(**{"continue": False}, stopReason="enough"))})
    result = agent.turn([write("a"), write("b")])[-1]
    agent.turn("ok", resume=True)

    assert result.error.endswith("stopped the turn: enough")
    assert [text[:7] for text in model.last.results] == ["Created", "Not run"]


def test_a_stop_hook_sends_the_agent_back_a_bounded_number_of_times(agent, model):
    agent.settings(hooks={"Stop": group(f"{RECORD}; echo tests fail >&2; exit 2")})
    events = agent.turn(*["done"] * (MAX_SEND_BACKS + 1))

    assert model.last.user_text.count("tests fail") == MAX_SEND_BACKS
    assert [each["stop_hook_active"] for each in heard(agent)] == [False] + [True] * MAX_SEND_BACKS
    assert (events[-1].outcome, "still objects" in warnings(events)) == ("done", True)


def test_a_stop_hook_that_ends_the_turn_overrules_one_that_objects(agent, model):
    agent.settings(hooks={"Stop": group("exit 2", says(**{"continue": False}))})

    assert (agent.turn("done")[-1].outcome, len(model.requests)) == ("done", 1)


@pytest.mark.parametrize(("profile", "count"), [("minimal", 2), ("standard", 3), ("strict", 4)])
def test_a_profile_runs_its_hooks_and_those_below(agent, profile, count):
    names = ["minimal", "standard", "strict"]
    groups = [group(f"echo {name} >> ran", profile=name)[0] for name in names]
    agent.settings(hooks={"Stop": group("echo any >> ran") + groups}, hookProfile=profile)
    agent.turn("done")

    assert (agent.project / "ran").read_text().split() == ["any", *names][:count]


def test_an_async_hook_neither_holds_up_nor_blocks_the_call(agent):
    os.mkfifo(agent.project.parent / "pipe")
    waiting = group("cat ../pipe > got; exit 2", **{"async": True})
    agent.settings(hooks={"PreToolUse": waiting})
    (finished,) = agent.tools(call("Bash", command="echo from the call > ../pipe"))

    assert not finished.is_error
    assert (agent.project / "got").read_text() == "from the call\n"


def test_watched_files_are_reported_even_in_a_short_run(agent):
    watched = group(f'{RECORD}; [ ! -f "$KETCH_FILE_PATH" ] || echo >> "$KETCH_FILE_PATH"')
    watched[0]["matcher"] = ".env|src/**"
    agent.settings(hooks={"FileChanged": watched})
    agent.write(".env", "")
    agent.write("src/gone", "")
    line = "mv src/gone src/new; touch .env other"
    agent.tools(call("Bash", command=line))

    changes = {(each["file_path"], each["event"]) for each in heard(agent)}
    expected = {(".env", "change"), ("src/gone", "unlink"), ("src/new", "add")}
    assert changes == {(str(agent.project / name), kind) for name, kind in expected}


def test_a_changed_setting_is_reported_by_its_key(agent):
    hooks = {"ConfigChange": group("echo $KETCH_CONFIG_KEY >> keys", matcher="user_settings")}
    agent.settings(hooks=hooks)
    agent.turn(lambda _: agent.settings(hooks=hooks, maxRetries=1) or "done")

    assert (agent.project / "keys").read_text() == "maxRetries\n"


def test_a_notification_fires_while_a_question_waits(agent):
    pipe = agent.project.parent / "pipe"
    os.mkfifo(pipe)
    agent.settings(hooks={"Notification": group("cat > ../pipe", matcher="permission_prompt")})
    told = []

    async def respond(request):
        told.append(json.loads(await asyncio.to_thread(pipe.read_text)))
        return Answer(request.request_id, allow=True)

    agent.tools(write(), permission_mode="default", respond=respond)

    assert [each["message"] for each in told] == ["ketch asks to use Write"]


def test_a_notification_fires_for_a_question_and_once_a_turn_has_ended(agent, model):
    pipe = agent.project.parent / "pipe"
    os.mkfifo(pipe)
    agent.settings(hooks={"Notification": group("cat > ../pipe")})
    model.script(call("AskUser", question="Which?"), "done")
    told = []

    async def listen():
        told.append(json.loads(await asyncio.to_thread(pipe.read_text)))

    async def respond(request):
        await listen()
        return Answer(request.request_id, allow=True, text="This one")

    async def converse():
        async with agent.session(respond=respond) as session:
            await session.run("go")
            await listen()

    asyncio.run(converse())

    assert [each["notification_type"] for each in told] == ["elicitation_dialog", "idle_prompt"]
    assert told[0]["message"] == "Which?"


@pytest.mark.parametrize(
    ("hooks", "problem"),
    [
        ({"PreToolUse": group("true", matcher="(")}, "not a regex"),
        ({"FileChanged": group("true")}, "needs a matcher"),
    ],
)
def test_a_mistake_in_the_settings_stops_the_start(agent, hooks, problem):
    agent.settings(hooks=hooks)
    with pytest.raises(UsageError, match=problem):
        agent.turn()


def test_a_misspelt_event_is_pointed_out(agent):
    agent.settings(hooks={"PreToolUs": group("true")})

    assert "Did you mean PreToolUse?" in warnings(agent.turn("done"))
