import asyncio
import math
import os
from datetime import datetime

import pytest
from msgspec.structs import replace
from support.cron import Clock, job_in, timetable_of

from ketch.errors import UsageError
from ketch.features.cron import firing, locks
from ketch.features.cron.timetable import MAX_JOBS

HOUR, DAY = 3600, 86_400
NOON = datetime.fromisoformat("2027-01-04T12:00Z").timestamp()


@pytest.fixture
def play(agent, monkeypatch):
    """Runs a test's steps with a timetable that has these schedules, added at noon."""
    monkeypatch.setenv("TZ", "UTC")

    async def run(steps, schedules):
        async with timetable_of(agent, Clock(NOON)) as timetable:
            for schedule in schedules:
                await timetable.add(job_in(agent.project, NOON, schedule))
            await steps(timetable)

    return lambda steps, *schedules: asyncio.run(run(steps, schedules))


async def claim_at(timetable, now):
    timetable.clock.now = now
    has_work = (await timetable.outlook()).has_work
    claim = await timetable.claim_next(math.inf)
    assert has_work or not claim
    return claim


async def finish(timetable, claim):
    with claim.lock:
        await timetable.end(replace(claim.run, outcome="done"))


async def fires_at(timetable, now):
    if claim := await claim_at(timetable, now):
        await finish(timetable, claim)
    return claim is not None


@pytest.mark.parametrize("schedule", ["@every 1h", "@hourly"])
def test_missed_firings_collapse_to_one(play, schedule):
    async def steps(timetable):
        late = NOON + 30 * DAY + 600
        moments = [NOON + HOUR - 1, late, late, late + 2999, late + 3000]
        assert [await fires_at(timetable, each) for each in moments] == [0, 1, 0, 0, 1]

    play(steps, schedule)


def test_a_job_waits_for_its_own_run_however_long_that_takes(play):
    async def steps(timetable):
        first = await claim_at(timetable, NOON + HOUR)
        assert not await fires_at(timetable, NOON + DAY)
        await finish(timetable, first)
        assert [await fires_at(timetable, NOON + DAY) for _ in range(2)] == [True, False]

    play(steps, "@hourly")


def test_a_dead_run_is_closed_with_its_last_words_and_not_repeated(play):
    async def steps(timetable):
        claim = await claim_at(timetable, NOON + HOUR)
        with claim.lock:
            claim.lock.write(b"Traceback\nMemoryError\n")
        assert not await fires_at(timetable, NOON + HOUR)
        (run,) = await timetable.history("", 9)
        assert (run.outcome, run.error) == (
            "died",
            "Its process ended without a result. MemoryError",
        )
        assert not locks.path_of(timetable.paths, run.session_id).exists()
        assert await fires_at(timetable, NOON + 2 * HOUR)

    play(steps, "@hourly")


def test_a_clock_set_back_a_little_repeats_nothing(play):
    async def steps(timetable):
        moments = [NOON + HOUR, NOON, NOON + HOUR, NOON + HOUR + DAY]
        assert [await fires_at(timetable, each) for each in moments] == [1, 0, 0, 1]

    play(steps, "13:00")


@pytest.mark.parametrize("schedule", ["13:00", "@every 1h"])
def test_a_clock_that_was_a_year_ahead_does_not_stop_a_job_for_a_year(play, schedule):
    async def steps(timetable):
        moments = [NOON + 365 * DAY, NOON, NOON + HOUR]
        assert [await fires_at(timetable, each) for each in moments] == [1, 0, 1]

    play(steps, schedule)


def test_only_so_many_run_at_once(play):
    async def steps(timetable):
        claims = [await claim_at(timetable, NOON + HOUR) for _ in range(firing.MAX_RUNNING)]
        assert not await fires_at(timetable, NOON + HOUR)
        for claim in claims:
            await finish(timetable, claim)
        assert await fires_at(timetable, NOON + HOUR)
        assert len({run.job_id for run in await timetable.history("", 99)}) == len(claims) + 1

    play(steps, *["@hourly"] * (firing.MAX_RUNNING + 1))


def test_the_number_of_jobs_is_limited_and_an_id_must_name_one(play, agent):
    async def steps(timetable):
        job = job_in(agent.project, NOON)
        for number in range(MAX_JOBS):
            await timetable.add(replace(job, id=f"a{number:03}"))
        with pytest.raises(UsageError, match="the limit"):
            await timetable.add(job)
        for prefix, cause in (("a00", "Several"), ("b", "No job"), ("", "No job")):
            with pytest.raises(UsageError, match=cause):
                await timetable.find(prefix)

    play(steps)


def test_the_bell_of_a_killed_process_is_cleared_away(play, agent):
    async def steps(timetable):
        async with timetable.bell():
            (live,) = (agent.home / "cron/bells").iterdir()
            os.mkfifo(live.with_name("cron-dead"))
            for path in live.parent.iterdir():
                os.utime(path, (0, 0))
            await timetable.add(job_in(agent.project, NOON))
            assert list(live.parent.iterdir()) == [live]

    play(steps)
