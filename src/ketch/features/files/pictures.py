"""An image file as a result. It blocks."""

import io
import re
import warnings
from base64 import b64decode
from pathlib import Path

from PIL import Image as Pillow

from ketch.engine import images
from ketch.engine.image_kinds import MAX_IMAGE_BYTES, image_block
from ketch.engine.tools import ToolResult
from ketch.errors import ToolError, UsageError


def read_image(path: Path, name: str) -> ToolResult:
    with path.open("rb") as file:
        data = file.read(MAX_IMAGE_BYTES + 1)
    try:
        fitted = b64decode(images.fitted(image_block(data)).base64)
    except UsageError as error:
        reason = re.sub(r" <_io\.BytesIO[^>]*>", "", str(error))
        raise ToolError(f"{name} is a binary file that cannot be shown. {reason}") from error
    size, sent = _size(data), _size(fitted)
    remark = f", shown at {sent}" if sent != size else ""
    return ToolResult(f"[Image, {size}{remark}]", images=[fitted])


def _size(data: bytes) -> str:
    with warnings.catch_warnings(action="ignore"), Pillow.open(io.BytesIO(data)) as picture:
        return f"{picture.width}x{picture.height}"
