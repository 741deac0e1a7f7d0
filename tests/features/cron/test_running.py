"""Real processes: the command, the daemon, open sessions, and the runs that they start."""

import asyncio
import json
import os
import signal
import threading
import time
from contextlib import ExitStack

import pytest
from msgspec.structs import replace
from support import cron
from support.model import WAIT_SECONDS, Reply, call

from ketch.events import Notice
from ketch.features.cron import feature


class Held:
    """A step that answers only when it is let go."""

    def __init__(self):
        self.asked, self.let_go = threading.Event(), threading.Event()

    def __call__(self, _request):
        self.asked.set()
        self.let_go.wait(WAIT_SECONDS)
        return "Late answer."


@pytest.fixture
def held():
    step = Held()
    yield step
    step.let_go.set()


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(feature, "SETTLING_SECONDS", 0)


def make_due(agent, job):
    cron.ask(agent, lambda timetable: timetable.add(replace(job, due=time.time() - 1)))


async def first_notice(session):
    async with asyncio.timeout(60):
        async for event in session.events():
            if isinstance(event, Notice):
                return event
    raise AssertionError("The session closed without a notice.")


def test_a_job_from_adding_to_removal(agent, model):
    flags = ["--budget", "2", "--allowed-tools", "Write", "--model", "haiku"]
    added = agent.run("cron", "add", "@every 30m", "-", *flags, stdin="Tidy\nup.")
    (job,) = cron.jobs_of(agent)
    assert f"Added job {job.id}: @every 30m, in {agent.project}, mode default" in added.stdout
    assert agent.run("cron", "run").stderr == "Nothing is due.\n"
    mine = agent.turn("Hello.")[-1].session_id

    make_due(agent, job)
    model.script(call("Write", file_path="a.txt", content="x"), "Tidied.")
    done = agent.run("cron", "run", cwd=agent.home)
    assert (done.returncode, (agent.project / "a.txt").read_text()) == (0, "x")
    assert "haiku" in model.last.model and "Tidy\nup." in model.last.user_text
    (listed,) = json.loads(agent.run("cron", "list", "--json").stdout)
    run = listed["last_run"]
    assert (run["outcome"], run["result"], listed["budget"]) == ("done", "Tidied.", 2)
    assert agent.turn("Again.", resume=True)[-1].session_id == mine

    assert agent.run("cron", "remove", job.id[:4]).returncode == 0
    assert cron.jobs_of(agent) == []
    assert f"session {run['session_id'][:8]}\n  Tidied." in agent.run("cron", "logs", job.id).stdout
    assert "Tidied." in agent.run("session", "show", run["session_id"][:8]).stdout


def test_a_bad_schedule_stores_nothing(agent):
    done = agent.run("cron", "add", "at nine", "x")
    assert done.returncode == 2
    assert '"at nine" is no schedule' in done.stderr and "@every 30m" in done.stderr
    assert not (agent.home / "ketch.db").exists()


def test_each_firing_runs_once_among_many_processes(agent, model):
    jobs = [cron.add_overdue(agent, prompt=f"job {number}") for number in range(3)]
    model.script(*["Done."] * len(jobs))
    with ExitStack() as stack:
        racers = [stack.enter_context(agent.start("cron", "run", "--json")) for _ in range(6)]
        printed = "".join(racer.communicate(timeout=80)[0] for racer in racers)
    assert [racer.returncode for racer in racers] == [0] * len(racers)
    ran = sorted(json.loads(line)["job_id"] for line in printed.splitlines())
    assert ran == sorted(job.id for job in jobs)
    assert len(model.requests) == len(cron.runs_of(agent)) == len(jobs)


def test_a_job_never_overlaps_itself_and_outlives_a_killed_run(agent, model, held):
    job = cron.add_overdue(agent)
    model.script(held, "Second.")
    with agent.start("cron", "run") as first:
        assert held.asked.wait(WAIT_SECONDS)
        make_due(agent, job)
        assert "1 job must wait" in agent.run("cron", "run").stderr
        (run,) = cron.runs_of(agent)
        os.kill(run.pid, signal.SIGKILL)
        assert "died" in first.communicate(timeout=60)[0]
    assert first.returncode == 1
    assert agent.run("cron", "run").returncode == 0
    assert [each.outcome for each in cron.runs_of(agent)] == ["died", "done"]


def test_the_daemon_notices_a_new_job_and_removal_stops_its_run(agent, model, held):
    model.script(held)
    with agent.start("cron", "daemon", "--json") as daemon:
        try:
            assert "Watching 0 jobs" in daemon.stderr.readline()
            job = cron.add_overdue(agent)
            assert json.loads(daemon.stdout.readline())["outcome"] == "running"
            assert held.asked.wait(WAIT_SECONDS)
            cron.ask(agent, lambda timetable: timetable.remove(job))
            assert json.loads(daemon.stdout.readline())["outcome"] == "interrupted"
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def test_a_session_runs_a_job_with_none_of_its_own_rights(agent, model, monkeypatch, tmp_path):
    other = tmp_path / "other"
    agent.write(other / ".ketch/settings.json", {"permissions": {"allow": ["Write"]}})
    job = cron.job_in(other, time.time() - 4000)
    monkeypatch.setenv("KETCH_PERMISSION_MODE", "bypassPermissions")
    monkeypatch.setenv("KETCH_PERMISSIONS", '{"allow": ["Write"]}')
    monkeypatch.setenv("KETCH_MAX_BUDGET", "0.000001")
    model.script(call("Write", file_path="a.txt", content="x"), "I may not.")

    async def host():
        async with agent.session(interactive=True, trust=True) as session:
            async with cron.timetable_of(agent) as timetable:
                await timetable.add(job)
            return await first_notice(session), await session.status()

    notice, status = asyncio.run(host())
    assert notice.level == "warning" and f"job {job.id} ended (needs_approval)" in notice.text
    assert str(other) in model.last.system + model.last.user_text
    assert not (other / "a.txt").exists() and not status.cost_usd


def test_a_run_outlives_its_session_and_the_next_is_told(agent, model, held):
    cron.add_overdue(agent)
    model.script(held)

    async def come_and_go():
        async with agent.session(interactive=True):
            assert await asyncio.to_thread(held.asked.wait, WAIT_SECONDS)
        held.let_go.set()
        async with cron.timetable_of(agent) as timetable:
            await cron.until_all_have_ended(timetable)
            async with agent.session(interactive=True) as session:
                notice = await first_notice(session)
            assert await timetable.news(agent.project, time.time()) == []
        return notice

    notice = asyncio.run(come_and_go())
    assert notice.level == "info" and "Late answer." in notice.text


def test_a_budget_and_a_lost_folder_each_end_only_their_own_run(agent, model, tmp_path):
    (tmp_path / "gone").mkdir()
    lost, poor = cron.add_overdue(agent, tmp_path / "gone"), cron.add_overdue(agent, budget=0.01)
    (tmp_path / "gone").rmdir()
    model.script(Reply(calls=[call("Glob", pattern="*")], input_tokens=50_000))
    assert agent.run("cron", "run").returncode == 1
    runs = {run.job_id: run for run in cron.runs_of(agent)}
    assert "gone is not a folder" in runs[lost.id].error
    assert runs[poor.id].outcome == "limit" and runs[poor.id].error.endswith("$0.01 budget.")
    assert not any((agent.home / "cron/runs").iterdir())


@pytest.mark.parametrize("options", [{}, {"interactive": True, "bare": True}])
def test_a_one_shot_or_a_bare_session_starts_no_job(agent, options):
    cron.add_overdue(agent)
    assert agent.turn("Hello.", **options)[-1].outcome == "done"
    assert cron.runs_of(agent) == []


def test_a_job_whose_model_has_no_key_is_added_with_a_warning(agent):
    added = agent.run("cron", "add", "@daily", "Tidy.", "--model", "gemini/gemini-2.5-pro")
    assert "needs a key" in added.stderr and len(cron.jobs_of(agent)) == 1
