"""Filters in a session, with real commands."""

import json
import re
import sys
from pathlib import Path

import pytest
from support.model import call
from support.turns import only

from ketch.events import Notice, ToolFinished

SUITE = """
import unittest

class Sums(unittest.TestCase):
    pass

def check(number):
    return lambda self: self.assertEqual(number + (number == 1234), number)

for number in range(2000):
    setattr(Sums, f"test_{number:04}", check(number))
"""
NOISY = "seq -f 'fetching part %g' 100"
QUIET_SEQ = "[filters.seq]\nmatch_command = '^seq$'\nstrip_lines_matching = ['part']\n"


def bash(command, **more):
    return call("Bash", command=command, **more)


def stored(text):
    return Path(re.search(r"^\[Filtered; raw: (.+)\]$", text, re.MULTILINE)[1]).read_text()


def play(agent, *steps, **options):
    events = agent.turn(*steps, "done", **options)
    results = [event.text for event in only(events, ToolFinished)]
    return results, [event.text for event in only(events, Notice)]


def test_two_thousand_tests_come_out_as_their_one_failure(agent):
    agent.write("test_sums.py", SUITE)
    play(agent, bash(f"cd . && {sys.executable} -m unittest -v 2>&1"))
    [text] = agent.model.requests[-1].results
    assert "FAIL: test_1234" in text and "AssertionError: 1235 != 1234" in text
    assert "Ran 2000 tests" in text and text.endswith("[Exit code 1]")
    assert len(text.splitlines()) <= 12
    assert stored(text).count("... ok\n") == 1999


def test_a_jobs_output_is_filtered_from_where_the_last_read_ended(agent):
    agent.write(agent.home / "filters.toml", QUIET_SEQ)
    script = "echo early; while [ ! -e go ]; do :; done; seq -f 'part %g' 5000; echo late"
    agent.settings(backgroundAfter=0.05)
    steps = [bash(script), call("Write", file_path="go", content="")]
    results, _ = play(agent, *steps, call("TaskOutput", task_id="job1"))
    assert "".join(results).count("early") == 1
    assert re.search(r"(?m)^late\n\[Filtered.*\]\n\[job1 ended with exit code 0\]$", results[-1])
    assert "part 2500" in stored(results[-1]) and "part 2500" not in results[-1]


def test_short_output_is_stored_when_it_is_filtered(agent):
    agent.write("noise.py", "print('\\x1b[32mwaiting\\x1b[0m\\n' * 80 + '\\n' * 9 + 'ready')")
    [text], _ = play(agent, bash(f"{sys.executable} noise.py"))
    assert text.startswith("waiting [80 times]\n\nready\n[Filtered")
    assert stored(text).count("\x1b[32m") == 80


def test_what_stays_too_long_is_excerpted(agent):
    agent.write(agent.home / "filters.toml", QUIET_SEQ)
    [text], _ = play(agent, bash("seq -f 'error in part %g' 5000"))
    assert "Read or Grep all of it" in text and "Filtered" not in text


def test_output_that_is_only_partly_stored_is_not_filtered(agent):
    agent.write(agent.home / "filters.toml", QUIET_SEQ)
    agent.settings(maxSpillBytes=100_000)
    [text], _ = play(agent, bash("seq -f 'part %g' 30000; echo error: late"))
    assert "error: late" in text and "Filtered" not in text


def test_a_secret_that_escapes_had_split_is_redacted(agent, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "q8Zr4mXw7Lp2Vt9KdB3n")
    agent.write("leak.py", "print('q8Zr4mXw7L\\x1b[0mp2Vt9KdB3n\\n' + 'same\\n' * 200)")
    [text], _ = play(agent, bash(f"{sys.executable} leak.py"))
    assert "Filtered" in text and "q8Zr4mXw7Lp2Vt9KdB3n" not in text


def test_what_a_hook_adds_survives(agent):
    agent.write(agent.home / "filters.toml", QUIET_SEQ)
    hook = {"type": "command", "command": "echo mind this part >&2; exit 2"}
    agent.settings(hooks={"PostToolUse": [{"hooks": [hook]}]})
    [text], _ = play(agent, bash(NOISY))
    assert text.startswith("[Filtered") and "mind this part" in text


@pytest.mark.parametrize("switch", ["KETCH_NO_FILTER=1", "KETCH_OUTPUT_FILTER=false"])
def test_filters_can_be_switched_off(agent, monkeypatch, switch):
    agent.write(agent.home / "filters.toml", QUIET_SEQ)
    monkeypatch.setenv(*switch.split("="))
    [text], _ = play(agent, bash(NOISY))
    assert text.count("fetching") == 100


def test_debugging_names_the_filter(agent, monkeypatch):
    agent.write(agent.home / "filters.toml", QUIET_SEQ)
    monkeypatch.setenv("KETCH_FILTER_DEBUG", "1")
    _, notices = play(agent, bash(NOISY), bash(f"{NOISY} | cat"), bash("seq 3"))
    assert notices[0].startswith("Filter for seq (seq): 1691 to ")
    assert "exact text" in notices[1]
    assert "200 characters or fewer" in notices[2]
    monkeypatch.setenv("KETCH_FILTER_DEBUG", "")
    assert play(agent, bash(NOISY))[1] == []


def test_a_projects_filters_need_trust_again_after_each_change(agent):
    agent.write(agent.home / "filters.toml", QUIET_SEQ + "on_empty = 'home'")
    agent.write(".ketch/filters.toml", QUIET_SEQ + "on_empty = 'project'")
    [text], [warning] = play(agent, bash(NOISY))
    assert text.startswith("home\n") and "ignored its filters" in warning
    assert "on_empty = 'project'" in agent.run("trust", "--yes").stderr
    [text], notices = play(agent, bash(NOISY))
    assert text.startswith("project\n") and notices == []
    agent.write(".ketch/filters.toml", QUIET_SEQ + "on_empty = 'changed'")
    assert play(agent, bash(NOISY))[0][0].startswith("home\n")
    assert play(agent, bash(NOISY), trust=True)[0][0].startswith("changed\n")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[filters.seq\n", "line 1"),
        (b"\0\1\2" * 50, "binary"),
        (QUIET_SEQ.replace("part", r"^(.|.|..|\w)*\d{9}$"), "takes too long"),
    ],
)
def test_a_broken_filter_is_named_once_and_the_output_passes(agent, content, complaint):
    agent.write(agent.home / "filters.toml", content)
    command = "seq -f 'fetching one more of the many parts that this long line tells of: %g' 20"
    results, [warning] = play(agent, bash(command), bash(command))
    assert "filters.toml" in warning and complaint in warning
    assert [text.count("fetching") for text in results] == [20, 20]


def test_small_output_does_not_load_the_filters(agent, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    agent.model.script(bash("seq 5"), "done")
    imported = agent.run("--yolo", "go").stderr
    assert "ketch.features.shell.capture" in imported
    assert "ketch.features.filters.catalog" not in imported and " regex" not in imported


def test_gain_and_discover_report_by_command(agent):
    assert agent.run("gain").stdout == "No output has been filtered yet.\n"
    agent.write(agent.home / "filters.toml", QUIET_SEQ)
    agent.write("chatty.py", "print(*range(900))")
    steps = [bash(NOISY), bash(NOISY), bash(f"{sys.executable} chatty.py"), bash(f"{NOISY} | cat")]
    results, _ = play(agent, *steps)
    report = json.loads(agent.run("gain", "--json").stdout)
    assert [(row["command"], row["runs"]) for row in report["commands"]] == [
        ("seq", 2),
        ("python", 1),
    ]
    assert report["bytes_saved"] == 2 * (1691 - len(results[0]))
    assert re.search(r"2 +3 KB .*% +seq", agent.run("/gain").stdout)
    noisy = agent.run("/discover").stdout
    assert "1 run  python" in noisy and "seq" not in noisy
