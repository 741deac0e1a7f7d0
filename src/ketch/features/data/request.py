"""The Data tool's arguments."""

from typing import Annotated, Literal

from msgspec import Meta, field

from ketch.engine.tools import Parameters
from ketch.features.data.formats import Format

Quotes = Literal["double", "single", "backslash", "none"]


class DataParameters(Parameters, frozen=True):
    op: Literal["inspect", "select", "validate"]
    path: str
    columns: list[str] = field(default_factory=list)
    offset: Annotated[int, Meta(ge=0, le=2**53)] = 0
    limit: Annotated[int, Meta(ge=1, le=2**53)] = 20
    pointer: str = ""
    format: Format | None = None
    delimiter: str = ""
    header: Annotated[int, Meta(ge=0, le=2**53)] | None = None
    quotes: Quotes | None = None
    encoding: str = ""
