"""Have the model summarise: in the conversation itself if that fits, and else in pieces."""

from collections.abc import Sequence

from ketch.engine import calling
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose
from ketch.engine.view import Part
from ketch.errors import KetchError
from ketch.features.context import quoting
from ketch.llm import history
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Message, Reply, Request, Text
from ketch.text import well_formed

MAX_PIECES = 40
_SUMMARY_TOKENS = 8000
_MAX_SHRINKS = 3
_PIECE_SYSTEM = "You summarise the log of a coding agent's work, for that agent."


class Summariser:
    def __init__(self, runtime: Runtime, window: int, focus: str) -> None:
        self._runtime = runtime
        self._window = window
        self._limit = max(64, min(_SUMMARY_TOKENS, window // 8, runtime.endpoint.info.output_limit))
        order = prose(__file__, "summary_lean.md" if runtime.lean else "summary.md")
        self._order = f"{order}\n\nThe user asks of this summary: {focus}" if focus else order

    async def summarise(self, parts: Sequence[Part], may_fit: bool) -> str:
        summary = await self._in_conversation(parts) if may_fit else None
        return summary or await self._in_pieces(parts)

    async def _in_conversation(self, replaced: Sequence[Part]) -> str | None:
        """The request only adds to the last one, so nearly all of it comes from the cache."""
        runtime = self._runtime
        view = runtime.conversation.view
        if view.prefix is None or view.prefix.model != runtime.endpoint.name:
            return None
        messages, room = view.messages(), self._window - view.tokens() - len(self._order) // 2
        step = _latest_step(view.parts[len(replaced) :])
        if room < self._limit and step:
            # The summary does not replace that step, and the request before it is known to fit.
            messages = history.sendable([part.message for part in view.parts[: -len(step)]])
            room += round(sum(part.size for part in step) * view.tokens_per_byte)
        limit = min(self._limit, room)
        if limit < self._limit // 4:
            return None
        order = Text(f"<note>\n{self._order}\n</note>")
        last = messages.pop().blocks if messages[-1].role == "user" else []
        messages.append(Message("user", [*last, order]))
        request = runtime.conversation.request(messages, limit)
        try:
            reply = await calling.ask_aside(runtime, request, "summary")
        except ModelError as error:
            if error.cause not in (Cause.OVERFLOW, Cause.BAD_REASONING, Cause.BAD_IMAGE):
                raise
            return None
        return None if reply.message.calls or reply.stop != "end" else _text_of(reply)

    async def _in_pieces(self, parts: Sequence[Part]) -> str:
        """Each request gets the summary so far, and the next piece of the log."""
        log = "\n\n".join(quoting.plain(part.message) for part in parts)
        density = self._runtime.conversation.view.tokens_per_byte * len(log.encode()) / len(log)
        length = max(200, int((self._window * 0.75 - 2 * self._limit) / density) - len(self._order))
        summary, done, shrinks = "", 0, 0
        while done < len(log):
            if len(log) - done > MAX_PIECES * length:
                raise KetchError(f"it would take over {MAX_PIECES} requests")
            try:
                summary = await self._with_piece(summary, log[done : done + length])
                done += length
            except ModelError as error:
                shrinks += 1
                if error.cause is not Cause.OVERFLOW or shrinks > _MAX_SHRINKS:
                    raise
                length = min(length, len(log) - done) // 2 + 1
        return summary

    async def _with_piece(self, summary: str, piece: str) -> str:
        earlier = f"<summary_so_far>\n{summary}\n</summary_so_far>\n" if summary else ""
        text = f"{earlier}<log>\n{piece}\n</log>\n{self._order}"
        request = Request(_PIECE_SYSTEM, [], [Message("user", [Text(text)])], self._limit)
        reply = await calling.ask_aside(self._runtime, request, "summary")
        if reply.stop == "refusal" or not _text_of(reply):
            raise KetchError("the model wrote no summary")
        return _text_of(reply) + (" [Cut off.]" if reply.stop == "length" else "")


def _latest_step(tail: list[Part]) -> list[Part]:
    replies = [at for at, part in enumerate(tail) if part.message.role == "assistant"]
    return tail[replies[-1] :] if replies else []


def _text_of(reply: Reply) -> str:
    return well_formed(reply.message.text).strip()
