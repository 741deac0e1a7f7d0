"""What a server answers, as text and images for the model."""

import asyncio
import json
from base64 import b64decode
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from mcp import types

from ketch.text import human_size, one_line, well_formed

MAX_IMAGES = 20
_COMPARED_VALUES = 200
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp")


class Shown(msgspec.Struct, frozen=True):
    text: str
    images: list[bytes]


async def of_call(result: types.CallToolResult) -> Shown:
    return await asyncio.to_thread(render, result.content, result.structured_content)


async def of_resource(result: types.ReadResourceResult) -> Shown:
    return await asyncio.to_thread(render, result.contents)


async def of_prompt(result: types.GetPromptResult) -> str:
    """One message from the person. Other speakers are named in it."""
    has_speakers = any(message.role != "user" for message in result.messages)
    parts = []
    for message in result.messages:
        text = await asyncio.to_thread(_text_of, message.content, None)
        parts.append(f"{message.role}: {text}" if has_speakers else text)
    return well_formed("\n\n".join(parts))


def render(blocks: Iterable[object], structured: object = None) -> Shown:
    images: list[bytes] = []
    parts = [_text_of(block, images) for block in blocks]
    if structured is not None:
        compact = json.dumps(structured, ensure_ascii=False, separators=(",", ":"))
        # Servers send the same data twice, for clients that read only text.
        parts = [compact if _is_json_of(part, structured) else part for part in parts]
        if compact not in parts and not _says_all_of("\n".join(parts), structured):
            parts.append(compact)
    return Shown(well_formed("\n".join(parts)) or "[No content]", images)


def _text_of(block: object, images: list[bytes] | None) -> str:
    match block:
        case types.TextContent() | types.TextResourceContents():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _binary(block.data, block.mime_type, images)
        case types.BlobResourceContents():
            return _binary(block.blob, block.mime_type or "binary", images)
        case types.EmbeddedResource():
            return f"[Resource {block.resource.uri}]\n{_text_of(block.resource, images)}"
        case types.ResourceLink():
            return f"[Resource {block.uri}: {one_line(block.description or block.name)}]"
    return "[Content of an unknown kind]"


def _binary(encoded: str, kind: str, images: list[bytes] | None) -> str:
    try:
        data = b64decode(encoded)
    except ValueError:
        return f"[{kind}: not valid base64]"
    if kind in _IMAGE_TYPES and images is not None and len(images) < MAX_IMAGES:
        images.append(data)
        return f"[Image {len(images)}]"
    if kind.startswith("text/") or kind.endswith(("json", "xml", "yaml")):
        return data.decode("utf-8", "replace")
    return f"[{kind}, {human_size(len(data))}: not shown]"


def _is_json_of(text: str, structured: object) -> bool:
    try:
        return bool(json.loads(text) == structured)
    except (ValueError, RecursionError):
        return False


def _says_all_of(text: str, structured: object) -> bool:
    values = islice(_values(structured), _COMPARED_VALUES)
    return bool(text) and all(str(each) in text or json.dumps(each) in text for each in values)


def _values(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    else:
        yield value
