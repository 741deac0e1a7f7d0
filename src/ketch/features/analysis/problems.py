"""What was left out, or is in doubt."""

import msgspec

_LINES_NAMED = 10


class Problem(msgspec.Struct):
    file: str
    reason: str
    # The first few.
    lines: list[int] = []
    count: int = 0

    def __str__(self) -> str:
        place = self.file
        if self.lines:
            place += ":" + ", ".join(map(str, self.lines))
        if self.lines and self.count > len(self.lines):
            place += f" and {self.count - len(self.lines)} more"
        return f"{place}: {self.reason}"


class Problems:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str], Problem] = {}

    def add(self, file: str, reason: str, line: int | None = None) -> None:
        problem = self._found.setdefault((file, reason), Problem(file, reason))
        problem.count += 1
        if line is not None and len(problem.lines) < _LINES_NAMED:
            problem.lines.append(line)

    def all(self) -> list[Problem]:
        return list(self._found.values())
