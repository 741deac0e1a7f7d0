"""What the rules say of addresses that the permission stage never sees: hops and private ones."""

import asyncio

from ketch.config import layers, rules
from ketch.config.layers import Configuration
from ketch.engine import redirects
from ketch.engine.runtime import Runtime
from ketch.engine.urls import Target
from ketch.errors import KetchError, ToolError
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
        judge, url = redirects.Redirects(self._runtime, _TOOL), one_line(hop.url, 2000)
        if denial := judge.denial(hop):
            raise ToolError(f"Refused: it redirects to {url}, which matches {denial}.")
        if not judge.is_covered(hop, asked):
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
    matching = (rule for rule in every if redirects.matches(rule, _TOOL, target))
    allowing = (rule for rule in matching if rule.behavior == "allow")
    # The whole host must come before any wildcard.
    starts = (f"domain:{target.host}", f"{target.scheme}://{target.host}")
    return any((rule.pattern or "").startswith(starts) for rule in allowing)
