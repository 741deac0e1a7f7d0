"""Show, under a running Agent call, the latest calls of the agents that it waits for."""

import msgspec

from ketch import events
from ketch.frontends.tui.calls import Call, Calls
from ketch.frontends.tui.draw.blocks import Line
from ketch.frontends.tui.team.roster import Colours
from ketch.text import one_line, well_formed

_SHOWN_STEPS = 3


class _Delegation(msgspec.Struct):
    group: Calls
    call: Call
    # An agent's events do not name the call, so it is known by its first prompt.
    awaited_prompts: list[str] = []
    # By session id.
    addresses: dict[str, str] = {}
    has_steps: bool = False

    def expect(self, started: events.ToolStarted) -> None:
        if started.tool == "Agent":
            self.awaited_prompts.append(well_formed(str(started.input.get("prompt", ""))).strip())


class Delegations:
    def __init__(self, colours: Colours) -> None:
        self._colours = colours
        self._running: dict[str, _Delegation] = {}

    def begin(self, started: events.ToolStarted, group: Calls, call: Call) -> None:
        if started.tool == "Agent":
            self._running[call.id] = _Delegation(group, call)
            self._running[call.id].expect(started)

    def end(self, call_id: str) -> None:
        self._running.pop(call_id, None)

    def wait_for(self, address: str) -> bool:
        return any(address in each.addresses.values() for each in self._running.values())

    def take(self, wrapped: events.AgentEvent) -> None:
        event = wrapped.event
        if isinstance(event, events.TurnStarted):
            self._adopt(wrapped, event.prompt)
        elif isinstance(event, events.ToolStarted) and (own := self._of(wrapped.session_id)):
            own.expect(event)
            self._add_step(own, wrapped, f"{event.tool} {one_line(event.summary, 300)}")
            own.has_steps = True

    def _of(self, session_id: str) -> _Delegation | None:
        return next((each for each in self._running.values() if session_id in each.addresses), None)

    def _adopt(self, wrapped: events.AgentEvent, prompt: str) -> None:
        for delegation in self._running.values():
            if prompt in delegation.awaited_prompts:
                delegation.awaited_prompts.remove(prompt)
                delegation.addresses[wrapped.session_id] = wrapped.agent
                if not delegation.has_steps:
                    self._add_step(delegation, wrapped, "has started")
                return

    def _add_step(self, delegation: _Delegation, wrapped: events.AgentEvent, text: str) -> None:
        name = (f"{wrapped.agent}  ", self._colours.of(wrapped.session_id))
        step = Line((("    ", "base"), name, (text, "muted")))
        earlier = delegation.call.steps if delegation.has_steps else []
        delegation.call.steps = [*earlier, step][-_SHOWN_STEPS:]
        delegation.group.changed()
