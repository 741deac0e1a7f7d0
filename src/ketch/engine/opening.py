"""Begin a turn: close what the last one left open, freeze the prefix, and store the prompt."""

from base64 import b64encode

from ketch.engine.entries import Entry, Prefix, UserInput
from ketch.engine.events import Prompt
from ketch.engine.runtime import Runtime
from ketch.errors import UsageError
from ketch.llm.history import MAX_IMAGE_BASE64
from ketch.llm.messages import Block, Image, Text
from ketch.text import well_formed

MAX_PROMPT_CHARACTERS = 10_000_000
_IMAGE_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
}


def user_input(prompt: Prompt) -> UserInput:
    if not prompt.text.strip():
        raise UsageError("The prompt is empty.")
    if len(prompt.text) > MAX_PROMPT_CHARACTERS:
        raise UsageError("The prompt is over 10 million characters. Name a file in it instead.")
    images: list[Block] = [_image(data) for data in prompt.images]
    return UserInput([*images, Text(well_formed(prompt.text))])


def _image(data: bytes) -> Image:
    encoded = b64encode(data).decode()
    if len(encoded) > MAX_IMAGE_BASE64:
        raise UsageError("An image is over 3.7 MB, which providers refuse. Scale it down.")
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":  # WAV and AVI are RIFF too
        return Image("image/webp", encoded)
    for signature, media_type in _IMAGE_TYPES.items():
        if data.startswith(signature):
            return Image(media_type, encoded)
    raise UsageError("An image is not a PNG, JPEG, GIF or WebP file.")


async def open_turn(runtime: Runtime, prompt: UserInput) -> None:
    conversation = runtime.conversation
    opening: list[Entry] = [*conversation.unanswered_calls()]
    if conversation.prefix is None or conversation.prefix.model != runtime.endpoint.name:
        opening.append(await _freeze_prefix(runtime))
    for opener in runtime.seams.turn_openers:
        await opener()
    notes = [entry for entry in runtime.inbox if not isinstance(entry, UserInput)]
    # A steer that is already waiting was sent after the prompt.
    steers = [entry for entry in runtime.inbox if isinstance(entry, UserInput)]
    runtime.inbox.clear()
    await conversation.append(*opening, *notes, prompt, *steers)


async def _freeze_prefix(runtime: Runtime) -> Prefix:
    sections = [await source() for source in runtime.seams.system_sections]
    system = well_formed("\n\n".join(section for section in sections if section))
    return Prefix(runtime.endpoint.name, system, runtime.tools.registry.specs(runtime.lean))
