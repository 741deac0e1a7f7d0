"""The small rules that bound a turn."""

import msgspec

from ketch.config.settings import Settings
from ketch.engine.tools import ToolResult
from ketch.engine.turn import Spend, Turn
from ketch.errors import LimitError, UsageError
from ketch.llm.endpoint import Endpoint
from ketch.llm.messages import Message, ToolCall
from ketch.text import counted

DEFAULT_OUTPUT_TOKENS = 8192
THINKING_TOKENS = 16_384
NUDGE_AFTER_FAILURES = 3
STOP_AFTER_FAILURES = 10
MAX_CONTINUATIONS = 5


def output_tokens(settings: Settings, endpoint: Endpoint) -> int:
    if settings.max_output_tokens is not None:
        return settings.max_output_tokens
    most = endpoint.info.output_limit
    plan = endpoint.thinking(most)
    room = plan.budget
    if plan.mode == "adaptive":
        room = THINKING_TOKENS * (3 if plan.effort in ("xhigh", "max") else 1)
    return min(DEFAULT_OUTPUT_TOKENS + room, most)


def require_known_price(budget: float | None, endpoint: Endpoint) -> None:
    if budget is not None and not endpoint.info.prices:
        raise UsageError(
            f"A budget cannot be kept, as the price of {endpoint.model} is unknown. "
            f"Set models.{endpoint.model}.inputPrice and .outputPrice."
        )


def require_allowance(settings: Settings, turn: Turn) -> None:
    """Raise unless another model call is allowed."""
    if settings.max_turns is not None and turn.model_calls >= settings.max_turns:
        raise LimitError(
            f"Reached the limit of {counted(settings.max_turns, 'model call')}. "
            "Go on with --continue, or raise --max-turns."
        )


def require_money(settings: Settings, run_spend: Spend) -> None:
    spent = run_spend.known_cost_usd
    if settings.max_budget is not None and spent >= settings.max_budget:
        raise LimitError(
            f"Spent ${spent:.4f} of the ${settings.max_budget:g} budget. "
            "Go on with --continue, or raise --budget."
        )


class RepeatGuard:
    """Notices a model that sends the same failing call in one reply after another."""

    def __init__(self) -> None:
        self._streaks: dict[tuple[str, bytes], int] = {}
        self._succeeded: set[tuple[str, bytes]] = set()

    def nudge(self, calls: list[ToolCall], results: list[ToolResult]) -> str | None:
        keys = [(call.name, _canonical(call.arguments)) for call in calls]
        failed = [key for key, result in zip(keys, results, strict=True) if result.is_error]
        succeeded = set(keys) - set(failed)
        # New work that succeeded beside it, such as an edit before a test run, is progress.
        previous = {} if succeeded - self._succeeded else self._streaks
        self._succeeded = succeeded
        self._streaks = {key: previous.get(key, 0) + 1 for key in failed}
        for (name, _), streak in sorted(self._streaks.items(), key=lambda item: -item[1]):
            if streak >= STOP_AFTER_FAILURES:
                raise LimitError(
                    f"The model sent the same failing {name} call {streak} times. "
                    "Give it a hint with --continue, or try a stronger --model."
                )
            if streak % NUDGE_AFTER_FAILURES == 0:
                return (
                    f"That {name} call has failed {streak} times in a row and will fail again. "
                    "Read the error and try something else, or say what blocks you."
                )
        return None


def _canonical(arguments: str) -> bytes:
    try:
        return msgspec.json.encode(msgspec.json.decode(arguments), order="sorted")
    except (msgspec.DecodeError, RecursionError):
        return arguments.encode()


class Continuation:
    """Joins the parts of an answer that the output limit cut, while that is getting anywhere."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._sizes: list[int] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def add(self, message: Message) -> None:
        self._parts.append(message.text)
        # In characters, since every reply that is cut off has used the same number of tokens.
        self._sizes.append(len(message.text) + sum(len(call.arguments) for call in message.calls))

    def require_progress(self) -> None:
        is_fading = len(self._sizes) > 1 and self._sizes[-1] * 2 < self._sizes[-2]
        if is_fading or len(self._parts) > MAX_CONTINUATIONS:
            raise LimitError(
                "The answer is incomplete: the output limit kept cutting it off. "
                "Raise maxOutputTokens, or ask for less at once."
            )
