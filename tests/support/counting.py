"""A scripted model that also has a window and a prompt cache, counts tokens, and summarises."""

import json
from dataclasses import dataclass, replace

from support.model import HttpError, Reply, ScriptedModel

BYTES_PER_TOKEN = 4
SUMMARY = "The story so far."
# Anthropic looks for a cached prefix this many blocks before each mark.
LOOKBACK_BLOCKS = 20
# Five minutes, at ten seconds a request.
LIFETIME_REQUESTS = 30


@dataclass
class Bill:
    tokens: int
    cached: int
    is_summary: bool


def asks_for_summary(request):
    return "call no tool." in json.dumps(request.blocks[-1]).lower()


def marked_positions(request):
    """Where a prefix is cached. Only Anthropic's marks are heeded."""
    if not request.is_anthropic:
        return range(len(request.blocks))
    blocks = [block for message in request.body["messages"] for block in message["content"]]
    blocks = [{}, request.body["system"][-1], *blocks]
    return [at for at, block in enumerate(blocks) if "cache_control" in block]


class CountingModel(ScriptedModel):
    def __init__(self):
        super().__init__()
        self.window = 1_000_000
        # Steps that answer the next requests for a summary, before the usual one does.
        self.summaries = []
        self.bills = []
        self.overflows = 0
        self.cache = {}

    @property
    def summary_requests(self):
        return [request for request in self.requests if asks_for_summary(request)]

    def next_step(self, request):
        prefixes, size, key = [], 0, request.model
        for block in request.blocks:
            text = json.dumps(block, ensure_ascii=False)
            size, key = size + len(text.encode()), hash((key, text))
            prefixes.append((key, size // BYTES_PER_TOKEN))
        tokens = size // BYTES_PER_TOKEN
        if tokens > self.window:
            self.overflows += 1
            return HttpError(400, f"prompt is too long: {tokens} tokens > {self.window} maximum")
        is_summary = asks_for_summary(request)
        step = self._summary(request) if is_summary else super().next_step(request)
        if not isinstance(step, Reply):
            return step
        cached = self._use_cache(prefixes, marked_positions(request))
        self.bills.append(Bill(tokens, cached, is_summary))
        written = len(step.text) + sum(len(call.arguments) for call in step.calls)
        counts = {"cached_tokens": cached, "output_tokens": written // BYTES_PER_TOKEN + 1}
        fresh = "stored_tokens" if request.is_anthropic else "input_tokens"
        return replace(step, **{"input_tokens": 0, fresh: tokens - cached}, **counts)

    def _summary(self, request):
        return self.as_reply(self.summaries.pop(0) if self.summaries else SUMMARY, request)

    def _use_cache(self, prefixes, marks):
        now = len(self.bills)
        self.cache = {k: used for k, used in self.cache.items() if now - used <= LIFETIME_REQUESTS}
        near = {at for mark in marks for at in range(max(0, mark - LOOKBACK_BLOCKS), mark + 1)}
        hit = max((at for at in near if prefixes[at][0] in self.cache), default=-1)
        # A mark inside what was read keeps an entry alive, but makes none.
        alive = [mark for mark in marks if mark > hit or prefixes[mark][0] in self.cache]
        self.cache |= {prefixes[mark][0]: now for mark in alive}
        return prefixes[hit][1] if hit >= 0 else 0
