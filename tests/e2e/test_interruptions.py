import json
import os
import signal
from contextlib import suppress

import pytest
from support.model import Reply, call

STREAM = ("--yolo", "--output-format", "stream-json", "go")


def events_until(process, kind):
    for line in process.stdout:
        if (event := json.loads(line))["type"] == kind:
            return event
    pytest.fail(f"No {kind} event: {process.stderr.read()}")


def waiting_command(agent):
    """A call that signals through a pipe that it runs, and holds the pipe until it dies."""
    os.mkfifo(agent.project / "pipe")
    return call("Bash", command="echo ran | tee -a log; { echo $$; exec sleep 100; } > pipe")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_stream_prints_the_result_so_far(agent, model, number):
    model.script(Reply("Half an answer", fault="stall"))
    with agent.start(*STREAM) as process:
        events_until(process, "text_delta")
        process.send_signal(number)
        result = events_until(process, "result")

    assert (process.returncode, result["outcome"]) == (130, "interrupted")
    assert result["result"].startswith("Half an")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_and_keeps_its_output(agent, model, number):
    model.script(Reply("Running it.", [waiting_command(agent)]))
    with agent.start("--yolo", "go") as process, (agent.project / "pipe").open() as pipe:
        pipe.readline()
        process.send_signal(number)
        assert pipe.read() == ""
        stdout, _ = process.communicate()

    assert (process.returncode, stdout) == (130, "Running it.\n")
    agent.turn("ok", resume=True)
    assert model.last.results[0].startswith("ran\n")
    assert "Interrupted" in model.last.results[0]


@pytest.mark.parametrize(
    "reply",
    [Reply("So far", fault="stall"), Reply("So far", [call("Bash", command="sleep 100")])],
    ids=["stream", "command"],
)
def test_a_timeout_is_a_limit_that_prints_the_result_so_far(agent, model, reply):
    model.script(reply)
    done = agent.run("--yolo", "--timeout", "2", "go")

    assert (done.returncode, done.stdout) == (3, "So far\n")
    assert "Timed out after 2 s" in done.stderr


def test_after_kill_9_in_a_call_its_outcome_is_unknown_and_it_does_not_run_again(agent, model):
    calls = [call("Write", file_path="a", content="a"), waiting_command(agent)]
    model.script(Reply(thinking="Signed.", calls=[*calls, call("Bash", command="touch b")]), "ok")
    with agent.start("--yolo", "go") as process, (agent.project / "pipe").open() as pipe:
        command = int(pipe.readline())
        second_writer = agent.run("-c", "me too")
        process.kill()
        process.wait()
        with suppress(ProcessLookupError):
            os.kill(command, signal.SIGKILL)

    assert second_writer.returncode == 1
    assert f"in use by process {process.pid}" in second_writer.stderr
    assert agent.run("--yolo", "--continue", "go on").stdout == "ok\n"
    _, running, waiting = model.last.results
    assert running.startswith("Outcome unknown")
    assert waiting.startswith("Not run")
    assert (agent.project / "log").read_text() == "ran\n"
    assert not (agent.project / "b").exists()
    model.assert_append_only()


def test_after_kill_9_in_mid_stream_only_that_reply_is_lost(agent, model):
    model.script(call("Glob", pattern="*"), Reply("Half an answer", fault="stall"))
    with agent.start(*STREAM) as process:
        events_until(process, "text_delta")
        process.kill()

    assert agent.turn("ok", resume=True)[-1].outcome == "done"
    assert "Half" not in str(model.last.body)
    model.assert_append_only()
