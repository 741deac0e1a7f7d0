"""A mistyped subcommand would be sent as a prompt, cost money, and become the latest session."""

from ketch.errors import UsageError
from ketch.frontends.cli.parser import SUBCOMMANDS

_MAX_WORDS = 3
# Near enough for `docter`, and not for `configure`.
_LIKENESS = 0.82
_GUESSES = {
    **{action: f"session {action}" for action in ("undo", "redo", "rewind", "diff")},
    **{action: f"auth {action}" for action in ("login", "logout")},
    **{flag: f"--{flag}" for flag in ("resume", "continue", "version")},
}


def refuse_subcommand(words: list[str]) -> None:
    """`words` are the prompt's arguments."""
    if len(words) <= _MAX_WORDS and (meant := _meant(words)):
        raise UsageError(f"Did you mean `ketch {meant}`? If that was a prompt, pass -p with it.")


def _meant(words: list[str]) -> str | None:
    first, *rest = words
    if first in _GUESSES and not rest:
        return _GUESSES[first]
    from difflib import get_close_matches

    nearest = get_close_matches(first, SUBCOMMANDS, n=1, cutoff=_LIKENESS)
    return " ".join([*nearest, *rest]) if nearest else None
