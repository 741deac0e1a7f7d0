"""OpenAI's Chat Completions API, and the many servers that copy it: replies."""

from typing import Any

import msgspec

from ketch.llm import failures
from ketch.llm.adapters import wire
from ketch.llm.adapters.think_tags import Speech
from ketch.llm.adapters.wire import Json
from ketch.llm.history import is_json_object
from ketch.llm.messages import Delta, Message, Reply, Seal, Stop, ToolCall, Usage
from ketch.text import well_formed

DIALECT = "openai"
_STOPS: dict[str, Stop] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_MAX_DOLLARS = 1e9
_FAILED_FINISHES = ("error", "insufficient_system_resource")


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    # Gemini's signature, when it is served in this format.
    extra_content: Json | None = None


class _ContentPart(msgspec.Struct):
    text: str | None = None
    thinking: "str | list[_ContentPart] | None" = None


def _text_in(content: str | list[_ContentPart] | None) -> str:
    if isinstance(content, list):
        return "".join(part.text or "" for part in content)
    return content or ""


class _Delta(msgspec.Struct):
    # Mistral sends a list of parts, with its reasoning among them.
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[_CallDelta] | None = None

    def thinking(self) -> str:
        parts = self.content if isinstance(self.content, list) else []
        in_parts = "".join(_text_in(part.thinking) for part in parts)
        return self.reasoning_content or self.reasoning or in_parts


class _PromptDetails(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: int | None = None
    cached_tokens: int | None = None
    cost: Any = None
    is_byok: bool | None = None

    def counted(self) -> Usage:
        details = self.prompt_tokens_details or _PromptDetails()
        read = details.cached_tokens or self.prompt_cache_hit_tokens or self.cached_tokens or 0
        prompt, output = self.prompt_tokens or 0, self.completion_tokens or 0
        return Usage.of_whole_prompt(prompt, output, read, details.cache_write_tokens or 0)

    def charged(self) -> float | None:
        """With the person's own upstream key, the figure is only the router's fee."""
        is_price = isinstance(self.cost, int | float) and 0 <= self.cost < _MAX_DOLLARS
        return float(self.cost) if is_price and not self.is_byok else None


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None
    usage: _Usage | None = None
    error: Any = None


class _GroqExtras(msgspec.Struct):
    usage: _Usage | None = None
    error: Any = None


class _Chunk(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    x_groq: _GroqExtras | None = None


class _CallDraft(msgspec.Struct):
    index: int | None
    id: str = ""
    name: str = ""
    pieces: list[str] = []
    seal: Seal | None = None

    def is_ended_by(self, function: _Function) -> bool:
        """Whether another call begins. Some servers repeat the name with every piece of one."""
        if not (function.name and self.name):
            return False
        is_opening = wire.arguments_text(function.arguments).lstrip().startswith("{")
        is_new = is_opening or function.name != self.name
        return is_new and is_json_object("".join(self.pieces))


class ChatAssembler:
    def __init__(self) -> None:
        self.is_done = False
        self.usage = Usage()
        self._cost: float | None = None
        self._speech = Speech()
        self._details: list[Json] = []
        self._calls: list[_CallDraft] = []
        self._finish_reason: str | None = None
        self._has_refused = False

    def feed(self, data: str) -> list[Delta]:
        if data.strip() == "[DONE]":
            self.is_done = True
            return self._speech.flush()
        chunk = wire.decode_event(data, _Chunk)
        choice, groq = (
            chunk.choices[0] if chunk.choices else _Choice(),
            chunk.x_groq or _GroqExtras(),
        )
        if error := chunk.error or choice.error or groq.error:
            raise failures.from_stream(error)
        if choice.finish_reason in _FAILED_FINISHES:
            raise failures.from_stream(f"the reply finished with {choice.finish_reason}")
        self._finish_reason = choice.finish_reason or self._finish_reason
        if usage := chunk.usage or choice.usage or groq.usage:
            self.usage, self._cost = usage.counted(), usage.charged()
        delta = choice.delta or _Delta()
        self._has_refused |= bool(delta.refusal)
        for detail in delta.reasoning_details or []:
            self._add_detail(detail)
        deltas = self._speech.add(delta.thinking(), _text_in(delta.content) or delta.refusal)
        deltas += self._speech.flush() if choice.finish_reason else []
        return deltas + [self._extend_call(call) for call in delta.tool_calls or []]

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams its record of the reasoning in pieces, and wants it back whole."""
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(
            str(detail.get("type"))
        )
        last = self._details[-1] if self._details else {}
        is_same = all(last.get(label) == detail.get(label) for label in ("type", "index"))
        if field is None or not is_same or last.get("signature"):
            self._details.append(detail)
            return
        joined = f"{last.get(field) or ''}{detail.get(field) or ''}"
        last |= {name: value for name, value in detail.items() if value} | {field: joined}

    def _extend_call(self, delta: _CallDelta) -> Delta:
        function = delta.function or _Function()
        draft = self._draft_for(delta, function)
        draft.id = draft.id or delta.id or ""
        draft.name = draft.name or function.name or ""
        if delta.extra_content:
            draft.seal = Seal(DIALECT, {"extra_content": delta.extra_content})
        draft.pieces.append(wire.arguments_text(function.arguments))
        return Delta("call", draft.pieces[-1])

    def _draft_for(self, delta: _CallDelta, function: _Function) -> _CallDraft:
        """Servers leave out the index or the id, or give every call index 0."""
        for draft in reversed(self._calls):
            same_index = delta.index is None or delta.index == draft.index
            has_other_id = bool(delta.id and draft.id and delta.id != draft.id)
            is_unlabelled = delta.index is None and not delta.id
            if same_index and not (function.name and (has_other_id or is_unlabelled)):
                if delta.index is None and has_other_id:
                    continue
                if draft.is_ended_by(function):
                    break
                return draft
        self._calls.append(_CallDraft(delta.index))
        return self._calls[-1]

    def finish(self) -> Reply:
        if self._finish_reason is None and not (self.is_done and self._looks_whole()):
            raise wire.cut_stream()
        details = [
            {name: well_formed(v) if isinstance(v, str) else v for name, v in detail.items()}
            for detail in self._details
        ]
        blocks = self._speech.blocks(
            Seal(DIALECT, {"reasoning_details": details} if details else {})
        )
        for draft in self._calls:
            arguments = well_formed("".join(draft.pieces)) or "{}"
            blocks.append(ToolCall(draft.id, draft.name, arguments, draft.seal))
        stop = "refusal" if self._has_refused else _STOPS.get(self._finish_reason or "", "end")
        return Reply(Message("assistant", blocks), stop, self.usage, self._cost)

    def _looks_whole(self) -> bool:
        """Some servers give no finish reason. A gateway also says [DONE] when its source died."""
        if not self._speech and not self._calls:
            return False
        return all(is_json_object("".join(draft.pieces)) for draft in self._calls)
