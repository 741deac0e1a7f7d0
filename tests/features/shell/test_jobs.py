import asyncio
import os
import subprocess
import sys

import pytest
from support.model import call

from ketch.engine.events import ToolFinished, ToolOutput

# Each child writes its pid to the pipe `up` once it is set up, and then stays.
CHILD = "sh -c 'echo $$ > up; exec sleep 600' >/dev/null 2>&1 & cat up >> pids"
STUBBORN = f"(trap '' TERM; {CHILD})"
OWN_GROUP = f"(set -m; {CHILD})" if sys.platform == "linux" else CHILD
FAMILY = f"mkfifo up; echo $$ > pids; {CHILD}; {STUBBORN}; {OWN_GROUP}; echo ready"


def bash(command, **options):
    return call("Bash", command=command, **options)


def task(tool, task_id="job1", **options):
    return call("Gateway", op="call", name=tool, args={"task_id": task_id, **options})


def survivors(agent):
    pids = (agent.project / "pids").read_text().split()
    assert pids
    listing = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
    return [state for state in listing.stdout.split() if not state.startswith(b"Z")]


@pytest.fixture
def gate(agent):
    """A pipe that a job waits on with `cat gate`, until a later command writes to it."""
    os.mkfifo(agent.project / "gate")


def test_cancelling_ends_every_process_and_keeps_the_output(agent):
    agent.model.script(bash(f"{FAMILY}; sleep 600"))

    async def cancel_when_ready():
        async with agent.session() as session:
            async for event in session.prompt("go"):
                if isinstance(event, ToolOutput) and "ready" in event.text:
                    session.cancel()
                if isinstance(event, ToolFinished):
                    finished, left = event, survivors(agent)
        return finished, left, event

    finished, left, result = asyncio.run(cancel_when_ready())
    assert finished.text.startswith("ready\n") and "Interrupted" in finished.text
    assert result.outcome == "interrupted"
    assert left == []


def test_a_timeout_ends_the_command_and_keeps_the_output(agent):
    def check(_request):
        return bash(f"echo {len(survivors(agent))} left")

    result, after = agent.tools(bash(f"{FAMILY}; sleep 600", timeout=3000), check)
    assert result.is_error and result.text.startswith("ready\n")
    assert "Timed out after 3 s" in result.text
    assert after.text == "0 left"


def test_a_timeout_given_in_seconds_is_explained(agent):
    [result] = agent.tools(bash("sleep 600", timeout=30))
    assert result.is_error and "timeout is in ms" in result.text


@pytest.mark.parametrize("command", [FAMILY, f"mkfifo up; {OWN_GROUP}; echo ready"])
def test_an_ampersand_returns_at_once_and_exit_ends_what_it_left(agent, command):
    [result] = agent.tools(bash(command))
    assert result.text == "ready\n[What it left running is job1]"
    assert survivors(agent) == []


def test_task_stop_ends_a_job(agent):
    def check(_request):
        return bash(f"echo {len(survivors(agent))} left")

    _, stopped, after = agent.tools(bash(FAMILY), task("TaskStop"), check)
    assert stopped.text == "[job1 was stopped]"
    assert after.text == "0 left"


def test_a_slow_command_moves_to_the_background(agent, gate):
    agent.settings(backgroundAfter=0.05)
    moved, polled, _, waited, again = agent.tools(
        bash("cat gate; exit 4"),
        task("TaskOutput", timeout=1),
        [bash("echo opened > gate", timeout=60_000), task("TaskOutput")],
        call("TaskOutput", task_id=1, block=False),
    )
    assert "Still running as job1" in moved.text and not moved.is_error
    assert polled.text == "[job1 is running]"
    assert waited.text == "opened\n[job1 ended with exit code 4]"
    assert again.text == "[job1 ended with exit code 4]"


def test_a_leftover_does_not_claim_the_exit_code_of_its_shell(agent, gate):
    *_, waited = agent.tools(
        bash("(cat gate; exit 9) &"), [bash("echo opened > gate"), task("TaskOutput")]
    )
    assert waited.text == "opened\n[job1 ended]"


def test_the_model_is_told_when_a_job_ends(agent, gate):
    def until_told(request):
        if "Its output" in request.user_text:
            return "done"
        agent.model.script(until_told)
        return bash(f": {len(request.results)}")

    start = bash("cat gate", run_in_background=True)
    agent.turn(start, bash("echo opened > gate"), until_told)
    note = "job1 (cat gate) ended with exit code 0. Its output, as data:\nopened"
    assert note in agent.model.last.user_text


def test_an_id_from_before_a_resume_names_no_new_job(agent):
    agent.tools(bash("sleep 600", run_in_background=True))
    started, old = agent.tools(
        bash("sleep 600", run_in_background=True), task("TaskStop"), resume=True
    )
    assert "Started as job2" in started.text
    assert old.is_error and "Jobs: job2" in old.text
