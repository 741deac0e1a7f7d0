"""Take input in: a prompt that begins a turn, and what arrives while it runs."""

import asyncio
from typing import Literal

from ketch.engine.entries import Entry, Prefix, TurnBegan, UserInput
from ketch.engine.events import Prompt, SteerChanged
from ketch.engine.image_kinds import image_block
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, UsageError
from ketch.llm.messages import Block, Image, Message, Text
from ketch.text import well_formed

MAX_PROMPT_CHARACTERS = 10_000_000


def user_input(prompt: Prompt) -> UserInput:
    if not prompt.text.strip():
        raise UsageError("The prompt is empty.")
    if len(prompt.text) > MAX_PROMPT_CHARACTERS:
        raise UsageError("The prompt is over 10 million characters. Name a file in it instead.")
    images: list[Block] = [image_block(data) for data in prompt.images]
    return UserInput([*images, Text(well_formed(prompt.text))])


async def open_turn(runtime: Runtime, prompt: UserInput | None) -> None:
    """Without a prompt, a feature has something for the first request."""
    if prompt is not None:
        await _admit(runtime, prompt)
    opening: list[Entry] = [*runtime.conversation.unanswered_calls(), TurnBegan()]
    opening += await new_prefix(runtime)
    for opener in runtime.seams.turn_openers:
        await opener()
    notes: list[Entry] = [entry for entry in runtime.inbox if not isinstance(entry, UserInput)]
    # A steer that is already waiting was sent after the prompt.
    runtime.inbox[:] = [entry for entry in runtime.inbox if isinstance(entry, UserInput)]
    await _store(runtime, [*opening, *notes, *filter(None, [prompt])], from_inbox=notes)


def queue_steer(runtime: Runtime, steer: Prompt) -> None:
    entry = user_input(steer)
    runtime.inbox.append(entry)
    _announce(runtime, entry, "queued")


def take_back_steer(runtime: Runtime) -> None:
    for position in reversed(range(len(runtime.inbox))):
        if isinstance(runtime.inbox[position], UserInput):
            _announce(runtime, runtime.inbox.pop(position), "withdrawn")
            return


async def take_in_waiting_input(runtime: Runtime) -> None:
    while runtime.inbox:  # more may arrive meanwhile
        waiting = runtime.inbox[:]
        verdicts = {id(entry): await _is_admitted(runtime, entry) for entry in waiting}
        # One may have been taken back while the guards ran.
        judged = [entry for entry in runtime.inbox if id(entry) in verdicts]
        runtime.inbox[:] = [entry for entry in runtime.inbox if id(entry) not in verdicts]
        for entry in judged:
            if not verdicts[id(entry)]:
                _announce(runtime, entry, "withdrawn")
        admitted = [entry for entry in judged if verdicts[id(entry)]]
        await _store(runtime, admitted, from_inbox=admitted)


def withdraw_steers(runtime: Runtime) -> None:
    """They cannot be stored. Left waiting, they would come after the next prompt."""
    for entry in runtime.inbox:
        _announce(runtime, entry, "withdrawn")
    runtime.inbox[:] = [entry for entry in runtime.inbox if not isinstance(entry, UserInput)]


async def _store(runtime: Runtime, new: list[Entry], from_inbox: list[Entry]) -> None:
    """A steer is `taken` only once it is stored. If that fails, notes wait for the next try."""
    committed = runtime.conversation.commit(*new)
    try:
        await asyncio.shield(committed)
    finally:
        if not committed.done():  # a cancel has come first
            await asyncio.wait([committed])
        if committed.exception() is None:
            for entry in from_inbox:
                _announce(runtime, entry, "taken")
        else:
            runtime.inbox[:0] = from_inbox
            withdraw_steers(runtime)


def _announce(
    runtime: Runtime, entry: Entry, state: Literal["queued", "taken", "withdrawn"]
) -> None:
    if isinstance(entry, UserInput):
        images = sum(isinstance(block, Image) for block in entry.blocks)
        runtime.bus.emit(SteerChanged(Message("user", entry.blocks).text, state, images))


async def _is_admitted(runtime: Runtime, entry: Entry) -> bool:
    try:
        if isinstance(entry, UserInput):
            await _admit(runtime, entry)
    except KetchError as error:
        runtime.warn(str(error))
        return False
    return True


async def _admit(runtime: Runtime, prompt: UserInput) -> None:
    """Scale its images where they are, and put it to the guards. A refusal raises."""
    for at, block in enumerate(prompt.blocks):
        if isinstance(block, Image):
            from ketch.engine import images

            prompt.blocks[at] = await asyncio.to_thread(images.fitted, block)
    for guard in [*runtime.seams.prompt_guards, *runtime.seams.prompt_watchers]:
        await guard(Message("user", prompt.blocks).text)


async def new_prefix(runtime: Runtime) -> list[Prefix]:
    """One if the conversation has none for the model, the agent and the team in use."""
    prefix, endpoint = runtime.conversation.prefix, runtime.endpoint
    runtime.tools.lean = endpoint.info.lean
    agent, is_of_team = runtime.persona.name, runtime.is_of_team
    wanted = (endpoint.name, agent, is_of_team)
    if prefix is not None and (prefix.model, prefix.agent, prefix.is_of_team) == wanted:
        return []
    sections = [await source() for source in runtime.seams.system_sections]
    system = well_formed("\n\n".join(section for section in sections if section))
    tools = runtime.tools.registry.specs(endpoint.info.lean)
    return [Prefix(endpoint.name, system, tools, endpoint.stands_in_for, agent, is_of_team)]
