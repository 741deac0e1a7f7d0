"""Find the rule that decides: the first match within a layer, and the strictest across them."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from ketch.config import rules
from ketch.config.layers import Configuration
from ketch.config.pathglobs import PathGlob
from ketch.config.rules import Rule
from ketch.features.safety.verdict import STRICTNESS


class RuleBook:
    def __init__(self, config: Configuration) -> None:
        self._root = config.paths.project
        self._granted: list[Rule] = []
        self._layers = [*rules.by_layer(config), self._granted]
        self._globs: dict[Rule, PathGlob] = {}

    def grant(self, rule: Rule) -> None:
        self._granted.append(rule)

    def naming(self, tool: str) -> Iterator[Rule]:
        return (rule for layer in self._layers for rule in layer if rule.names(tool))

    def decide(self, tool: str, matches: Callable[[Rule], bool]) -> Rule | None:
        """`matches` is asked about the rules that have a pattern."""
        firsts = []
        for layer in self._layers:
            named = (rule for rule in layer if rule.names(tool))
            if first := next((rule for rule in named if rule.is_general or matches(rule)), None):
                firsts.append(first)
        return max(firsts, key=lambda rule: STRICTNESS[rule.behavior], default=None)

    def for_path(self, tool: str, path: Path) -> Rule | None:
        return self.decide(tool, lambda rule: self.glob(rule).covers(path))

    def allowing_path(self, tool: str, path: Path) -> list[Rule]:
        """The allow rules that single this path out, as a general one does not."""
        specific = [r for r in self.naming(tool) if r.behavior == "allow" and not r.is_general]
        return [rule for rule in specific if self.glob(rule).covers(path)]

    def glob(self, rule: Rule) -> PathGlob:
        if rule not in self._globs:
            anywhere = rule.behavior != "allow"
            self._globs[rule] = PathGlob(rule.pattern or "*", self._root, anywhere)
        return self._globs[rule]


def matches_text(rule: Rule, texts: Sequence[str]) -> bool:
    readings = _readings(rule.pattern or "*")
    return any(_fits(pieces, text) for pieces in readings for text in texts)


@lru_cache(maxsize=4096)
def _readings(pattern: str) -> list[list[str]]:
    """The fixed texts between the wildcards. `git *` and `git:*` also mean a bare `git`."""
    pattern = re.sub(r":\*$", " *", re.sub(r"[ \t]+", " ", pattern.strip()))
    patterns = [pattern, pattern[:-2]] if pattern.endswith(" *") else [pattern]
    split = [re.split(r"(?<!\\)\*", each) for each in patterns]
    return [[piece.replace("\\*", "*") for piece in pieces] for pieces in split]


def _fits(pieces: list[str], text: str) -> bool:
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    at, end = len(first), len(text) - len(last)
    if at > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        found = text.find(piece, at, end)
        if found < 0:
            return False
        at = found + len(piece)
    return True
