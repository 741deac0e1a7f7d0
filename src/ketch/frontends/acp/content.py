"""A prompt's blocks, as ketch takes them."""

import base64
from collections.abc import Sequence
from html import escape
from urllib.parse import unquote

import msgspec
from acp import schema

from ketch.engine.image_kinds import image_block, media_type_of
from ketch.engine.secrets import Secrets
from ketch.errors import UsageError

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


class Input(msgspec.Struct):
    # What the person wrote, with each resource named in its place.
    typed: str = ""
    embedded: list[str] = []
    images: list[bytes] = []
    # Linked files, which are still to be read.
    files: list[str] = []

    @property
    def text(self) -> str:
        typed = self.typed if self.typed.strip() or not self.images else "See the image."
        return "\n\n".join([typed, *self.embedded])


def parse(blocks: Sequence[Block], secrets: Secrets) -> Input:
    """This blocks."""
    given = Input()
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                _add_words(given, block.text)
            case schema.ImageContentBlock():
                given.images.append(_decoded(block.data, "An image"))
            case schema.ResourceContentBlock():
                _add_words(given, f"[{block.name}]({block.uri})")
                if path := _local_path(block.uri):
                    given.files.append(path)
            case schema.EmbeddedResourceContentBlock():
                _add_words(given, block.resource.uri)
                _embed(given, block.resource, secrets)
            case _:
                raise UsageError("ketch takes text, images and resources, but no audio.")
    for image in given.images:
        image_block(image)  # refuses a bad one before any file is attached
    return given


def _add_words(given: Input, words: str) -> None:
    touches = given.typed[-1:].strip() and words[:1].strip()
    given.typed += f" {words}" if touches else words


def _embed(
    given: Input,
    resource: schema.TextResourceContents | schema.BlobResourceContents,
    secrets: Secrets,
) -> None:
    if isinstance(resource, schema.TextResourceContents):
        text = resource.text
    else:
        data = _decoded(resource.blob, resource.uri)
        if media_type_of(data):
            given.images.append(data)
            return
        text = "(Binary content, left out.)" if b"\0" in data else data.decode(errors="replace")
    given.embedded.append(
        f'<resource uri="{escape(resource.uri)}">\n{secrets.redact(text)}\n</resource>'
    )


def _decoded(text: str, subject: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise UsageError(f"{subject} is not valid base64: {error}.") from error


def _local_path(uri: str) -> str | None:
    for start in ("file:///", "file://localhost/"):
        if uri.startswith(start):
            path = uri.removeprefix(start).partition("#")[0].partition("?")[0]
            return f"/{unquote(path)}"
    return None
