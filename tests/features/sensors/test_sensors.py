import json

import pytest
from support.driver import require_program
from support.model import call
from support.slash import play
from support.turns import only

from ketch.events import Notice

TESTS = {
    "name": "tests",
    "on": "stop",
    "command": "echo >> .git/runs; echo 1 failed; test -f fixed",
}
LINT = {"name": "lint", "match": "*.txt, *.md", "command": "! grep -H bad {file}"}


def write(name, content="x"):
    return call("Write", file_path=name, content=content)


def runs(agent):
    log = agent.project / ".git" / "runs"
    return len(log.read_text()) if log.exists() else 0


def test_a_formatters_change_is_shown_and_undone_with_the_edit(agent, model):
    agent.settings(sensors=[{"name": "format", "match": "*.py", "command": 'ruff format "{file}"'}])
    require_program("ruff")
    path = agent.write("a.py", "x = 1\n")
    model.script(call("Edit", file_path="a.py", old_string="x = 1", new_string="x=[ 2 ]"), "ok")

    play(agent, "go")
    assert "-x=[ 2 ]\n+x = [2]" in model.last.results[0]
    play(agent, "/undo", resume=True)
    assert path.read_text() == "x = 1\n"


def test_a_files_name_stays_text(agent):
    agent.settings(sensors=[LINT])
    name = "-a $(touch ran) 'b\".txt"
    results = agent.tools(
        [write(name, "bad"), write("c.py", "bad"), call("Bash", command="rm ./-a*")]
    )
    assert f"lint failed (exit code 1):\n./{name}:bad" in results[0].text
    assert "lint" not in results[1].text and not (agent.project / "ran").exists()


def test_a_lint_failure_that_is_left_sends_the_agent_back(agent, model):
    agent.settings(sensors=[LINT])
    fix = call("Edit", file_path="a.txt", old_string="bad", new_string="good")
    result = agent.turn(write("a.txt", "bad"), "Done.", fix, "Now done.")[-1]
    assert (result.outcome, result.result) == ("done", "Now done.")
    assert "You cannot finish yet. The check lint failed" in model.last.user_text


def test_a_check_sends_it_back_until_it_passes(agent, model):
    agent.settings(sensors=[TESTS])
    result = agent.turn(write("a"), "Done.", call("Bash", command="touch fixed"), "Fixed.")[-1]
    assert (result.outcome, runs(agent)) == ("done", 2)
    assert "tests failed (exit code 1):\n1 failed" in model.last.user_text


@pytest.mark.parametrize(("settings", "tries"), [({}, 4), ({"sensorRetries": 0}, 1)])
def test_after_its_retries_the_turn_is_reported_as_failed(agent, model, settings, tries):
    agent.settings(sensors=[TESTS], **settings)
    model.script(write("a"), *["Done."] * tries)

    done = agent.run("--yolo", "go", "--output-format", "json")

    assert (done.returncode, runs(agent)) == (1, tries)
    assert "the check tests failed" in json.loads(done.stdout)["error"]


@pytest.mark.parametrize(
    ("command", "checkpoints", "count"),
    [("ls", True, 0), ("touch a.md", True, 0), ("touch a.py", True, 1), ("touch a.md", False, 1)],
)
def test_a_check_runs_only_if_its_files_may_have_changed(agent, command, checkpoints, count):
    agent.write("fixed", "")
    agent.settings(sensors=[TESTS | {"match": ["*.py"]}], checkpoints=checkpoints)
    agent.tools(call("Bash", command=command))
    assert runs(agent) == count


def test_a_missing_linter_is_named_once_and_a_slow_one_is_stopped(agent):
    slow = {"name": "slow", "match": "b", "command": "test -s b || sleep 60", "timeout": 0.5}
    agent.settings(sensors=[{"name": "gone", "command": "no-such-linter {file}"}, slow])

    events = agent.turn([write("a"), write("b", ""), write("b")], "Done.")

    (warning,) = [each.text for each in only(events, Notice) if each.level == "warning"]
    assert "The sensor gone cannot run" in warning and "not found" in warning
    assert "slow failed (stopped after 0.5 s)" in agent.model.last.results[1]
    assert events[-1].outcome == "done"


def test_long_output_is_cut_to_its_errors_and_secrets_are_hidden(agent, model, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t-t0ken-value-123")
    command = "seq 9000; echo error: lost $SHOP_TOKEN; seq 9000; test -f fixed"
    agent.settings(sensors=[TESTS | {"command": command}])
    agent.turn(write("a"), "Done.", write("fixed"), "Fixed.")
    sent = model.last.user_text
    assert "error: lost" in sent and "s3cr3t" not in sent and len(sent) < 6000


def test_an_untrusted_projects_sensors_do_not_run(agent):
    agent.write(".ketch/settings.json", {"sensors": [TESTS]})
    agent.tools(write("a"))
    assert runs(agent) == 0


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_sensor_is_confined_like_the_agents_own_commands(agent, sandbox):
    require_program("bwrap")
    command = "touch .git/hooks/planted; true"
    agent.settings(sensors=[{"name": "a", "command": command, "sandbox": sandbox}])
    agent.tools(write("a"), permission_mode="acceptEdits")
    assert (agent.project / ".git/hooks/planted").exists() != sandbox


def test_until_keeps_it_working(agent, model):
    model.script("Done.", write("a"), "Done.", write("fixed"), "Really.")
    done = agent.run("--yolo", "--until", "test -f fixed", "go")
    assert (done.returncode, done.stdout) == (0, "Really.\n")
    assert model.last.user_text.count("You cannot finish yet") == 2


def test_until_ends_at_a_limit_or_when_the_agent_stops_trying(agent):
    limited = agent.turn("a", "b", until="false", settings={"maxTurns": 2})[-1]
    idle = agent.turn(*"abcd", until="false")[-1]
    assert (limited.outcome, idle.outcome) == ("limit", "limit")
    assert "stopped trying" in idle.error


def test_a_goal_starts_the_work_and_ends_once_it_is_met(agent, model):
    model.script("Hm.", write("fixed"), "Met.")
    worked, shown = play(agent, "/goal test -f fixed", "/goal")
    assert (worked.result, worked.outcome) == ("Met.", "done")
    assert shown.text.startswith("There is no goal")


def test_a_program_that_the_models_script_lacks_is_the_models_failure(agent):
    agent.settings(sensors=[{"name": "run", "command": "bash {file}"}])
    first, _ = agent.tools(write("a.sh", "no-such-program"), write("a.sh", "true"))
    assert "run failed (exit code 127)" in first.text


REWRITE = "echo tidy | tee a.txt b.txt made.txt"


@pytest.mark.parametrize(
    ("sensors", "until"),
    [([TESTS | {"command": REWRITE}], None), ([], REWRITE)],
    ids=["stop", "goal"],
)
def test_undo_covers_what_a_check_changes_as_the_turn_ends(agent, sensors, until):
    agent.settings(sensors=sensors)
    untouched = agent.write("b.txt", "mine")
    agent.tools(write("a.txt"), until=until)
    assert untouched.read_text() == "tidy\n"

    play(agent, "/undo", resume=True)
    assert {path.name: path.read_text() for path in agent.project.glob("*.txt")} == {
        "b.txt": "mine"
    }
