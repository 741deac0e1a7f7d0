"""A team in the terminal UI."""

import os
import signal
import subprocess
import sys

import pytest
from support.cast import LEAD, Cast, Gate, Until, mail_in
from support.model import Reply, call
from support.slash import git
from support.tmux import Terminal

# Or the members would get panes in the test's own window.
IN_PROCESS = {"KETCH_SPAWN_BACKEND": "in-process"}
BOTH = '{"discount": 0.1, "tax": 0.2}'
CHECK = """\
import unittest
from shop import RATES

class Rates(unittest.TestCase):
    def test_{name}(self):
        assert {holds}
"""


@pytest.fixture
def model_type():
    return Cast


@pytest.fixture(autouse=True)
def repository(agent):
    agent.write("shop.py", "RATES = {}\n")
    agent.write("test_start.py", CHECK.format(name="range", holds="sum(RATES.values()) < 1"))
    agent.write(".gitignore", "__pycache__/\n")
    git(agent, "add", "-A")
    git(agent, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Go")


def setting(rates):
    return call("Bash", command=f"echo 'RATES = {rates}' > shop.py")


def merge(name):
    return call("MergeWork", name=name)


def test_a_tech_lead_takes_a_feature_through_a_conflict_and_a_crash(agent, model):
    log = agent.home.parent / "checked"
    check = f"python3 -m unittest -v 2>> {log}"
    agent.settings(sensors=[{"name": "tests", "on": "stop", "command": check}])
    tasks = [
        call("TaskCreate", subject="Add a discount", owner="senior"),
        call("TaskCreate", subject="Add tax", activeForm="Adding tax", owner="mid"),
        call("TaskCreate", subject="Test both", owner="qa", blockedBy=[2]),
    ]
    mended = Gate()
    model.play(LEAD, tasks, Until("Discount added.", merge("senior")), "One is in.")
    model.play(LEAD, Until("Tax added.", merge("mid")), Until("Both kept.", merge("mid")))
    model.play(LEAD, mended.opening("Two are in."), Until("Tests written.", merge("qa")))
    model.play(LEAD, call("TeamDelete", name="backend-team"), "The feature is built.")
    model.play("senior", setting('{"discount": 0.1}'), "Discount added.")
    model.play("mid", setting('{"tax": 0.2}'), Reply(fault="stall"), "Tax added.")
    model.play("mid", setting(BOTH), "Both kept.")
    test = CHECK.format(name="both", holds=f"RATES == {BOTH}")
    writing = [setting(BOTH), call("Write", file_path="test_shop.py", content=test)]
    model.play("qa", call("Read", file_path="shop.py"), mended.holding(writing), "Tests written.")

    options = {"environment": IN_PROCESS, "lines": 90}
    with Terminal(agent.project, "--yolo", **options) as terminal:
        terminal.ready()
        terminal.send("/agent tech-lead")
        terminal.idle("@tech-lead")
        terminal.send("/team backend-team")
        terminal.idle("not started: senior, mid")
        terminal.send("Add a discount and tax.")
        terminal.idle("Completed task 1", "One is in.", "Adding tax  mid", "qa  after 2")
        assert model.stalled.wait(30)
        os.kill(terminal.pid, signal.SIGKILL)
        terminal.expect("exit code 137")

    with Terminal(agent.project, "--yolo", "--continue", **options) as terminal:
        screen = terminal.idle("The feature is built.", "conflicts in shop.py", "Passed: tests.")
        assert "@tech-lead" in screen
        terminal.expect_gone("not started")
        assert "team back" not in terminal.quit()

    assert len(model.of("senior")) == 2
    assert '"tax": 0.2' in model.of("qa")[1].results[0]
    assert len(mail_in(model.of("mid")[-1], "merge_problem")) == 1
    assert log.read_text().endswith("OK\n") and "test_both" in log.read_text()
    subprocess.run([sys.executable, "-m", "unittest", "test_shop"], cwd=agent.project, check=True)
    assert git(agent, "status", "--short") == " M shop.py\n?? test_shop.py"
    assert git(agent, "worktree", "list").count("\n") == 0


def test_a_members_question_the_panels_and_the_way_out(agent, model):
    agent.settings(notifications="desktop")
    gate = Gate()
    task = call("TaskCreate", subject="Add tax", description="A fifth.", owner="mid")
    model.play(LEAD, task, then="Waiting.")
    writing = call("Write", file_path="tax.py", content="FIFTH = 0.2\n")
    model.play("mid", gate.holding(writing), Reply("Now the rest", fault="stall"))
    with Terminal(agent.project, "--team", "backend-team", environment=IN_PROCESS) as terminal:
        terminal.ready()
        terminal.send("Add tax.")
        terminal.idle("Waiting.", "1 agent working")
        gate.open()
        terminal.asks("mid asks: Allow Write tax.py?", "FIFTH")
        terminal.until(lambda _: b"\x1b]9;ketch needs an answer" in terminal.raw, "a notice")
        terminal.type("y")
        terminal.expect("mid  working  Write tax.py")

        terminal.press("C-t")
        terminal.type(" it")
        terminal.expect("Tasks · 0 of 1 done", "A fifth.", "No background jobs.")
        terminal.escape()
        terminal.type(" a")
        terminal.expect("mid@backend-team", "worktree", "Now the rest")
        terminal.type("d")
        terminal.expect("Unmerged work of mid@backend-team", "tax.py", "+ FIFTH = 0.2")
        terminal.escape()
        terminal.send("mround it down")
        terminal.expect("Sent to mid@backend-team.")
        terminal.escape()

        terminal.press("C-c")
        terminal.expect("though agents are working")
        terminal.press("C-c")
        terminal.expect("brings the team back: Add tax.", "exit code 0")
    assert b"has finished" not in terminal.raw
    assert "round it down" in agent.run("team", "show", "messages").stdout
