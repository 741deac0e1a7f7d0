"""Means, deviations, outliers and correlations. Batches are merged as Chan et al. do it."""

import heapq
import math
from collections.abc import Sequence
from operator import mul

from ketch.features.analysis.numbers.results import Numbers, Outlier

OUTLIER_DEVIATIONS = 3
# At each end. More outliers than this cannot be counted in one pass.
EXTREMES_KEPT = 1000
_OUTLIERS_SHOWN = 3
# A value, its line and its file.
Extreme = tuple[float, int, str]


class Spread:
    def __init__(self) -> None:
        self.count = 0
        self.total = 0.0
        self.mean = 0.0
        self.squares = 0.0

    def add(self, values: Sequence[float]) -> tuple[list[float], float]:
        """Returns their distances from their own mean, and that mean's from the earlier one."""
        total = math.fsum(values)
        mean = total / len(values)
        centred = [value - mean for value in values]
        shift, count = mean - self.mean, self.count + len(values)
        self.squares += sum(map(mul, centred, centred))
        self.squares += shift * shift * self.count * len(values) / count
        self.mean += shift * (len(values) / count)
        self.total += total
        self.count = count
        return centred, shift

    @property
    def varies(self) -> bool:
        """By more than rounding does."""
        return self.squares > self.count * (self.mean * 1e-15) ** 2


class Distribution:
    def __init__(self) -> None:
        self.spread = Spread()
        self._lowest: list[Extreme] = []
        self._highest: list[Extreme] = []

    def add(self, values: Sequence[float | None], lines: Sequence[int], file: str) -> None:
        pairs = zip(values, lines, strict=True)
        found = [(value, line, file) for value, line in pairs if value is not None]
        if not found:
            return
        self.spread.add([each[0] for each in found])
        is_full = len(self._lowest) == EXTREMES_KEPT
        low = self._lowest[-1][0] if is_full else math.inf
        high = self._highest[-1][0] if is_full else -math.inf
        if lower := [each for each in found if each[0] < low]:
            self._lowest = sorted(self._lowest + lower)[:EXTREMES_KEPT]
        if higher := [each for each in found if each[0] > high]:
            self._highest = sorted(self._highest + higher, reverse=True)[:EXTREMES_KEPT]

    def summary(self) -> Numbers:
        spread = self.spread
        deviation = math.sqrt(spread.squares / (spread.count - 1)) if spread.count > 1 else None
        reach = OUTLIER_DEVIATIONS * deviation if deviation and spread.varies else math.inf
        low = [each for each in self._lowest if each[0] < spread.mean - reach]
        high = [each for each in self._highest if each[0] > spread.mean + reach]
        farthest = heapq.nlargest(
            _OUTLIERS_SHOWN, low + high, key=lambda each: abs(each[0] - spread.mean)
        )
        return Numbers(
            count=spread.count,
            least=self._lowest[0][0],
            most=self._highest[0][0],
            total=spread.total,
            mean=spread.mean,
            deviation=deviation,
            outliers=len(low) + len(high),
            is_outliers_exact=max(len(low), len(high)) < EXTREMES_KEPT,
            farthest=[Outlier(value, f"{file}:{line}") for value, line, file in farthest],
        )


class Pair:
    """Two columns, in the rows where both have a number."""

    def __init__(self) -> None:
        self._first, self._second = Spread(), Spread()
        self._products = 0.0

    @property
    def count(self) -> int:
        return self._first.count

    def add(self, first: Sequence[float | None], second: Sequence[float | None]) -> None:
        rows = zip(first, second, strict=True)
        both = [(x, y) for x, y in rows if x is not None and y is not None]
        if not both:
            return
        weight = self.count * len(both) / (self.count + len(both))
        xs, x_shift = self._first.add([x for x, _ in both])
        ys, y_shift = self._second.add([y for _, y in both])
        self._products += sum(map(mul, xs, ys)) + x_shift * y_shift * weight

    def pearson(self) -> float | None:
        if self.count < 3 or not (self._first.varies and self._second.varies):
            return None
        return self._products / math.sqrt(self._first.squares) / math.sqrt(self._second.squares)
