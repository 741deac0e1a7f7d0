"""Real images, since ketch checks them by their content."""

import io
import random

from PIL import Image


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def noise(width, height):
    """It does not compress, like a photograph."""
    return Image.frombytes("RGB", (width, height), random.Random(1).randbytes(width * height * 3))


PNG = saved(Image.new("RGB", (8, 8), "red"))
