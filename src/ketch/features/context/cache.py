"""Follow the provider's prompt cache: when it has gone cold, and why a request missed it."""

import time

import msgspec

from ketch.engine.entries import Cleared, Compacted, Prefix, Repair
from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.llm.messages import Usage

# How long each wire format's vendor keeps an unused prefix. The others do not say.
_LIFETIME_SECONDS = {"anthropic": 300, "bedrock": 300}
_USUAL_LIFETIME_SECONDS = 1800
# Providers cache in steps, and nothing below a minimum.
_SLACK_TOKENS = 4096
_CAUSES = {
    Prefix: "the model or the agent was switched",
    Repair: "the provider refused part of the history, which was dropped",
    Cleared: "old results were cleared",
    Compacted: "the conversation was summarised",
}
_USUAL_READ, _USUAL_WRITE = 0.1, 1.25


class Miss(msgspec.Struct, frozen=True):
    tokens: int
    cause: str


class Rates(msgspec.Struct, frozen=True):
    """What a token costs from the cache and into it, as shares of the plain price."""

    read: float
    write: float


class Cache:
    def __init__(self, runtime: Runtime, last_used: float) -> None:
        self._runtime = runtime
        self._last_used = last_used
        self._was_rewound = False
        self._idle_minutes = 0
        self.misses: list[Miss] = []
        runtime.conversation.rewind_listeners.append(self._note_rewind)

    def rates(self) -> Rates:
        prices = self._runtime.endpoint.info.prices_for()
        if prices is None or not prices.input:
            return Rates(_USUAL_READ, _USUAL_WRITE)
        return Rates(prices.cache_read / prices.input, max(1, prices.cache_write / prices.input))

    def is_cold(self) -> bool:
        """The next request is paid in full anyway, so changing the history costs nothing."""
        view = self._runtime.conversation.view
        was_reset = view.last_reply is not None and isinstance(view.last_edit, Prefix | Compacted)
        return was_reset or self._has_expired()

    def before_request(self) -> None:
        view = self._runtime.conversation.view
        was_warned = self._idle_minutes > 0
        if self._has_expired() and view.tokens() > _SLACK_TOKENS and not was_warned:
            self._idle_minutes = round((time.time() - self._last_used) / 60)
            text = f"After {self._idle_minutes:,} minutes the prompt cache has probably expired."
            self._runtime.bus.emit(Notice(f"{text} This request is paid in full."))

    def after_reply(self, usage: Usage) -> None:
        view = self._runtime.conversation.view
        before = view.last_reply.usage if view.last_reply else Usage()
        missed = min(before.prompt_tokens, usage.prompt_tokens) - usage.cache_read_input_tokens
        if _shows_caching(before) and missed > max(_SLACK_TOKENS, before.prompt_tokens // 10):
            self._report(missed)
        self._last_used, self._was_rewound, self._idle_minutes = time.time(), False, 0

    def _report(self, tokens: int) -> None:
        edit = self._runtime.conversation.view.last_edit
        if self._idle_minutes:
            cause = f"it expired in {self._idle_minutes:,} idle minutes"
        elif edit is not None:
            cause = _CAUSES[type(edit)]
        elif self._was_rewound:
            cause = "the conversation was rewound"
        else:
            cause = "the provider dropped it, as this request only added to the one before"
        self.misses.append(Miss(tokens, cause))
        # Those causes have had a notice of their own.
        if not self._idle_minutes and not isinstance(edit, Cleared | Compacted):
            self._runtime.bus.emit(Notice(f"{tokens:,} tokens missed the prompt cache: {cause}."))

    def _has_expired(self) -> bool:
        endpoint, last = self._runtime.endpoint, self._runtime.conversation.view.last_reply
        # A server on this machine keeps its cache for as long as it runs.
        is_own = endpoint.preset.is_self_hosted or not endpoint.api_base
        if last is None or not _shows_caching(last.usage) or is_own:
            return False
        kind = "anthropic" if endpoint.quirks.needs_cache_marks else endpoint.type
        return time.time() - self._last_used > _LIFETIME_SECONDS.get(kind, _USUAL_LIFETIME_SECONDS)

    def _note_rewind(self) -> None:
        self._was_rewound = True


def _shows_caching(usage: Usage) -> bool:
    return bool(usage.cache_read_input_tokens or usage.cache_creation_input_tokens)
