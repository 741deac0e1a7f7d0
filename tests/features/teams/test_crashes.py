import json
import signal

import pytest
from features.teams.steps import bash, task, team
from support.cast import LEAD, Gate, Until, mail_in
from support.model import Reply, call
from support.swarm import Swarm, check_books, crash_and_resume


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 5, 8])
def test_a_team_finishes_its_board_after_a_kill(agent, repository, seed):
    crash_and_resume(agent, seed)


def test_processes_claim_each_task_once_and_lose_no_mail(agent, model, outside_git):
    model.play("*", then=Swarm(3, {number: [] for number in range(1, 41)}, writes=False))
    assert agent.run("--team", "--teammate-mode", "subprocess", "build it").returncode == 0
    shown, claims = check_books(agent, 40)
    assert set(claims.values()) == {1}
    assert (
        sum(
            message["kind"] == "message" and "has job" in message["text"]
            for message in shown["messages"]
        )
        == 40
    )


def test_a_foreground_agent_goes_on_after_a_kill_and_its_result_comes_as_mail(agent, model):
    model.script(call("Agent", prompt="long job"), Until("The answer.", "Finished."))
    model.play("long job", call("TaskList"), Reply(fault="stall"), "The answer.")
    with agent.start("go") as lead:
        assert model.stalled.wait(30)
        lead.send_signal(signal.SIGKILL)
    assert agent.run("-c", "/team status").stdout.count("working") == 1  # looking starts nothing
    assert len(model.of("long job")) == 2
    resumed = agent.run("-c", "go on")
    assert resumed.stdout == "Finished.\n" and "1 agent resumed" in resumed.stderr
    assert "Outcome unknown" in model.last.results[0]
    assert mail_in(model.last) == [("general-purpose-1", "result", "The answer.")]
    assert model.of("long job")[-1].results == ["There are no tasks."]


def test_a_team_that_ran_out_of_budget_goes_on_with_more(agent, model):
    gate = Gate()
    making = call(
        "TeamCreate",
        name="t",
        members=[{"name": "a", "subagent_type": "explore", "model": "sonnet"}],
    )
    model.play(
        LEAD,
        [making, call("TaskCreate", subject="Look")],
        gate.opening("Waiting."),
        then="Waiting.",
    )
    model.play("a", gate.holding(Reply(calls=[call("TaskList")], input_tokens=900_000)), "Seen.")
    assert agent.run("--budget", "1", "go").returncode == 3
    assert agent.run("-c", "--budget", "1", "go on").returncode == 0
    (looked,) = json.loads(agent.run("team", "show", "tasks", "--json").stdout)
    assert (looked["status"], looked["owner"]) == ("completed", "a")


@pytest.mark.usefixtures("outside_git", "waiting_lead")
def test_a_turn_that_is_killed_while_it_is_checked_is_checked_again(agent, model):
    check = "if mkdir killed; then kill -9 $PPID; fi; ! grep BUG api.py"
    agent.settings(sensors=[{"name": "tests", "on": "stop", "command": check, "sandbox": False}])
    model.script([team("a"), task("API")])
    model.play("a", bash("echo BUG > api.py"), "Done.", "Done.", bash(": > api.py"), "Mended.")
    assert agent.run("--yolo", "go").returncode == -signal.SIGKILL
    agent.turn(resume=True)
    assert "tests failed (exit code 1)" in model.of("a")[3].user_text
    assert mail_in(model.last, "task_completed") == [
        ("a", "task_completed", "Completed task 1: API\nMended.")
    ]
