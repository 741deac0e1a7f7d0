"""Decide, before each request, whether to clear, to summarise, or to leave the history alone."""

from ketch.engine.entries import Cleared, Entry, Note
from ketch.engine.events import Notice
from ketch.engine.pins import pins_of
from ketch.engine.runtime import Runtime, Summary
from ketch.engine.view import View
from ketch.errors import KetchError, LimitError, StorageError
from ketch.features.context import breakdown, clearing, compaction
from ketch.features.context.cache import Cache
from ketch.features.context.clearing import Clearing
from ketch.features.context.rereads import Rereads
from ketch.features.context.summarising import Summariser
from ketch.llm.messages import Reply
from ketch.text import counted

SUGGEST_AT = 0.9
SUGGEST_BETWEEN_TASKS_AT = 0.5
COMPACT_AT = 0.95
MAX_OVERFLOW_ROUNDS = 3
# A small window needs more than its twentieth for a reply.
_REPLY_ROOM_TOKENS = 1024
# Of the window: the least that is worth a summary, and the growth before one is tried again.
_WORTHWHILE = 0.1
_ASSUMED_WINDOW = 128_000
_HOW_TO_RECALL = (
    "Old tool results are now [Cleared] references. Read a file again to see it as it is now. "
    'For a result as it was, call Context through Gateway, with args {"scope": "recall", "ref": N}.'
)


class Planner:
    def __init__(self, runtime: Runtime, rereads: Rereads, last_used: float) -> None:
        self._runtime = runtime
        self._rereads = rereads
        self.cache = Cache(runtime, last_used)
        self._suggested_at: set[float] = set()
        # No summary is tried again until the history is this large.
        self._retry_from = 0
        self._retry_window = 0
        # By model: a size that its provider has refused, whatever the catalogue says.
        self._refused_at: dict[str, int] = {}

    @property
    def window(self) -> int | None:
        endpoint = self._runtime.endpoint
        known = [self._refused_at.get(endpoint.name), endpoint.info.window]
        return min(filter(None, known), default=None)

    async def before_request(self) -> None:
        self.cache.before_request()
        view, window = self._view, self.window
        if self._runtime.settings.clear_results:
            is_cold, used = self.cache.is_cold(), view.tokens()
            is_pressed = window is not None and used >= clearing.PRESSURE * window
            plan = self._clearing(from_start=is_cold or is_pressed)
            if plan.positions and plan.pays(self.cache.rates(), is_cold, used, window):
                await self._clear(plan)
        if window is None or self._is_manual:
            return
        limit = min(COMPACT_AT * window, window - min(_REPLY_ROOM_TOKENS, window / 4))
        if view.tokens() >= limit:
            await self._compact_unasked(window)
        else:
            if view.tokens() < SUGGEST_AT * window:  # an undo or a clearing has made room
                self._retry_from = 0
            self._suggest(SUGGEST_AT, "ketch summarises by itself at 95%")

    def after_reply(self, reply: Reply) -> None:
        self.cache.after_reply(reply.usage)
        if reply.usage.prompt_tokens > self._refused_at.get(self._runtime.endpoint.name, 0):
            self._refused_at.pop(self._runtime.endpoint.name, None)

    def between_tasks(self) -> None:
        if self._runtime.settings.compact_mode == "strategic" and not self._is_manual:
            self._suggest(SUGGEST_BETWEEN_TASKS_AT, "between tasks is a good moment")

    async def after_overflow(self, complaint: str, attempt: int) -> None:
        """Make room for another try, or raise. Each round keeps less than the one before."""
        used = self._view.tokens()
        if attempt == 1:
            self._refused_at[self._runtime.endpoint.name] = used
            plan = self._clearing(from_start=True)
            if self._runtime.settings.clear_results and plan.saved >= 2 * _WORTHWHILE * used:
                await self._clear(plan)
                return
        keep = self._runtime.settings.compact_keep_n if attempt < MAX_OVERFLOW_ROUNDS else 0
        problem = "Nothing more can be dropped."
        try:
            for kept in dict.fromkeys([keep, 0]) if attempt <= MAX_OVERFLOW_ROUNDS else ():
                if await self.compact(keep=kept, may_fit=False, least=_WORTHWHILE * used):
                    return
        except KetchError as error:
            problem = _failure(error)
        del self._refused_at[self._runtime.endpoint.name]  # it was this request, not the window
        shares = breakdown.of(self._view, self._runtime.conversation.entries)
        raise LimitError(
            f"The conversation is too long. {complaint} {problem} In tokens, it holds: "
            f"{breakdown.in_words(shares)}. Undo the turn, start a new session, or pick a model "
            "with a larger window."
        )

    async def compact(
        self,
        asked: str | None = None,
        keep: int | None = None,
        may_fit: bool = True,
        least: float = 1,
    ) -> bool:
        """False if it would not free `least` tokens. `asked` is what followed /compact."""
        runtime, view = self._runtime, self._view
        window, before = self.window or _ASSUMED_WINDOW, view.tokens()
        keep = runtime.settings.compact_keep_n if keep is None else keep
        plan = compaction.plan(view, runtime.conversation.entries, keep, window, self._pins)
        if plan.freed * view.tokens_per_byte < least:
            return False
        runtime.bus.emit(Notice("Summarising the conversation."))
        await self._announce(asked, None)
        summary = await Summariser(runtime, window, asked or "").summarise(plan.replaced, may_fit)
        if len(summary.encode()) >= plan.freed:
            raise KetchError("the summary was no shorter than what it would replace")
        await runtime.conversation.append(plan.entry(summary, can_recall=not runtime.lean))
        self._suggested_at, self._retry_from = set(), 0
        done = f"Summarised: about {before:,} tokens are now {view.tokens():,}."
        runtime.bus.emit(Notice(f"{done} The full transcript is kept."))
        await self._announce(asked, summary)
        return True

    async def _announce(self, asked: str | None, text: str | None) -> None:
        for watcher in self._runtime.seams.summary_watchers:
            await watcher(Summary(asked is not None, asked or "", text))

    @property
    def _view(self) -> View:
        return self._runtime.conversation.view

    @property
    def _pins(self) -> set[str]:
        return set(pins_of(self._runtime.conversation))

    @property
    def _is_manual(self) -> bool:
        settings = self._runtime.settings
        return settings.compact_mode == "manual" or not settings.auto_compact

    def _clearing(self, from_start: bool) -> Clearing:
        return clearing.plan(self._view, self._pins, self._rereads.needed_by, from_start)

    async def _clear(self, plan: Clearing) -> None:
        runtime = self._runtime
        entries: list[Entry] = [Cleared(plan.positions)]
        if not runtime.lean and not any(part.is_cleared for part in self._view.parts):
            entries.append(Note(_HOW_TO_RECALL, topic="cleared"))
        await runtime.conversation.append(*entries)
        results = counted(len(plan.positions), "old result")
        way_back = "The transcript keeps them" if runtime.lean else "The model can fetch them back"
        text = f"Cleared {results}, about {plan.saved:,} tokens. {way_back}."
        runtime.bus.emit(Notice(text))

    async def _compact_unasked(self, window: int) -> None:
        """The request goes out even if this fails, since it may still fit."""
        if self._view.tokens() < self._retry_from and window == self._retry_window:
            return
        self._retry_window = window
        try:
            await self.compact(least=_WORTHWHILE * window)
        except KetchError as error:
            self._runtime.warn(_failure(error))
        is_still_full = self._view.tokens() >= SUGGEST_AT * window
        self._retry_from = round(self._view.tokens() + _WORTHWHILE * window) if is_still_full else 0

    def _suggest(self, share: float, remark: str) -> None:
        used, window = self._view.tokens(), self.window
        if window is not None and used >= share * window and share not in self._suggested_at:
            self._suggested_at |= {share, SUGGEST_BETWEEN_TASKS_AT}
            text = f"The window is {used / window:.0%} full. /compact makes room; {remark}."
            self._runtime.bus.emit(Notice(text))


def _failure(error: KetchError) -> str:
    if isinstance(error, LimitError | StorageError):
        raise error  # the budget or the disk, which no other try gets round
    return f"The summary failed, so the history is as it was: {str(error).removesuffix('.')}."
