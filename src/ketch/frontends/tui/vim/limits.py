"""Bounds that keep a slip of the finger, such as `999999999p`, from freezing the prompt."""

MAX_COUNT = 999_999
"""A larger count is read as this one."""

MAX_REPEATED_CHARACTERS = 200_000
"""The most that a count may add to the text at once. One copy always goes in."""

MAX_REPLAYED_STROKES = 2_000
"""The most edits a count may replay for an insertion that holds Backspace or Delete."""

MAX_UNDO_STEPS = 1_000
MAX_UNDO_CHARACTERS = 4_000_000
"""The oldest steps are forgotten beyond either bound. The newest is always kept."""


def allowed_copies(count: int, size: int) -> int:
    """How many of `count` copies of a text of `size` characters may be added."""
    return max(1, min(count, MAX_REPEATED_CHARACTERS // max(1, size)))
