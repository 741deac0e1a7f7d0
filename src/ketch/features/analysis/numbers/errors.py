"""Group a log's errors by what is left of them without their numbers and ids."""

import re

from ketch.engine.secrets import PLACEHOLDER
from ketch.features.analysis.numbers.results import Cluster, Statistics
from ketch.features.analysis.numbers.times import Periods
from ketch.features.data.showing import Display
from ketch.text import one_line

LEVELS = ("error", "err", "fatal", "critical", "crit", "panic", "severe", "alert", "emerg")
# What loggers put into an error field when all is well.
NO_ERROR = ("", "-", "0", "false", "n/a", "nil", "<nil>", "none", "null", "ok", "success")
MAX_CLUSTERS = 5000
_CLUSTERS_SHOWN = 15
_JUDGED_CHARACTERS = 400
_PATTERN_WIDTH = 160
_VARYING = re.compile(
    rf"{PLACEHOLDER}|\b[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4,12}}){{4}}\b"
    r"|\b(?:0x|(?=[a-f]*\d))[0-9a-f]{6,}\b|\d+(?:[.:,T/-]\d+)*"
)


class Errors:
    def __init__(self, display: Display) -> None:
        self._display = display
        self._count = 0
        self._unclustered = 0
        self._clusters: dict[str, Cluster] = {}
        self._periods = Periods()

    def add(self, message: str, place: str, stamp: str | None) -> None:
        self._count += 1
        if stamp:
            self._periods.add(stamp)
        # Redacted first, since a secret without its digits would not be recognised.
        safe = self._display.text(message, _JUDGED_CHARACTERS)
        pattern = one_line(_VARYING.sub("#", safe), _PATTERN_WIDTH)
        if pattern not in self._clusters:
            if len(self._clusters) == MAX_CLUSTERS:
                self._unclustered += 1
                return
            self._clusters[pattern] = Cluster(pattern, place, place)
        cluster = self._clusters[pattern]
        cluster.count += 1
        cluster.last = place

    def add_to(self, found: Statistics) -> None:
        ranked = sorted(self._clusters.values(), key=lambda cluster: -cluster.count)
        found.errors, found.error_clusters = self._count, ranked[:_CLUSTERS_SHOWN]
        found.error_timeline = self._periods.timeline()
        if len(ranked) > _CLUSTERS_SHOWN:
            found.notes.append(f"{len(ranked) - _CLUSTERS_SHOWN} rarer error clusters not shown.")
        if self._unclustered:
            found.notes.append(
                f"{self._unclustered} errors are unlike the first {MAX_CLUSTERS:,} clusters."
            )
