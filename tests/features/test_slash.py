import asyncio
import json
import signal

import pytest
from support.model import KEY, Reply, call
from support.slash import answering, finish, play

from ketch.errors import UsageError
from ketch.events import TextDelta, ToolOutput
from ketch.frontends import typed

ENDLESS = "/shell echo begun; tail -f /dev/null"


def test_every_command_runs_bare_in_an_empty_session_without_a_crash(agent):
    async def run():
        async with agent.session() as session:
            infos = await session.commands()
            names = [name for info in infos for name in (info.name, *info.aliases)]
            promptless = [name for name in names if name not in ("init", "harness")]
            return names, {name: await finish(session, f"/{name}") for name in promptless}

    names, results = asyncio.run(run())

    assert len(names) == len(set(names))
    assert {"h", "?", "m", "sessions", "settings", "doctor", "tasks", "audit"} <= set(names)
    assert [n for n, each in results.items() if each.error and not each.is_usage_error] == []
    assert all(f"/{each.command} " in results["help"].text for each in results.values())


def test_an_unknown_command_is_a_usage_error_and_reaches_no_model(agent, model):
    done = agent.run("-p", "/comit")

    assert done.returncode == 2
    assert "Did you mean /commit?" in done.stderr
    assert model.requests == []


def test_piped_text_is_never_a_command(agent, model):
    agent.write("a.txt", "file content")
    model.script("ok")

    assert agent.run("-p", stdin="/shell touch made @a.txt").stdout == "ok\n"
    assert "file content" not in model.last.user_text
    assert not (agent.project / "made").exists()


@pytest.mark.parametrize(
    ("text", "is_command"),
    [("/HELP", True), ("/typo x", True), ("/tmp is full", False), ("/a/b fails", False)],
)
def test_a_path_is_not_a_command(text, is_command):
    assert typed.is_command(text, ["help"]) is is_command


def test_the_model_switches_between_dialects_with_the_history(agent, model, dialect):
    agent.write("a.txt", "content")
    other = "gpt-4.1" if dialect == "anthropic" else "claude-sonnet-5-5"
    model.script(Reply(calls=[call("Read", file_path="a.txt")], thinking="hm"), "1", "2", "3")

    _, switched, _ = play(agent, "first", f"/model {other}", "second")
    play(agent, "third", resume=True, model=other)

    assert other in switched.text
    assert [request.body["model"] == other for request in model.requests] == [0, 0, 1, 1]
    assert model.last.results == ["content"]


def test_the_model_switches_to_a_lean_one_and_back(agent, model):
    model.script("1", "2", "3")
    lines = ("a", "/m gpt-4.1", "b", "/m claude-sonnet-5-5", "c")

    play(agent, *lines, settings={"models": {"gpt-4.1": {"lean": True}}})

    full, lean, again = model.requests
    assert len(lean.system) < len(full.system)
    assert "Gateway" not in json.dumps(lean.body["tools"])
    assert again.blocks[:2] == full.blocks[:2]


def test_model_offers_a_choice_and_a_bad_name_changes_nothing(agent):
    asked = []

    picked, refused = play(agent, "/model", "/model nowhere/x", respond=answering("gpt-4.1", asked))

    assert asked[0].options[0] == "anthropic/claude-sonnet-5-5"
    assert picked.text == "The model is openai/gpt-4.1."
    assert "nowhere" in refused.error


def test_cost_and_audit_cover_the_session(agent, model):
    model.script(call("Bash", command="true"), Reply("1", input_tokens=1900), "2")

    *_, cost, audit = play(agent, "a", "/model gpt-4.1", "b", "/cost", "/audit")

    assert "claude-sonnet-5-5` | 2 | 2,000 |" in cost.text
    assert "gpt-4.1` | 1 | 100 |" in cost.text
    assert "Bash true" in audit.text


def test_config_sets_shows_and_refuses(agent):
    lines = ["/config maxRetries\t3", "/config --project maxTurns 9", "/config maxRetrys 1"]
    lines += ["/config maxRetries many", f"/config providers.openai.apiKey {KEY}", "/settings"]

    _, _, typo, wrong, key, shown = play(agent, *lines)

    assert json.loads((agent.home / "settings.json").read_text())["maxRetries"] == 3
    assert "Did you mean maxRetries?" in typo.error
    assert wrong.is_usage_error
    assert "maxTurns = 9  (project)" in shown.text
    assert KEY not in key.text + shown.text


def test_mentions_name_only_what_exists(agent):
    for name in ("a.py", "b c.txt", "src/d.py"):
        agent.write(name, "")
    text = f'@a.py, (@src) @"b c.txt" me@a.py @property @a.py @~\0 @{"x" * 5000} @~nobody-at-all'

    assert typed.mentions(text, agent.project) == ["a.py", "src", "b c.txt"]


def test_a_mention_inlines_a_file_or_folder_but_nothing_hidden(agent, model):
    agent.write("a.txt", f"plain words {KEY}")
    agent.write("src/inner.py", "")
    agent.write("private/p.txt", "hidden words")
    (agent.project / "link").symlink_to("private/p.txt")
    agent.write("blob", b"\0\1\2")
    agent.settings(denyPaths=["private/**"])
    model.script("ok")

    done = agent.run("-p", "See @a.txt @src @private/p.txt @link @blob")

    sent = model.last.user_text
    assert all(part in sent for part in ("plain words", "inner.py"))
    assert not any(part in sent for part in ("hidden words", KEY))
    assert (done.stdout, done.stderr.count("Not attached")) == ("ok\n", 3)


@pytest.mark.parametrize(("between", "content"), [([], "new"), (["/undo"], "old")])
def test_an_attached_file_counts_as_read_until_its_turn_is_undone(agent, model, between, content):
    file = agent.write("a.txt", "old")
    model.script("Seen.", call("Write", file_path="a.txt", content="new"), "Done.")

    play(agent, "/attach a.txt", "look", *between, "write")

    assert file.read_text() == content


def test_the_model_sees_a_shell_command_redacted_and_cut_short(agent, model):
    model.script("ok")

    play(agent, f"/shell echo {KEY}; seq 200000", "what now?")

    sent = model.last.user_text
    assert "200000" in sent.partition("as data")[2]
    assert KEY not in sent
    assert len(sent) < 50_000


def test_shell_on_the_command_line_prints_the_output_and_fails_with_it(agent):
    done = agent.run("-p", "/shell echo hello; exit 3")

    assert (done.returncode, done.stdout.split("\n")[0]) == (1, "hello")


def test_a_running_command_holds_the_session_until_it_is_cancelled(agent, model):
    model.script("ok")

    async def run():
        async with agent.session() as session:
            async for event in session.command(ENDLESS):
                if isinstance(event, ToolOutput):
                    assert "another command" in (await finish(session, "/undo")).error
                    with pytest.raises(UsageError, match="A command is running"):
                        session.steer("too early")
                    session.cancel()
            return event, await session.run("next")

    cancelled, result = asyncio.run(run())

    assert (cancelled.error, result.outcome) == ("Interrupted.", "done")
    assert "[Interrupted]" in model.last.user_text


def test_ctrl_c_ends_a_command_as_it_ends_a_turn(agent):
    with agent.start("-p", ENDLESS) as process:
        assert "Bash" in process.stderr.readline()
        process.send_signal(signal.SIGINT)

        assert process.wait() == 130


def test_during_a_turn_only_commands_that_look_may_run(agent, model):
    model.script(Reply("Some text", fault="stall"))

    async def run():
        results = []
        async with agent.session() as session:
            async for event in session.prompt("go"):
                if isinstance(event, TextDelta) and not results:
                    results = [await finish(session, line) for line in ("/cost", "/compact")]
                    session.cancel()
        return results

    cost, compact = asyncio.run(run())

    assert cost.error is None
    assert compact.error == "/compact must wait: the agent is working."
