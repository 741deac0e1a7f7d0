"""ketch's and git's unified diffs as the pairs of texts that editors draw."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from acp import schema

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Hunk(msgspec.Struct):
    path: Path
    line: int
    is_of_new_file: bool
    old_count: int
    new_count: int
    old: list[str] = []
    new: list[str] = []

    @property
    def is_whole(self) -> bool:
        return len(self.old) >= self.old_count and len(self.new) >= self.new_count

    def content(self) -> schema.FileEditToolCallContent:
        old = None if self.is_of_new_file else "".join(self.old)
        return schema.FileEditToolCallContent(
            path=str(self.path), old_text=old, new_text="".join(self.new)
        )


def hunks(diff: str, cwd: Path) -> Iterator[Hunk]:
    """Rows are counted, since a changed line may itself look like a heading."""
    path, hunk = cwd, None
    is_from_git = diff.startswith("diff --git ")
    for row in diff.split("\n"):
        if hunk is not None and not hunk.is_whole:
            if row.startswith((" ", "-")):
                hunk.old.append(f"{row[1:]}\n")
            if row.startswith((" ", "+")):
                hunk.new.append(f"{row[1:]}\n")
        elif row.startswith(("--- ", "+++ ")) and row[4:] != "/dev/null":
            path = cwd / (_name_from_git(row[4:]) if is_from_git else row[4:])
        elif found := _HUNK.match(row):
            if hunk is not None:
                yield hunk
            old_start, old_count, new_start, new_count = map(int, found.groups("1"))
            hunk = Hunk(path, max(new_start, 1), old_start == 0, old_count, new_count)
    if hunk is not None:
        yield hunk


def _name_from_git(written: str) -> str:
    """Without its a/ or b/. git quotes an unusual name, and puts a tab after one with spaces."""
    name = written.removesuffix("\t")
    if name.startswith('"'):
        escaped = name[1:-1].encode().decode("unicode_escape")
        name = escaped.encode("latin-1").decode(errors="replace")
    return name[2:]
