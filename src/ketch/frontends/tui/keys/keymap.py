"""Which action a sequence of keys stands for."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

Context = Literal["global", "prompt", "normal", "transcript", "dialog"]
Keys = tuple[str, ...]
LEADER = "space"


class Binding(msgspec.Struct, frozen=True):
    keys: Keys
    # An action's name, or a slash command.
    action: str
    context: Context


class Keymap:
    def __init__(self, bindings: list[Binding]) -> None:
        self._bindings = bindings

    def action(self, contexts: Sequence[Context], keys: Keys) -> str | None:
        """None also where the keys only begin a sequence that takes precedence."""
        first = next((b for b in self._active(contexts) if b.keys[: len(keys)] == keys), None)
        return first.action if first is not None and first.keys == keys else None

    def continuing(self, contexts: Sequence[Context], keys: Keys) -> list[Binding]:
        longer = (b for b in self._active(contexts) if len(b.keys) > len(keys))
        return [binding for binding in longer if binding.keys[: len(keys)] == keys]

    def keys_for(self, action: str) -> str:
        return next((" ".join(b.keys) for b in self._bindings if b.action == action), "")

    def by_context(self) -> dict[Context, dict[str, list[str]]]:
        grouped: dict[Context, dict[str, list[str]]] = {}
        for binding in self._bindings:
            actions = grouped.setdefault(binding.context, {})
            actions.setdefault(binding.action, []).append(" ".join(binding.keys))
        return grouped

    def _active(self, contexts: Sequence[Context]) -> Iterator[Binding]:
        for context in contexts:
            for binding in self._bindings:
                # Leader sequences serve the transcript as they do vim's normal mode.
                is_leader = binding.context == "normal" and binding.keys[0] == LEADER
                if binding.context == context or (is_leader and context == "transcript"):
                    yield binding
