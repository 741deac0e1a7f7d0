"""What the filters save on the real outputs in outputs/, and whether they lose an error line.

Run it with no arguments. Every file there counts, even one that is too short to be filtered.
"""

import re
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from ketch.engine.tools import RawOutput
from ketch.features.filters.catalog import Catalog
from ketch.features.filters.feature import SMALL_OUTPUT
from ketch.features.filters.shortening import shorten

OUTPUTS = Path(__file__).parent / "outputs"
TARGET = 0.7
# The notice names this file, so its length counts against the saving.
STORED_AT = Path("/home/dev/.ketch/outputs") / ("0" * 32) / "01234567.txt"
ROOM = 16_000

# Each tool's own way to report a problem. Nothing here comes from the filters' idea of an error.
_REPORTS = {
    "pytest": r"^(E |> |FAILED |ERROR )| FAILED |^\S+\.py:\d+:|^_+ \S+ _+$|\d+ failed|\.py \.*F",
    "ruff": r"^[A-Z]+\d+ |^ *--> |^help: |^Found \d+",
    "mypy": r"^\S+:\d+: |^Found \d+",
    "pip": r"^(ERROR|WARNING)|^ *(error:|\u00d7|│|File |Traceback|\w+Error)|depends on|requested",
    "npm": r"^npm (error|warn)|^FAIL |●|Expected|Received|Error:|^ +(>|at|expect)\W|\d+ failed",
    "tsc": r"TS\d+",
    "cargo": r"^(error|warning|help|note|assertion)|-->|FAILED|panicked|^ *(left|right):|\| .*\^",
    "git": r"^(error|fatal|hint|CONFLICT|Could not)|^ ! ",
    "make": r"^\S+:\d+:\d+: |\*\*\*|^ +\d+ \| ",
    "maven": r"^\[(ERROR|WARNING)\] +\S|FAILURE|Error:|^\s+(at shop|symbol:|location:)",
}
_ESCAPE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class Sample(NamedTuple):
    name: str
    has_failed: bool
    before: str
    after: str

    @property
    def saving(self) -> float:
        return 1 - _size(self.after) / _size(self.before) if self.before else 0

    @property
    def error_lines(self) -> list[str]:
        report = re.compile(_REPORTS[self.name.partition("-")[0]])
        return [_words(line) for line in _lines(self.before) if report.search(line)]

    @property
    def lost_lines(self) -> list[str]:
        """A line that was printed twice must be there twice."""
        kept = [_words(line) for line in _lines(self.after)]
        lost = []
        for line in self.error_lines:
            if line in kept:
                kept.remove(line)
            else:
                lost.append(line)
        return lost


def measure(path: Path) -> Sample:
    command, status, output = path.read_bytes().decode().split("\n", 2)
    raw = RawOutput(command.removeprefix("$ "), output.rstrip("\n"), int(status.split()[1]))
    filtered = None
    if len(raw.shown) > SMALL_OUTPUT:
        filtered = shorten(raw, Catalog(), STORED_AT, ROOM).text
    return Sample(path.stem, raw.exit_code != 0, raw.shown, filtered or raw.shown)


def _size(text: str) -> int:
    return len(text.encode())


def _lines(text: str) -> list[str]:
    return _ESCAPE.sub("", text).splitlines()


def _words(line: str) -> str:
    """Without the rules that pytest draws on either side of a title."""
    return line.strip(" =_")


def main() -> int:
    samples = [measure(path) for path in sorted(OUTPUTS.glob("*.txt"))]
    print(f"{'Output':<22}{'Before':>7}{'After':>7}{'Saved':>7}{'Error lines':>13}{'Lost':>6}")
    for each in samples:
        sizes = f"{_size(each.before):>7}{_size(each.after):>7}{each.saving:>7.0%}"
        print(f"{each.name:<22}{sizes}{len(each.error_lines):>13}{len(each.lost_lines):>6}")

    median = statistics.median(each.saving for each in samples)
    verdict = "met" if median >= TARGET else "missed"
    print(f"\nMedian saving of all {len(samples)}: {median:.0%} (target {TARGET:.0%}: {verdict})")
    for label, has_failed in (("passing", False), ("failing", True)):
        savings = [each.saving for each in samples if each.has_failed == has_failed]
        print(f"Median of the {len(savings)} {label}: {statistics.median(savings):.0%}")
    before = sum(_size(each.before) for each in samples)
    after = sum(_size(each.after) for each in samples)
    print(f"Bytes in all: {before:,} to {after:,}, saving {1 - after / before:.0%}")

    lost = [f"{each.name}: {line}" for each in samples for line in each.lost_lines]
    total = sum(len(each.error_lines) for each in samples)
    print(f"Error lines lost: {len(lost)} of {total}", *lost, sep="\n")
    return 1 if lost else 0


if __name__ == "__main__":
    sys.exit(main())
