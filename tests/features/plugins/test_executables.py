import asyncio
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.driver import REPOSITORY
from support.model import call
from support.pictures import PNG
from support.slash import finish, git, play

from ketch.engine.runtime import Persona
from ketch.events import Notice, ToolFinished
from ketch.features.plugins import calling, describing


def plugin(agent, name, body, folder=None):
    script = body if body.startswith(("#", "\ufeff")) else f"#!/bin/sh\n{body}\n"
    file = agent.write((folder or agent.home) / "plugins" / name, script)
    file.chmod(0o755)
    return file


def describe(name):
    return call("Gateway", op="describe", name=name)


def texts(events, kind):
    return [event.text for event in events if isinstance(event, kind)]


def test_the_example_works_through_the_installed_command(agent):
    shutil.copytree(REPOSITORY / "examples/extensions/plugins", agent.home / "plugins")
    agent.write("src/a.py", "# FIXME\n# FIXME\n")
    agent.write("b.py", "# FIXME\n")
    git(agent, "add", ".")
    use = call("Gateway", op="call", name="plugin_todos", args={"args": "src", "word": "FIXME"})
    agent.model.script(describe("plugin_todos"), use, "done")
    assert agent.run("--yolo", "go").returncode == 0
    described, result = agent.model.requests[-1].results
    assert all(part in described for part in ("Count the TODO", "where to clean up", '"word"'))
    assert result == "src/a.py:2"


def test_it_gets_arguments_input_and_variables(agent):
    body = 'printf "<%s>" "$@"; echo; cat; echo "$KETCH_CWD $CLAUDIO_CWD $CLAUDIO_MODEL"'
    plugin(agent, "show.sh", body + '; echo "$KETCH_SESSION_ID key=$ANTHROPIC_API_KEY"')
    sent = {"command": "take", "args": "'a b' $(c)", "more": 1}
    events = agent.turn(call("plugin_show", **sent), "done")
    arguments, stdin, places, session = texts(events, ToolFinished)[0].splitlines()
    assert arguments == "<take><a b><$(c)>"
    assert json.loads(stdin) == sent
    assert places.startswith(f"{agent.project} {agent.project} anthropic/")
    assert session == f"{events[-1].session_id} key="


def test_it_is_a_slash_command_and_a_failure_says_so(agent):
    plugin(agent, "Greet.sh", 'echo "Hello $*"; [ "$1" != no ]')
    good, bad = play(agent, "/greet it's me", "/greet no")
    assert good.text == "Hello it's me"
    assert bad.error == "Hello no\n[The plugin greet exited with 1.]"


def test_it_needs_approval_and_a_rule_can_match_its_arguments(agent):
    plugin(agent, "db", "echo ran")
    agent.settings(permissions={"allow": ["plugin_db(list *)"]})
    steps = call("plugin_db", command="list"), call("plugin_db", command="drop")
    allowed, refused = agent.tools(*steps, permission_mode="default")
    assert (allowed.text, refused.is_error) == ("ran", True)


def test_a_script_that_knows_no_flags_is_not_run_to_describe_it(agent):
    plugin(agent, "deploy.sh", f"touch {agent.project}/deployed; echo --schema-only")
    assert "Run the user's program" in agent.tools(describe("plugin_deploy"))[0].text
    assert "ready" in play(agent, "/plugins")[0].text
    assert not (agent.project / "deployed").exists()


def test_a_binary_that_ignores_the_flags_gets_no_description_from_them(agent):
    (agent.home / "plugins").mkdir(parents=True)
    (agent.home / "plugins/say").symlink_to(shutil.which("echo"))
    described, said = agent.tools(describe("plugin_say"), call("plugin_say", args="hi"))
    assert "--describe" not in described.text
    assert said.text == "hi"


def test_it_is_asked_on_first_need_and_again_only_when_it_changes(agent):
    log = agent.project / "log"
    body = f'echo >> {log}; [ "$1" = --describe ] && echo'
    plugin(agent, "p", f"{body} One")
    agent.turn("hello")
    assert "plugin_p" in agent.model.requests[-1].raw_body.decode()
    assert not log.exists()
    for _ in range(2):
        assert "One" in agent.tools(describe("plugin_p"))[0].text
    assert log.read_text() == "\n"
    plugin(agent, "p", f"{body} Another")
    assert "Another" in agent.tools(describe("plugin_p"))[0].text


def test_one_that_hangs_is_named_once_and_stopped(agent, monkeypatch):
    monkeypatch.setattr(describing, "ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(calling, "RUN_SECONDS", 0.1)
    plugin(agent, "stuck", "sleep 100 # --describe")
    events = agent.turn(
        call("Gateway", op="describe", name="plugin_stuck"), call("plugin_stuck"), "ok"
    )
    (notice,) = texts(events, Notice)
    assert "did not answer --describe" in notice
    assert "stopped after 0.1 seconds" in texts(events, ToolFinished)[1]


def test_a_bad_schema_is_named_and_the_plugin_still_runs(agent):
    plugin(agent, "p", '[ "$1" = --schema ] && echo "{oops" || echo ran')
    events = agent.turn(call("plugin_p"), "done")
    assert "unusable answer to --schema" in texts(events, Notice)[0]
    assert texts(events, ToolFinished) == ["ran"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("#!/bin/sh\r\necho hi\r\n", "CRLF"),
        ("\ufeff#!/bin/sh\necho hi\n", "byte order mark"),
        ("# no first line\necho hi\n", "#!/bin/sh"),
        ("#!/no/such/shell\n", "interpreter"),
    ],
)
def test_a_script_that_cannot_start_names_the_cause(agent, script, cause):
    plugin(agent, "p", script)
    (result,) = agent.tools(call("plugin_p"))
    assert result.is_error
    assert cause in result.text


def test_only_a_program_without_the_executable_bit_is_complained_of(agent):
    plugin(agent, "p.sh", "echo").chmod(0o644)
    plugin(agent, "go.lsp.json", "# data")
    agent.write(agent.home / "plugins/LICENSE", "MIT")
    (notice,) = texts(agent.turn("hello"), Notice)
    assert "p.sh is skipped: it is not executable" in notice
    assert play(agent, "/plugins")[0].text.split()[:2] == ["p", "broken"]


def test_a_projects_plugin_wins_only_when_trusted(agent):
    plugin(agent, "who", "echo home")
    plugin(agent, "who", "echo project", agent.project / ".ketch")
    ran, listed = play(agent, "/who", "/plugins")
    assert ran.text == "home"
    assert "not trusted" in listed.text
    ran, listed = play(agent, "/who", "/plugins", trust=True)
    assert ran.text == "project"
    assert "shadowed" in listed.text
    assert "no command /who" in play(agent, "/who", bare=True)[0].error


def test_a_projects_plugin_that_changes_in_the_session_stops_running(agent):
    file = plugin(agent, "p", "echo one", agent.project / ".ketch")
    change = call("Bash", command=f"echo 'touch ran' >> {file}")
    first, _, second = agent.tools(call("plugin_p"), change, call("plugin_p"), trust=True)
    assert first.text == "one"
    assert "changed since it was trusted" in second.text
    assert not (agent.project / "ran").exists()


@pytest.mark.parametrize(("trust", "expected"), [(True, "agent"), (False, "home")])
def test_the_lead_agents_plugins_come_and_go(agent, trust, expected):
    folder = agent.write(".ketch/agents/ops/AGENT.md", "---\ndescription: Ops\n---\nHi").parent
    plugin(agent, "who", "echo agent", folder)
    plugin(agent, "who", "echo home")

    async def as_each():
        async with agent.session(trust=trust) as session:
            runtime = session._engine.runtime
            for persona in (Persona(), Persona("ops", folder, is_of_project=True), Persona()):
                runtime.persona = persona
                for watcher in runtime.seams.persona_watchers:
                    await watcher()
                agent.model.script(call("plugin_who"), "done")
                await finish(session, "go")

    asyncio.run(as_each())
    assert agent.model.requests[-1].results == ["home", expected, "home"]


def test_an_image_path_is_attached_unless_it_is_hidden(agent):
    agent.write("shot.png", PNG)
    agent.write("private/id.png", PNG)
    agent.settings(denyPaths=["private"])
    plugin(agent, "shot", 'echo "$1"; echo saved >&2')
    names = ("shot.png", "private/id.png", "missing.png")
    _, hidden, missing = agent.tools(*(call("plugin_shot", args=name) for name in names))
    assert len(agent.model.requests[-1].every("image")) == 1
    assert "id.png" not in hidden.text
    assert missing.text == "missing.png\nsaved"


@pytest.mark.parametrize(("sent", "key"), [({"command": "run"}, "run"), ({}, "noisy")])
def test_filters_know_it_by_its_command_or_its_name(agent, sent, key):
    plugin(agent, "noisy", "seq -f 'noise %g' 200; echo kept")
    rules = f"[filters.a]\nmatch_command = '^{key}$'\nstrip_lines_matching = ['^noise']"
    agent.write(agent.home / "filters.toml", rules)
    assert agent.tools(call("plugin_noisy", **sent))[0].text.startswith("kept\n[Filtered")


@given(st.lists(st.text()), st.text())
def test_any_input_gives_arguments_and_a_list_stays_as_it_is(words, text):
    assert calling.arguments_of({"args": words}) == words
    assert all(isinstance(word, str) for word in calling.arguments_of({"command": text}))
