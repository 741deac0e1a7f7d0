"""What a schedule's text means, and when it next fires. Moments are seconds since 1970."""

import re
from datetime import datetime, timedelta

import msgspec
from cronsim import CronSim, CronSimError

from ketch.errors import UsageError
from ketch.features.cron import zones
from ketch.features.cron.zones import Zone
from ketch.text import one_line, visible

FORMS = '"@every 30m", @hourly, @daily, HH:MM, or five cron fields such as "0 9 * * 1-5"'
MAX_LENGTH = 200
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_SHORTEST, _LONGEST = _UNITS["m"], 366 * _UNITS["d"]
_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
# A clock that goes back further than this was wrong, and what it had reached counts for nothing.
_CORRECTION_SECONDS = 3 * 3600


class Interval(msgspec.Struct, frozen=True):
    seconds: int

    def next_after(self, now: float, last_due: float | None = None) -> float:
        """It keeps its beat, however late a firing was taken up."""
        start = now if last_due is None else last_due
        return start + ((now - start) // self.seconds + 1) * self.seconds

    def starts_afresh(self, seconds_set_back: float) -> bool:
        return seconds_set_back > 0


class Calendar(msgspec.Struct, frozen=True):
    # Five fields.
    expression: str
    zone: Zone = None

    def next_after(self, now: float, last_due: float | None = None) -> float:
        # If the clock is about to go back, times that it has passed will come again.
        tomorrow = zones.wall_time(now + _UNITS["d"], self.zone)
        start = min(zones.wall_time(now, self.zone), tomorrow - timedelta(days=1))
        # cronsim gets no zone, as it would take a repeated time's first moment for a later one.
        walls = CronSim(self.expression, start)
        is_hourly = len(walls.hours) == 24
        found: list[float] = []
        for wall in walls:
            first = zones.first_reached(wall, self.zone)
            if found and first >= min(found):
                break
            moments = zones.moments_of(wall, self.zone) if is_hourly else [first]
            found += [moment for moment in moments if moment > now]
        if not found:
            raise UsageError(f'"{self.expression}" names a date that never comes.')
        return min(found)

    def starts_afresh(self, seconds_set_back: float) -> bool:
        return seconds_set_back > _CORRECTION_SECONDS


Schedule = Interval | Calendar


def parse(text: str, zone_name: str = "") -> Schedule:
    try:
        meaning = _meaning(text)
    except ValueError as error:
        shown = visible(one_line(text, 60))
        raise UsageError(f'"{shown}" is no schedule: {error}. Use {FORMS}.') from error
    if isinstance(meaning, int):
        return Interval(meaning)
    return Calendar(meaning, zones.named(zone_name))


def _meaning(text: str) -> int | str:
    """Seconds, or a cron expression."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it has over {MAX_LENGTH} characters")
    words = text.lower().split()
    plain = " ".join(words)
    if words[:1] == ["@every"]:
        return _seconds("".join(words[1:]))
    if plain in _NAMED:
        return _NAMED[plain]
    if clock := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})", plain):
        hour, minute = int(clock[1]), int(clock[2])
        if hour > 23 or minute > 59:
            raise ValueError("a time of day is from 00:00 to 23:59")
        return f"{minute} {hour} * * *"
    if len(words) < 2 or plain.startswith("@"):
        raise ValueError("it has none of the known forms")
    if len(words) != 5:
        raise ValueError(f"a cron expression has five fields, and this has {len(words)}")
    try:
        CronSim(plain, datetime(2000, 1, 1))
    except CronSimError as error:
        raise ValueError(f"its {str(error).removeprefix('Bad ')} is not valid") from error
    return plain.upper()


def _seconds(duration: str) -> int:
    if not re.fullmatch(r"([0-9]+[smhd])+", duration):
        raise ValueError("@every takes a time such as 30m, 2h, 1h30m or 7d")
    parts = re.findall(r"([0-9]+)(.)", duration)
    seconds = sum(int(count) * _UNITS[unit] for count, unit in parts)
    if not _SHORTEST <= seconds <= _LONGEST:
        raise ValueError("an interval is from 1m to 366d")
    return seconds
