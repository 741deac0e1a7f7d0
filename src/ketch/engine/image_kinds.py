"""Tell an image by its first bytes."""

from base64 import b64encode

from ketch.errors import UsageError
from ketch.llm.messages import Image

MAX_IMAGE_BYTES = 50_000_000
_IMAGE_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
}


def media_type_of(data: bytes) -> str | None:
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":  # WAV and AVI are RIFF too
        return "image/webp"
    return next((kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)), None)


def image_block(data: bytes) -> Image:
    """Only its kind and size are checked here. It is opened and scaled as it is taken in."""
    if len(data) > MAX_IMAGE_BYTES:
        raise UsageError("An image is over 50 MB. Scale it down.")
    if (media_type := media_type_of(data)) is None:
        raise UsageError("An image is not a PNG, JPEG, GIF or WebP file.")
    return Image(media_type, b64encode(data).decode())
