"""The numbers of several columns, and between them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.numbers.columns import Column
from ketch.features.analysis.numbers.moments import Pair
from ketch.features.analysis.numbers.results import Correlation, Statistics
from ketch.features.data.showing import NAME_WIDTH, Display

MAX_COLUMNS = 200
MAX_CORRELATED = 12
# Distinct values that are held: by one column, and by all together.
MAX_DISTINCT = 50_000
_MAX_DISTINCT_IN_ALL = 400_000


class Profile:
    def __init__(self) -> None:
        self.records = 0
        self.columns: list[Column] = []
        self._correlated: list[Column] = []
        # Those that came too late for a place among the correlated.
        self._uncorrelated: set[Column] = set()
        self._pairs: defaultdict[tuple[Column, Column], Pair] = defaultdict(Pair)

    def add(
        self, cells: Mapping[Column, Sequence[str | None]], lines: Sequence[int], file: str
    ) -> None:
        self.records += len(lines)
        most_distinct = min(MAX_DISTINCT, _MAX_DISTINCT_IN_ALL // max(len(self.columns), 1))
        numbers = {}
        for column, values in cells.items():
            if found := column.add(values, lines, file, most_distinct):
                numbers[column] = found
                self._enrol(column)
        present = [column for column in self._correlated if column in numbers]
        for first, second in combinations(present, 2):
            self._pairs[first, second].add(numbers[first], numbers[second])

    def _enrol(self, column: Column) -> None:
        """At its first number or never, so that a correlation leaves out no row."""
        if column in self._correlated or column in self._uncorrelated:
            return
        if len(self._correlated) < MAX_CORRELATED and column.is_numeric:
            self._correlated.append(column)
        else:
            self._uncorrelated.add(column)

    def statistics(self, kind: Kind, files: list[str], display: Display) -> Statistics:
        correlations = []
        for (first, second), pair in self._pairs.items():
            pearson = pair.pearson()
            if pearson is not None and first.is_numeric and second.is_numeric:
                names = [display.text(column.name, NAME_WIDTH) for column in (first, second)]
                correlations.append(Correlation(names[0], names[1], pearson, pair.count))
        correlations.sort(key=lambda each: -abs(each.pearson))
        columns = [column.summary(self.records, display) for column in self.columns]
        found = Statistics(kind, files, self.records, columns, correlations)
        if any(column.is_numeric for column in self._uncorrelated):
            found.notes.append(
                f"Only the first {len(self._correlated)} numeric columns are paired."
            )
        return found
