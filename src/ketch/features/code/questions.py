"""What can be asked of the index, and the shape of an answer. `--json` prints these."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Operation = Literal[
    "search", "refs", "context", "impact", "trace", "outline", "structure", "hotspots"
]
ABOUT_A_NAME = ("search", "refs", "context", "impact", "trace")
MAX_DEPTH = 10
MAX_LIMIT = 10_000
MAX_NAME_LENGTH = 500
DEFAULT_DEPTH = 2
_DEFAULT_LIMITS = {"search": 20, "hotspots": 20, "context": 80, "outline": 150}
_USUAL_LIMIT = 40


class Question(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    op: Operation
    name: str = ""
    path: str = ""
    depth: Annotated[int, Meta(ge=1, le=MAX_DEPTH)] = DEFAULT_DEPTH
    # 0 is the operation's own default.
    limit: Annotated[int, Meta(ge=0, le=MAX_LIMIT)] = 0
    offset: Annotated[int, Meta(ge=0)] = 0

    @property
    def page(self) -> slice:
        limit = self.limit or _DEFAULT_LIMITS.get(self.op, _USUAL_LIMIT)
        return slice(self.offset, self.offset + limit)


class Row(msgspec.Struct, omit_defaults=True):
    """A definition, a place where one is used, or a folder."""

    path: str
    line: int = 0
    end_line: int = 0
    kind: str = ""
    # For a use, the definition that holds it.
    name: str = ""
    signature: str = ""
    # A line of source.
    text: str = ""
    depth: int = 0
    # What a caller uses.
    uses: str = ""
    # The name may mean something else.
    uncertain: bool = False
    definitions: int = 0
    references: int = 0
    files: int = 0
    lines: int = 0
    symbols: int = 0
    languages: list[str] = []


class Answer(msgspec.Struct, omit_defaults=True):
    op: Operation
    # One page of the results.
    rows: list[Row]
    total: int
    offset: int
    notes: list[str]
    # What the name was taken to mean, best first.
    definitions: list[Row] = []
    callers: list[Row] = []
    callees: list[Row] = []
