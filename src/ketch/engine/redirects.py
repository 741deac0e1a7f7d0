"""What the rules say of an address that a tool comes to after its call has been judged."""

from collections.abc import Iterable

from ketch.config import rules
from ketch.config.rule_matching import matches_text
from ketch.config.rules import Rule
from ketch.engine.runtime import Runtime
from ketch.engine.urls import Target


class Redirects:
    def __init__(self, runtime: Runtime, tool: str) -> None:
        self._runtime = runtime
        self._tool = tool
        self._layers = rules.by_layer(runtime.config)

    def denial(self, target: Target) -> str | None:
        """What forbids it, as in "the rule WebFetch(domain:a.test)"."""
        rule = self._deciding(target)
        if rule is not None and rule.behavior == "deny":
            return f"the rule {rule}"
        limits = self._runtime.tools.registry.limits.values()
        refusing = (limit for limit in limits if self._matches_any(limit.refused, target))
        return next((f"a limit of {limit.source}" for limit in refusing), None)

    def is_covered(self, hop: Target, asked: Target | None) -> bool:
        """Whether it needs no approval beyond that of `asked`, which is None for a file."""
        is_unguarded = self._runtime.mode == "bypassPermissions"
        for limit in self._runtime.tools.registry.limits.values():
            if limit.only is not None and not self._matches_any(limit.only, hop):
                return False
            is_elsewhere = asked is None or hop.host != asked.host
            if is_elsewhere and not is_unguarded and self._matches_any(limit.asked, hop):
                return False
        rule = self._deciding(hop)
        if rule is not None:
            was_answered = asked and hop.host == asked.host and rule == self._deciding(asked)
            return rule.behavior == "allow" or bool(was_answered)
        if is_unguarded:
            return True
        if asked is None or self._is_allowed_by_url_alone(asked):
            return False
        return hop.host.removeprefix("www.") == asked.host.removeprefix("www.")

    def _is_allowed_by_url_alone(self, target: Target) -> bool:
        rule = self._deciding(target)
        return rule is not None and rule.behavior == "allow" and "://" in (rule.pattern or "")

    def _deciding(self, target: Target) -> Rule | None:
        return rules.deciding(self._layers, lambda rule: matches(rule, self._tool, target))

    def _matches_any(self, candidates: Iterable[Rule], target: Target) -> bool:
        return any(matches(rule, self._tool, target) for rule in candidates)


def matches(rule: Rule, tool: str, target: Target) -> bool:
    return rule.names(tool) and matches_text(rule, [target.url, *target.aliases])
