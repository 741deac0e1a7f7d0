"""What a terminal holds at one moment, and what of it is new."""

import msgspec

# So many equal lines show where an older screen lines up, once tmux has dropped its oldest.
_ANCHOR_LINES = 50


class Screen(msgspec.Struct, frozen=True):
    # The scrollback and then the visible part, with wrapped rows joined.
    lines: list[str] = []
    visible_count: int = 0
    # The program draws the whole screen, as an editor does.
    is_full: bool = False
    # How the program ended, as in "exited with code 0".
    ending: str | None = None

    @classmethod
    def of(cls, whole: str, visible: str, is_full: bool, ending: str | None) -> "Screen":
        return cls(_lines(whole), len(_lines(visible)), is_full, ending)

    @property
    def top(self) -> int:
        """The index of the first visible line."""
        return max(len(self.lines) - self.visible_count, 0)

    def first_change(self, earlier: "Screen") -> int:
        return _shared_count(self._still_held(earlier), self.lines)

    def text_since(self, earlier: "Screen") -> str:
        """Without the prompt at which the earlier screen ended."""
        old = self._still_held(earlier)
        start = _shared_count(old, self.lines)
        text = "\n".join(self.lines[start:])
        return text.removeprefix(old[start]) if start < len(old) else text

    def _still_held(self, earlier: "Screen") -> list[str]:
        old, anchor = earlier.lines, self.lines[:_ANCHOR_LINES]
        if len(anchor) == _ANCHOR_LINES:
            for start, line in enumerate(old):
                if line == anchor[0] and old[start : start + _ANCHOR_LINES] == anchor:
                    return old[start:]
        return old


def _lines(captured: str) -> list[str]:
    text = captured.rstrip()
    return [line.rstrip() for line in text.split("\n")] if text else []


def _shared_count(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))
