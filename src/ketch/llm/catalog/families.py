"""What a model's name tells: all that its first request needs, and that no price list has."""

import re
from functools import cache
from pathlib import Path

import msgspec

from ketch.llm.catalog.facts import Controls, ModelInfo
from ketch.llm.globs import matches_any

_FILE = Path(__file__).parent.parent / "data" / "families.json"


class _Family(msgspec.Struct, forbid_unknown_fields=True):
    match: list[str]
    output_limit: int
    controls: Controls = Controls()
    sees_images: bool = True


def look_up(model_id: str) -> ModelInfo | None:
    name = makers_name(model_id)
    for family in _families():
        if matches_any(name, family.match):
            return ModelInfo(
                output_limit=family.output_limit,
                controls=family.controls,
                sees_images=family.sees_images,
                is_output_limit_known=True,
            )
    return None


def makers_name(model_id: str) -> str:
    """Without what a host adds, as in anthropic/claude-opus-5.5 or us.anthropic.claude-opus-5-5."""
    name = model_id.lower().rpartition("/")[2]
    name = re.sub(r"^(?:[a-z]+\.|us-gov\.){1,2}(?=[a-z])", "", name)
    return name.replace(".", "-") if name.startswith("claude") else name


@cache
def _families() -> list[_Family]:
    return msgspec.json.decode(_FILE.read_bytes(), type=list[_Family])
