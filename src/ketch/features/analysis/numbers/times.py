"""Counts over time. Times are taken as written, whatever their zone, and epochs as UTC."""

import re
import time
from collections import Counter

from ketch.features.analysis.numbers.results import Count, Timeline

MAX_PERIODS = 48
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_MONTH = "|".join(_MONTHS)
_CLOCK = r"(?:[T :\xa0] ?(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d)? ?(?P<half>[AP]M\b)?)?"
_FORMS = [
    re.compile(form + _CLOCK, re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)",
        rf"(?P<day>\d\d?)[ /-](?P<month>{_MONTH})[ /-](?P<year>\d{{4}})",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})(?!\d)",
        rf"(?P<month>{_MONTH}) +(?P<day>\d\d?)(?:, (?P<year>\d{{4}})|(?= \d\d:))",
    )
]
UNORDERED = re.compile(r"\d\d?[/-]\d\d?[/-](\d{4}|\d\d)\b")
_ORDERS = [
    re.compile(rf"(?P<{one}>\d\d?)[/-](?P<{two}>\d\d?)[/-](?P<year>\d{{4}}){_CLOCK}", re.ASCII)
    for one, two in (("day", "month"), ("month", "day"))
]
# By the length of a stamp's start.
_UNITS = {16: "minute", 13: "hour", 10: "day", 7: "month", 4: "year"}
_EPOCH = re.compile(r"([12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?")


def stamp_of(text: str, is_anywhere: bool = False) -> str | None:
    """As 2024-03-01 12:30, or only the day. A syslog line has no year."""
    earliest = None
    for form in _FORMS:
        found = form.search(text) if is_anywhere else form.match(text)
        if found and found.start() <= 1:  # after a bracket at most
            return _stamp(found)
        if found and (earliest is None or found.start() < earliest.start()):
            earliest = found
    return _stamp(earliest) if earliest else None


def stamp_of_epoch(text: str) -> str | None:
    """In seconds, or in thousandths, millionths or billionths of one."""
    found = _EPOCH.fullmatch(text)
    return time.strftime("%Y-%m-%d %H:%M", time.gmtime(int(found[1]))) if found else None


def _stamp(found: re.Match[str]) -> str | None:
    named, day = found["month"], int(found["day"])
    month = int(named) if named.isdigit() else _MONTHS.index(named) + 1
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    date = f"{found['year'] or '????'}-{month:02}-{day:02}"
    if found["hour"] is None:
        return date
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "PM" else 0)
    return f"{date} {hour:02}:{found['minute']}"


class Periods:
    """It goes over to a longer unit whenever there are too many periods, so counts stay exact."""

    def __init__(self) -> None:
        self.total = 0
        self._length = max(_UNITS)
        self._counts: Counter[str] = Counter()

    def add(self, stamp: str, count: int = 1) -> None:
        self.total += count
        self._counts[stamp[: self._length]] += count
        while self._length > min(_UNITS) and (
            len(self._counts) > MAX_PERIODS or len(stamp) < self._length
        ):
            self._length = max(length for length in _UNITS if length < self._length)
            finer, self._counts = self._counts, Counter()
            for period, each in finer.items():
                self._counts[period[: self._length]] += each

    def timeline(self) -> Timeline | None:
        counts = [Count(*each) for each in sorted(self._counts.items())]
        return Timeline(_UNITS[self._length], counts) if counts else None


class EitherOrder:
    """Dates such as 01/02/2024, counted in both ways until the column has ruled one out."""

    def __init__(self) -> None:
        self.total = 0
        self._readings = [(form, Periods()) for form in _ORDERS]

    def add(self, text: str, count: int) -> None:
        self.total += count
        for form, periods in self._readings:
            found = form.match(text)
            if found and (stamp := _stamp(found)):
                periods.add(stamp, count)

    def settled(self) -> Periods | None:
        fitting = [periods for _, periods in self._readings if periods.total == self.total]
        return fitting[0] if len(fitting) == 1 else None
