"""A diff as the pairs of texts that editors draw."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from acp import schema

from ketch.frontends import diffs


class Change(msgspec.Struct, frozen=True):
    path: Path
    hunk: diffs.Hunk

    def location(self) -> schema.ToolCallLocation:
        return schema.ToolCallLocation(path=str(self.path), line=max(self.hunk.new_start, 1))

    def content(self) -> schema.FileEditToolCallContent:
        old = self._text_without("+") if self.hunk.old_start else None
        return schema.FileEditToolCallContent(
            path=str(self.path), old_text=old, new_text=self._text_without("-")
        )

    def _text_without(self, sign: diffs.Sign) -> str:
        kept = (line for line in self.hunk.lines if line.sign != sign)
        return "".join(f"{line.text}\n" if line.has_newline else line.text for line in kept)


def changes(diff: str, cwd: Path) -> Iterator[Change]:
    path = cwd
    for part in diffs.parse(diff):
        if isinstance(part, diffs.File):
            path = cwd / part.name
        elif isinstance(part, diffs.Hunk):
            yield Change(path, part)
