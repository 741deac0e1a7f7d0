"""What the rules say of addresses that the permission stage never sees: hops and private ones."""

import asyncio
from collections.abc import Iterable

from ketch.config import layers, rules
from ketch.config.layers import Configuration
from ketch.config.rule_matching import matches_text
from ketch.config.rules import Rule
from ketch.engine.registry import Limit
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, ToolError
from ketch.features.web.urls import Target
from ketch.text import one_line

_TOOL = "WebFetch"


class Permits:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def require_named(self, target: Target, private: str) -> None:
        if _is_named(self._runtime.config, target):
            return
        if _is_named(await asyncio.to_thread(self._as_saved_now), target):
            return
        raise ToolError(
            f"Refused: {target.host} is {private}, which needs a rule that names it. The user can "
            f'add "{_TOOL}(domain:{target.host})" to permissions.allow in the settings.'
        )

    def require_may_follow(self, asked: Target, hop: Target) -> None:
        """`asked` has passed the permission stage. A hop that might not goes back to the model."""
        runtime = self._runtime
        rule, url = _deciding(runtime.config, hop), one_line(hop.url, 2000)
        if rule is not None and rule.behavior == "deny":
            raise ToolError(f"Refused: it redirects to {url}, which matches the rule {rule}.")
        is_same_site = hop.host.removeprefix("www.") == asked.host.removeprefix("www.")
        if rule is None:
            was_by_host = not _is_allowed_by_url_alone(runtime.config, asked)
            may_follow = runtime.mode == "bypassPermissions" or (is_same_site and was_by_host)
        else:
            was_answered = hop.host == asked.host and rule == _deciding(runtime.config, asked)
            may_follow = rule.behavior == "allow" or was_answered
        limits = runtime.tools.registry.limits.values()
        if not may_follow or not all(_admits(limit, hop) for limit in limits):
            raise ToolError(f"It redirects to {url}, which needs its own approval. Fetch that URL.")

    def _as_saved_now(self) -> Configuration:
        """So that a rule counts as soon as it is added, by hand or by "always allow"."""
        config = self._runtime.config
        try:
            return layers.load(config.paths, self._runtime.workspace.environ, {}, bare=config.bare)
        except KetchError as error:
            raise ToolError(f"A private address needs an allow rule, and: {error}") from error


def _is_named(config: Configuration, target: Target) -> bool:
    every = (rule for layer in rules.by_layer(config) for rule in layer)
    allowing = (rule for rule in _matching(every, target) if rule.behavior == "allow")
    # The whole host must come before any wildcard.
    starts = (f"domain:{target.host}", f"{target.scheme}://{target.host}")
    return any((rule.pattern or "").startswith(starts) for rule in allowing)


def _is_allowed_by_url_alone(config: Configuration, target: Target) -> bool:
    rule = _deciding(config, target)
    return rule is not None and rule.behavior == "allow" and "://" in (rule.pattern or "")


def _deciding(config: Configuration, target: Target) -> Rule | None:
    return rules.deciding(rules.by_layer(config), lambda rule: _matches(rule, target))


def _admits(limit: Limit, target: Target) -> bool:
    if _matching(limit.refused, target):
        return False
    return limit.only is None or bool(_matching(limit.only, target))


def _matching(candidates: Iterable[Rule], target: Target) -> list[Rule]:
    return [rule for rule in candidates if _matches(rule, target)]


def _matches(rule: Rule, target: Target) -> bool:
    return rule.names(_TOOL) and matches_text(rule, [target.url, *target.aliases])
