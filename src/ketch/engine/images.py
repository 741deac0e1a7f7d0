"""Check an image by its content, and bring it down to what a model can use. It blocks."""

import io
import re
import warnings
import zlib
from base64 import b64decode, b64encode
from typing import TYPE_CHECKING

from ketch.engine.image_kinds import image_block
from ketch.errors import UsageError
from ketch.llm.messages import Image

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_BYTES = 500_000
# Providers scale a larger one down themselves, or refuse it once a conversation has many.
MAX_SIDE = 2000
MAX_PIXELS = 200_000_000
MAX_IN_RESULT = 20
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_QUALITIES = (85, 70, 55)
_ORIENTATION_TAG = 0x0112


def of_result(files: list[bytes]) -> tuple[list[Image], list[str]]:
    """A tool's images that can be sent, and what is wrong with the others."""
    images, problems = [], []
    for data in files[:MAX_IN_RESULT]:
        try:
            images.append(fitted(image_block(data)))
        except UsageError as error:
            problems.append(str(error))
    if len(files) > MAX_IN_RESULT:
        problems.append(f"A result holds at most {MAX_IN_RESULT} images.")
    return images, problems


def fitted(image: Image) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps

    data = b64decode(image.base64)
    if (sound := _without_damaged_extras(data)) != data:
        data, image = sound, Image(image.media_type, b64encode(sound).decode())
    try:
        with warnings.catch_warnings(action="ignore"):  # of sizes, which are checked here
            picture = Pillow.open(io.BytesIO(data), formats=_FORMATS)
            size = picture.size
            if size[0] * size[1] > MAX_PIXELS:
                raise UsageError("An image has over 200 million pixels. Scale it down.")
            is_upright = picture.getexif().get(_ORIENTATION_TAG, 1) == 1
            picture.draft("RGB", (MAX_SIDE, MAX_SIDE))
            picture.load()
            if len(data) <= MAX_BYTES and max(size) <= MAX_SIDE and is_upright:
                return image
            return _compressed(ImageOps.exif_transpose(picture))
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError) as error:
        cause = re.sub(r" <.*>", "", str(error))
        raise UsageError(f"An image is damaged, or too large to open ({cause}).") from error


def _without_damaged_extras(data: bytes) -> bytes:
    """Browsers pass over an optional part of a PNG whose checksum is wrong. Pillow stops at it."""
    kept, at = [data[:8]], 8
    while data.startswith(b"\x89PNG") and at < len(data):
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4])]
        is_optional = chunk[4:5].islower()
        if not is_optional or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept.append(chunk)
        at += len(chunk)
    return b"".join([*kept, data[at:]])


def _compressed(picture: "Picture") -> Image:
    from PIL import Image as Pillow

    if picture.mode.startswith("I"):  # 16 bits of grey, which a plain conversion would clip
        picture = picture.point(lambda value: value / 256).convert("L")
    picture = picture.convert("RGBA")
    side = min(MAX_SIDE, max(picture.size))
    while True:
        picture.thumbnail((side, side))
        # Text in a screenshot stays sharper as PNG, if that fits.
        if len(data := _saved(picture, "PNG")) <= MAX_BYTES:
            return Image("image/png", b64encode(data).decode())
        opaque = Pillow.new("RGB", picture.size, "white")
        opaque.paste(picture, mask=picture)
        for quality in _QUALITIES:
            if len(data := _saved(opaque, "JPEG", quality=quality)) <= MAX_BYTES:
                return Image("image/jpeg", b64encode(data).decode())
        side = side * 3 // 4


def _saved(picture: "Picture", kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()
