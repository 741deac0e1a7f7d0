"""The numbers of one column or field."""

import heapq
from collections import Counter
from collections.abc import Sequence

from ketch.features.analysis.numbers import times
from ketch.features.analysis.numbers.moments import Distribution
from ketch.features.analysis.numbers.notation import Notation
from ketch.features.analysis.numbers.results import ColumnSummary, Count
from ketch.features.data.showing import NAME_WIDTH, Display

LONGEST_COMPARED = 200
_VALUE_WIDTH = 60
_VALUES_SHOWN = 10
# The share of a column's values that makes it one of numbers, or of times.
_MOSTLY = 0.5


class Column:
    def __init__(self, name: str, prefers_comma: bool = False, takes_epochs: bool = False) -> None:
        self.name = name
        self.present = 0
        self._takes_epochs = takes_epochs
        self._counts: Counter[str] = Counter()
        self._most_distinct = 0
        # The most by which a count is too low.
        self._shortfall = 0
        self._long = 0
        self._unordered = times.EitherOrder()
        self._notation = Notation(prefers_comma)
        self._distribution = Distribution()
        self._periods = times.Periods()

    @property
    def is_numeric(self) -> bool:
        is_mostly = self._distribution.spread.count > self.present * _MOSTLY
        return is_mostly and not self._notation.has_codes and len(self._notation.units) < 2

    @property
    def is_timed(self) -> bool:
        return self._periods.total > self.present * _MOSTLY

    def add(
        self, cells: Sequence[str | None], lines: Sequence[int], file: str, most_distinct: int
    ) -> list[float | None] | None:
        """A missing value is None. Returns the cells as numbers, if any is one."""
        counts = Counter(cell for cell in cells if cell is not None)
        self.present += counts.total()
        for value in [value for value in counts if len(value) > LONGEST_COMPARED]:
            self._long += counts.pop(value)
        self._notation.settle(counts)
        numbers: dict[str | None, float] = {}
        for value, count in counts.items():
            if self._takes_epochs and (stamp := times.stamp_of_epoch(value)):
                self._periods.add(stamp, count)
            elif (number := self._notation.number(value)) is not None:
                numbers[value] = number
            elif stamp := times.stamp_of(value):
                self._periods.add(stamp, count)
            elif times.UNORDERED.match(value):
                self._unordered.add(value, count)
        self._count(counts, most_distinct)
        if not numbers:
            return None
        values = list(map(numbers.get, cells))
        self._distribution.add(values, lines, file)
        return values

    def _count(self, counts: Counter[str], most_distinct: int) -> None:
        """Past the limit, the rarer half is forgotten."""
        self._counts.update(counts)
        self._most_distinct = max(self._most_distinct, len(self._counts))
        if len(self._counts) > most_distinct:
            cutoff = sorted(self._counts.values(), reverse=True)[most_distinct // 2]
            self._counts = Counter({key: n for key, n in self._counts.items() if n > cutoff})
            self._shortfall += cutoff

    def _unordered_periods(self) -> times.Periods | None:
        is_mostly = self._unordered.total > self.present * _MOSTLY
        return self._unordered.settled() if is_mostly else None

    def summary(self, records: int, display: Display) -> ColumnSummary:
        ranked = heapq.nsmallest(_VALUES_SHOWN, self._counts.items(), lambda it: (-it[1], it[0]))
        commonest = [Count(display.text(key, _VALUE_WIDTH, self.name), n) for key, n in ranked]
        name = display.text(self.name, NAME_WIDTH)
        is_exact = not (self._shortfall or self._long)
        found = ColumnSummary(
            name, records - self.present, self._most_distinct, commonest, is_exact
        )
        if self._shortfall and commonest:
            found.notes.append(f"too many values to hold: counts may be {self._shortfall} too low")
        if self._long:
            found.notes.append(f"{self._long} over {LONGEST_COMPARED} characters, not compared")
        if self.is_numeric:
            found.numbers = self._distribution.summary()
            found.notes += [f"in {unit}" for unit in self._notation.units]
            if others := self.present - found.numbers.count:
                found.notes.append(f"{others} not read as numbers")
            if doubt := self._notation.doubt():
                found.notes.append(doubt)
        elif periods := self._periods if self.is_timed else self._unordered_periods():
            found.timeline = periods.timeline()
            if others := self.present - periods.total:
                found.notes.append(f"{others} not read as times")
        elif self._unordered.total > self.present * _MOSTLY:
            found.notes.append("not counted over time, as day and month could be in either order")
        elif len(units := self._notation.units) > 1:
            found.notes.append(f"not summed, as it mixes {', '.join(sorted(units))}")
        return found
