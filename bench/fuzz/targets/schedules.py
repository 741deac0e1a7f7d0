"""Schedules: only UsageError, and the next firing is later than now, and is the first one."""

import random
from datetime import UTC, datetime

from cronsim import CronSim

from ketch.errors import UsageError
from ketch.features.cron import schedules
from targets import text_of

SEEDS = ["@every 1h30m", "@daily", "02:30", "*/20 1-3 * * *", "0 9 1,L jan-jun mon#2", "5 * * * 5L"]
WORDS = [
    *("*", "/", "-", ",", "#", " ", "L", "W", "LW", "?", "sun", "feb", "@every ", "d", "s", ":"),
    *("0", "1", "2", "7", "23", "24", "29", "30", "31", "59", "60", "²", "٣", "ß", "9" * 30),
]
# Each zone, with a moment at which its clocks change.
CHANGES = [
    ("UTC", "2028-02-29T00:00Z"),
    ("America/New_York", "2027-03-14T07:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("Antarctica/Troll", "2027-10-31T01:00Z"),
    ("America/Havana", "2027-03-14T05:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]


def place_of(data: bytes) -> tuple[str, float]:
    chance = random.Random(data)
    zone, change = chance.choice(CHANGES)
    return zone, datetime.fromisoformat(change).timestamp() + chance.randint(-360, 360) * 30


def parse(data: bytes) -> float | None:
    zone, now = place_of(data)
    try:
        return schedules.parse(text_of(data), zone).next_after(now)
    except UsageError:
        return None


def check(data: bytes) -> None:
    if (due := parse(data)) is None:
        return
    zone, now = place_of(data)
    schedule = schedules.parse(text_of(data), zone)
    assert now < due < schedule.next_after(due, due), "it does not move on"
    for later in ((now + due) / 2, due - 1):
        assert schedule.next_after(later, now) == due, f"in {zone}, it depends on when it is asked"
    if zone == "UTC" and isinstance(schedule, schedules.Calendar):
        theirs = next(CronSim(schedule.expression, datetime.fromtimestamp(now, UTC)))
        assert due == theirs.timestamp(), f"cronsim alone gives {theirs}"
