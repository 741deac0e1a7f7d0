import json
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ketch.errors import UsageError
from ketch.features.cron import zones
from ketch.features.cron.schedules import Interval, parse

HOUR, DAY = 3600, 86_400
# They change by an hour, by half an hour, by two, at midnight, and around Ramadan.
ZONES = [
    *("America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Antarctica/Troll"),
    *("America/Havana", "America/Santiago", "Africa/Casablanca", "Pacific/Chatham"),
]


def at(text):
    return datetime.fromisoformat(text).timestamp()


def firings(schedule, zone, start, count):
    moment, found = at(start), []
    for _ in range(count):
        moment = parse(schedule, zone).next_after(moment)
        found.append(datetime.fromtimestamp(moment, ZoneInfo(zone)).strftime("%d %H:%M%z"))
    return found


@cache
def changes(zone):
    """The hours of 2025 in which the zone's offset changes."""
    hours = range(int(at("2025-01-01T00:00Z")), int(at("2026-01-01T00:00Z")), HOUR)
    offsets = [datetime.fromtimestamp(hour, ZoneInfo(zone)).utcoffset() for hour in hours]
    return [hours[n] for n in range(1, len(hours)) if offsets[n] != offsets[n - 1]]


@st.composite
def near_a_change(draw):
    zone = draw(st.sampled_from(ZONES))
    return zone, draw(st.sampled_from(changes(zone))) + draw(st.integers(-4 * HOUR, 3 * HOUR))


def watched(zone, now, hours, minutes):
    """The next firing, as one who looks at the clock every minute would find it."""

    def shown(moment):
        return datetime.fromtimestamp(moment, ZoneInfo(zone)).replace(tzinfo=None)

    moment = now // 60 * 60
    furthest = max(shown(earlier) for earlier in range(moment - 3 * HOUR, moment + 1, 60))
    while True:
        moment += 60
        passed = [shown(moment)] if hours is None else []
        while furthest < shown(moment) and hours is not None:
            furthest += timedelta(minutes=1)
            passed.append(furthest)
        if any(each.minute in minutes and each.hour in (hours or range(24)) for each in passed):
            return moment


@settings(max_examples=80)
@given(
    near_a_change(),
    st.none() | st.sets(st.sampled_from([0, 1, 2, 3, 4, 23]), min_size=1),
    st.sets(st.integers(0, 59), min_size=1, max_size=3),
)
def test_firings_are_those_of_one_who_watches_the_clock(place, hours, minutes):
    zone, now = place
    fields = [",".join(map(str, each)) for each in (minutes, hours or "*")]
    schedule = parse(f"{' '.join(fields)} * * *", zone)
    assert schedule.next_after(now) == watched(zone, now, hours, minutes)


@given(near_a_change(), st.integers(0, 23), st.integers(0, 59))
def test_a_time_of_day_fires_once_a_day(place, hour, minute):
    zone, now = place
    schedule, moments = parse(f"{hour}:{minute:02}", zone), [now - 2 * DAY]
    for _ in range(4):
        moments.append(schedule.next_after(moments[-1]))
    gaps = [later - earlier for earlier, later in pairwise(moments[1:])]
    assert all(22 * HOUR <= gap <= 26 * HOUR for gap in gaps)


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        ("02:30", "2027-03-13T12:00Z", ["14 03:00-0400", "15 02:30-0400"]),
        ("01:30", "2027-11-06T12:00Z", ["07 01:30-0400", "08 01:30-0500"]),
        ("01:30", "2027-11-07T01:10-05:00", ["08 01:30-0500"]),
        ("@hourly", "2027-11-07T00:30-04:00", ["07 01:00-0400", "07 01:00-0500", "07 02:00-0500"]),
        ("@hourly", "2027-03-14T00:30-05:00", ["14 01:00-0500", "14 03:00-0400"]),
        (" @Daily ", "2027-03-13T12:00Z", ["14 00:00-0500", "15 00:00-0400"]),
        ("0 9 * * mon-fri", "2027-01-01T15:00Z", ["04 09:00-0500", "05 09:00-0500"]),
        ("0 0 13 * 5", "2027-01-07T00:00Z", ["08 00:00-0500", "13 00:00-0500"]),
        ("@every 24h", "2027-03-13T12:00-05:00", ["14 13:00-0400"]),
        ("@every 1h 30m", "2027-01-01T12:00-05:00", ["01 13:30-0500"]),
    ],
)
def test_firings_in_new_york(schedule, start, expected):
    assert firings(schedule, "America/New_York", start, len(expected)) == expected


@given(st.integers(60, DAY), st.integers(0, 400 * DAY))
def test_an_interval_keeps_its_beat(seconds, late):
    following = Interval(seconds).next_after(1000 + late, last_due=1000)
    assert 0 < following - (1000 + late) <= seconds
    assert (following - 1000) % seconds == 0


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("", "none of the known forms"),
        ("@reboot", "none of the known forms"),
        ("24:00", "from 00:00 to 23:59"),
        ("@every", "such as 30m"),
        ("@every -5m", "such as 30m"),
        ("@every 59s", "from 1m to 366d"),
        ("@every 9999d", "from 1m to 366d"),
        ("* * * * * *", "five fields, and this has 6"),
        ("61 * * * *", "its minute is not valid"),
        ("0 0 31 2 *", "its day-of-month is not valid"),
        ("0 0 */31 * 1#3", "never comes"),
        ("1," * 200, "over 200 characters"),
    ],
)
def test_a_bad_schedule_names_its_fault(schedule, cause):
    with pytest.raises(UsageError, match=cause):
        parse(schedule, "UTC").next_after(at("2027-01-01T00:00Z"))


FIELDS = st.just("*") | st.text("0123*/,-L#W²", min_size=1, max_size=4)


@given(st.text(max_size=12) | st.lists(FIELDS, min_size=5, max_size=5).map(" ".join))
def test_any_text_fires_later_or_is_refused(text):
    now = at("2027-01-01T00:00Z")
    try:
        following = parse(text, "UTC").next_after(now)
    except UsageError as error:
        assert "is no schedule" in str(error) or "never comes" in str(error)
    else:
        assert following > now


def test_the_local_zone_is_named_by_tz_or_by_a_link(monkeypatch, tmp_path):
    real = tmp_path / "zoneinfo.default/Asia/Tokyo"
    real.parent.mkdir(parents=True)
    real.touch()
    (tmp_path / "localtime").symlink_to(real)
    names = {
        ":Europe/Oslo": "Europe/Oslo",
        str(tmp_path / "localtime"): "Asia/Tokyo",
        "": "UTC",
        "CET-1CEST,M3.5.0,M10.5.0/3": "",
    }
    for value, name in names.items():
        monkeypatch.setenv("TZ", value)
        assert zones.local_name() == name


def test_a_zone_without_a_name_is_the_process_s_own(agent, monkeypatch):
    monkeypatch.setenv("TZ", "XXX-5:45")
    due = json.loads(agent.run("cron", "add", "09:00", "x", "--json").stdout)["due"]
    assert datetime.fromtimestamp(due, UTC).strftime("%H:%M") == "03:15"
