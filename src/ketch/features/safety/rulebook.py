"""Find the rule that decides: the first match within a layer, and the strictest across them."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ketch.config import rules
from ketch.config.layers import Configuration
from ketch.config.pathglobs import PathGlob
from ketch.config.rules import Rule


class RuleBook:
    def __init__(self, config: Configuration) -> None:
        self._root = self._project = config.paths.project
        self._granted: list[Rule] = []
        self._layers = [*rules.by_layer(config), self._granted]
        self._globs: dict[Rule, PathGlob] = {}
        self._by_tool: dict[str, list[list[Rule]]] = {}

    def __iter__(self) -> Iterator[Rule]:
        return (rule for layer in self._layers for rule in layer)

    def move_to(self, root: Path) -> None:
        self._root, self._globs = root, {}

    def grant(self, rule: Rule) -> None:
        self._granted.append(rule)
        self._by_tool = {}  # a new one, since another thread may be filling the old

    def add_new(self, config: Configuration) -> None:
        """Restrictions too, since a new rule that allows may have come with its exceptions."""
        known = set(self)
        layers = ([rule for rule in layer if rule not in known] for layer in rules.by_layer(config))
        self._layers = [*self._layers, *filter(None, layers)]
        self._by_tool = {}

    def naming(self, tool: str) -> Iterator[Rule]:
        return (rule for layer in self._naming(tool) for rule in layer)

    def _naming(self, tool: str) -> list[list[Rule]]:
        by_tool = self._by_tool
        if tool not in by_tool:
            layers = [[rule for rule in layer if rule.names(tool)] for layer in self._layers]
            by_tool[tool] = [layer for layer in layers if layer]
        return by_tool[tool]

    def decide(self, tool: str, matches: Callable[[Rule], bool]) -> Rule | None:
        return rules.deciding(self._naming(tool), matches)

    def for_path(self, tool: str, path: Path) -> Rule | None:
        return self.decide(tool, lambda rule: rule.is_general or self.glob(rule).covers(path))

    def allowing_path(self, tool: str, path: Path) -> list[Rule]:
        """The allow rules that single this path out, as a general one does not."""
        specific = [r for r in self.naming(tool) if r.behavior == "allow" and not r.is_general]
        return [rule for rule in specific if self.glob(rule).covers(path)]

    def glob(self, rule: Rule) -> PathGlob:
        if rule not in self._globs:
            anywhere = rule.behavior != "allow"
            twin = self._project if anywhere else None
            self._globs[rule] = PathGlob(rule.pattern or "*", self._root, anywhere, twin)
        return self._globs[rule]
