"""Teammates on a fleet's workers, with the real Temporal server."""

import asyncio
import json
import re
import signal

import pytest
from support.cast import LEAD, Cast, Gate, Until, mail_in
from support.jobs import commit_all, free_port, wait_until, write
from support.model import Reply, call
from support.slash import git
from support.turns import only

from ketch import events
from ketch.config import layers
from ketch.config.paths import Paths
from ketch.errors import KetchError
from ketch.features.fleet.members import stand_in
from ketch.features.fleet.members.answers import Answers
from ketch.features.fleet.remote import Remote
from ketch.features.safety.sandbox import availability

ON_FLEET = {"teammateMode": "fleet"}
MERGE = call("MergeWork", name="a")


@pytest.fixture
def model_type():
    return Cast


@pytest.fixture(autouse=True)
def waiting_lead(model):
    model.play(LEAD, then="Waiting.")


def spawn(name="a", **more):
    return call("SpawnTeammate", name=name, prompt="Pear.", **more)


def send(to, message, **more):
    return call("SendMessage", to=to, message=message, **more)


def members(agent):
    shown = json.loads(agent.run("team", "show", "--json").stdout)
    return {member["name"]: member for member in shown["members"]}


@pytest.mark.slow
def test_a_team_works_a_board_on_the_fleet_with_mail_both_ways(agent, model, fleet):
    worker = fleet.worker(permissions={"allow": ["Bash(printenv *)"]})
    agent.write("draft.txt", "not committed\n")
    model.script(
        [
            call("TeamCreate", name="t", members=[{"name": "a"}, {"name": "b"}]),
            call("TaskCreate", subject="Pear", owner="a"),
            call("TaskCreate", subject="Build on it", owner="b", blockedBy=["1"]),
        ],
        Until("Which fruit?", send("a", "Quince.")),
        Until("Completed task 2", call("MergeWork", name="b")),
    )
    asking = send("team-lead", "Which fruit?", wait=True)
    looking = [call("Read", file_path="draft.txt"), call("Bash", command="printenv KETCH_AGENT_ID")]
    model.play("a", [*looking, write("first.txt"), asking])
    model.play("a", Until("Quince.", write("a.txt", "quince\n")), "Plum.")
    model.play("b", [call("Read", file_path="a.txt"), write("b.txt")], "Built.")

    seen = agent.turn(settings=ON_FLEET, permission_mode="acceptEdits")

    assert seen[-1].outcome == "done", seen[-1].error
    assert {path.name for path in agent.project.glob("*.txt")} == {
        *("draft.txt", "first.txt", "a.txt", "b.txt")
    }
    draft, address, *_ = model.of("a")[1].results
    assert "not committed" in draft and address.strip() == "a@t"
    assert "quince" in model.of("b")[1].results[0]
    assert str(worker.machine.home) in model.of("a")[0].system + model.of("a")[0].user_text
    assert [text for _, _, text in mail_in(model.of("a")[-1], "message")] == ["Quince."]
    assert "Plum." in mail_in(model.last, "task_completed")[0][2]
    shown = members(agent)["a"]
    assert shown["backend"] == "fleet" and shown["cost_usd"] > 0
    assert "a.txt" in shown["receipt"]["files_changed"]
    of_a = [each.event for each in only(seen, events.AgentEvent) if each.agent == "a@t"]
    tools = [each.tool for each in only(of_a, events.ToolFinished)]
    assert tools == ["Read", "Bash", "Write", "SendMessage", "Write"]
    history = fleet.histories()
    assert b"KetchJob" in history
    for text in ("Pear", "Plum", "Quince", "fruit", ".txt"):
        assert text.encode() not in history
    assert fleet.branches() == []
    assert git(fleet.remote, "for-each-ref", "refs/ketch/orders") == ""


@pytest.mark.slow
def test_the_person_is_asked_only_for_what_the_worker_allows(agent, model, fleet):
    worker = fleet.worker("--disallowed-tools", "Edit(kept.txt)")
    model.script(spawn(), Until("Tried.", MERGE))
    calls = [write(name) for name in ("yes.txt", "no.txt", "kept.txt")]
    model.play("a", [*calls, call("Bash", command="touch x"), call("Agent", prompt="Hi")], "Tried.")
    asked = []

    def approve(request):
        asked.append((request.agent, request.summary, request.always))
        return request.summary != "no.txt"

    seen = agent.turn(settings=ON_FLEET, permission_mode="default", approve=approve)

    assert asked[:-1] == [("a@team", "yes.txt", None), ("a@team", "no.txt", None)]
    _, declined, denied, beyond, nested = model.of("a")[1].results
    assert "declined" in declined and "Edit(kept.txt)" in denied
    assert "nobody at the lead can give" in beyond and "no tool Agent" in nested
    assert [path.name for path in agent.project.glob("*.txt")] == ["yes.txt"]
    assert seen[-1].outcome == "needs_approval"
    assert not (worker.machine.project / ".ketch").exists()


@pytest.mark.slow
def test_an_approved_command_stays_in_the_sandbox_that_its_worker_needs(
    agent, model, fleet, tmp_path, monkeypatch
):
    if problem := availability.problem():
        pytest.skip(problem)
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))  # which the sandbox leaves writable
    worker = fleet.worker(permissionMode="auto")
    outside = worker.machine.project / "outside.txt"
    script = write("run.sh", f"touch inside.txt; touch {outside}\n")
    model.script(spawn(), Until("Ran.", MERGE))
    model.play("a", [script, call("Bash", command="sh run.sh")], "Ran.")
    asked = []

    def approve(request):
        asked.append(request.tool)
        return True

    agent.turn(settings=ON_FLEET, permission_mode="acceptEdits", approve=approve)

    assert asked == ["Bash"]
    assert (agent.project / "inside.txt").exists(), model.of("a")[-1].results
    assert not outside.exists()


@pytest.mark.slow
def test_a_member_outlasts_the_death_of_its_worker_and_of_its_lead(agent, model, fleet):
    agent.settings(fleet=fleet.settings, agentTimeout=4, **ON_FLEET)
    first, second, doomed = Gate(), Gate(), fleet.worker()
    model.script(spawn(), send("a", "Once."))
    model.play("a", Until("Once.", write("one.txt")), first.holding("Never heard."))
    model.play("a", write("two.txt"), second.holding(write("three.txt")))
    lead = fleet.start(agent, "--permission-mode", "acceptEdits", "go")
    first.wait()
    doomed.signal_all(signal.SIGKILL)
    first.open()
    heir = fleet.worker("--slots", "1")
    wait_until(lambda: "two.txt" in str(model.of("a")[-1].results))
    lead.stop(signal.SIGKILL)
    second.open()
    model.play("a", "All there.")
    model.script(Until("All there.", MERGE))
    # With this checkpoint the job waits for an answer, in the worker's only slot.
    wait_until(lambda: "three.txt" in git(fleet.remote, "log", "--all", "--name-only"))

    assert fleet.start(agent, "--permission-mode", "acceptEdits", "-c", "go on").wait() == 0

    names = {path.name for path in agent.project.glob("*.txt")}
    assert names == {"one.txt", "two.txt", "three.txt"}, heir.output
    last = model.of("a")[-1]
    assert str(heir.machine.home) in last.user_text.rpartition("Working directory")[2]
    assert (last.user_text.count("Pear."), last.user_text.count("Once.")) == (1, 1)


@pytest.mark.slow
def test_a_plan_is_approved_from_afar_and_one_budget_covers_the_team(agent, model, fleet):
    prices = {"anthropic/own": {"inputPrice": 1, "outputPrice": 0}}
    fleet.worker()  # which does not know them

    def approve(request):
        ((_, _, text),) = mail_in(request, "plan_approval_request")
        request_id = text.partition('"request_id": "')[2].partition('"')[0]
        answer = {"type": "plan_approval_response", "request_id": request_id, "approve": True}
        return send("a", answer)

    model.script(spawn(mode="plan"), Until("My plan", approve))
    model.play("a", [write("early.txt"), call("ExitPlanMode", plan="My plan")])
    costly = Reply(calls=[write("a.txt")], input_tokens=2_000_000)
    model.play("a", Until(lambda request: mail_in(request, "plan_approval_response"), costly))
    settings = ON_FLEET | {"model": "anthropic/own", "models": prices, "maxBudget": 1.5}

    seen = agent.turn(settings=settings, permission_mode="acceptEdits")

    assert "plan mode" in model.of("a")[1].results[0]
    assert seen[-1].outcome == "limit"
    assert len(model.of("a")[-1].results) == 2
    assert members(agent)["a"]["receipt"]["files_changed"] == ["a.txt"]


@pytest.mark.slow
def test_edits_by_hand_in_a_members_worktree_are_not_lost(agent, model, fleet):
    def beside_a_person(_request):
        (worktree,) = agent.home.glob("worktrees/*/team-a-*")
        for name in ("both.txt", "mine.txt"):
            (worktree / name).write_text("by hand\n")
        return write("both.txt", "by a\n")

    fleet.worker()
    model.script(spawn(), Until("Written.", MERGE))
    model.play("a", beside_a_person, "Written.")

    seen = agent.turn(settings=ON_FLEET, permission_mode="acceptEdits")

    contents = [(agent.project / name).read_text() for name in ("both.txt", "mine.txt")]
    assert contents == ["by a\n", "by hand\n"]
    notices = only([each.event for each in only(seen, events.AgentEvent)], events.Notice)
    (commit,) = re.findall(r"in the commit (\w+)", " ".join(each.text for each in notices))
    assert git(agent, "show", f"{commit}:both.txt") == "by hand"


@pytest.mark.slow
def test_denied_files_stay_denied_and_their_edits_stay_at_home(agent, model, fleet):
    agent.write("conf/keys.txt", "as committed\n")
    commit_all(agent)
    agent.write("conf/keys.txt", "private edit\n")
    agent.write("conf/staged.txt", "private and staged\n")
    git(agent, "add", "conf/staged.txt")
    agent.write("conf/new.txt", "private and new\n")
    fleet.worker()
    model.script(spawn(), spawn("b", subagent_type="explore"))
    for name in "ab":
        model.play(name, call("Read", file_path="conf/keys.txt"), "Tried.")

    settings = ON_FLEET | {"denyPaths": [f"{agent.project}/conf/*.txt"]}
    agent.turn(settings=settings, permission_mode="acceptEdits")

    refusals = ["Read(./conf/*.txt)" in model.of(name)[1].results[0] for name in "ab"]
    assert (refusals, "private" in git(fleet.remote, "log", "--all", "-p")) == ([True, True], False)


@pytest.mark.slow
def test_the_lead_hears_of_files_that_git_cannot_bring(agent, model, fleet):
    fleet.worker(permissionMode="bypassPermissions")
    model.play("a", call("Bash", command="git init -q app; touch app/main.py"), "Made.")
    agent.turn(spawn(), settings=ON_FLEET)
    assert "app/" in model.last.user_text.partition("Made.")[2]


@pytest.mark.slow
def test_a_job_that_is_cancelled_takes_its_question_back(agent, model, fleet):
    fleet.worker()
    model.script(spawn())
    model.play("a", write("a.txt"))

    async def cancel_instead(_request):
        status = await asyncio.to_thread(agent.run, "fleet", "status", "--json")
        (job,) = json.loads(status.stdout)["jobs"]
        await asyncio.to_thread(agent.run, "fleet", "cancel", job["name"])
        await asyncio.Event().wait()

    agent.turn(settings=ON_FLEET, permission_mode="default", approve=cancel_instead)

    assert "It was cancelled" in mail_in(model.last, "failure")[0][2]


@pytest.mark.slow
def test_an_approved_command_that_ran_on_a_dead_worker_is_not_called_unrun(agent, model, fleet):
    ran, doomed = agent.project.parent / "ran", fleet.worker(permissionMode="bypassPermissions")
    lasting = f"touch {ran}; while test -e {ran}; do sleep 0.1; done"
    model.play("a", call("Bash", command=lasting), "Checked.")

    def kill_once_it_runs(_request):
        wait_until(ran.exists)
        doomed.signal_all(signal.SIGKILL)
        ran.unlink()
        fleet.worker()
        return "Waiting."

    steps, settings = (spawn(), kill_once_it_runs), ON_FLEET | {"agentTimeout": 4}
    agent.turn(*steps, settings=settings, permission_mode="default", approve=lambda _request: True)

    assert "it may have run" in model.of("a")[1].results[0]


@pytest.mark.slow
def test_a_remote_that_goes_away_for_a_while_is_waited_for(agent, model, fleet, monkeypatch):
    monkeypatch.setattr(stand_in, "_QUIET_SECONDS", 0.5)
    here = agent.project.parent / "link.git"
    here.symlink_to(fleet.remote.project)
    git(agent, "remote", "set-url", "shared", str(here))
    fleet.worker()
    model.script(spawn(), Until("Written.", MERGE))

    def cut_off(_request):
        here.unlink()
        return write("a.txt")

    async def mend_when_told():
        async with agent.session(settings=ON_FLEET, permission_mode="acceptEdits") as session:
            async for event in session.prompt("go"):
                if "Waiting for fleet.remote" in str(event) and not here.exists():
                    here.symlink_to(fleet.remote.project)

    model.play("a", cut_off, "Written.")
    asyncio.run(mend_when_told())

    assert (agent.project / "a.txt").exists()


def test_a_fleet_that_is_not_set_up_or_does_not_answer_says_so(agent, model):
    (refusal,) = agent.tools(spawn(), settings=ON_FLEET)
    assert "needs the settings fleet.address and fleet.remote" in refusal.text
    agent.settings(fleet={"address": f"127.0.0.1:{free_port()}", "remote": "."})
    agent.turn(spawn(), settings=ON_FLEET)
    assert "Cannot reach Temporal" in mail_in(model.last, "failure")[0][2]


def test_a_job_gives_up_on_a_lead_that_says_nothing(agent):
    paths = Paths.discover(agent.project, {"KETCH_HOME": str(agent.home)})
    remote = Remote(layers.load(paths, {}, {"fleet": {"remote": "."}}))

    async def wait():
        await Answers(remote, "job").post("an earlier one", None)
        await Answers(remote, "job").wait_for("this one", seconds=0.1)

    with pytest.raises(KetchError, match="heard nothing from the lead"):
        asyncio.run(wait())
