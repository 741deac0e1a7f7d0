"""What the index knows of a file."""

from enum import IntEnum

import msgspec

CALLABLE_KINDS = frozenset(
    {"function", "method", "subroutine", "constructor", "macro", "declaration", "program"}
)
TYPE_KINDS = frozenset({"class", "struct", "interface", "trait", "enum", "impl"})
VALUE_KINDS = frozenset({"variable", "constant"})
TOP_LEVEL = -1
UNKNOWN_RECEIVER = "?"
LENGTH_BYTES = 4


class Role(IntEnum):
    USE = 0
    CALL = 1
    IMPORT = 2


class Reach(IntEnum):
    """How a symbol is reached: by its name, through a type, or only from within a function."""

    GLOBAL = 0
    MEMBER = 1
    LOCAL = 2


class Definition(msgspec.Struct, array_like=True, gc=False):
    """The fields are in the order of the table's columns."""

    # Its place among the file's definitions, which are in the order of the text.
    number: int
    parent: int
    name: str
    kind: str
    # The dotted names of what holds it.
    container: str
    reach: int
    line: int
    end_line: int
    # What follows the name, such as parameters or base classes.
    signature: str


class Mention(msgspec.Struct, array_like=True, frozen=True, gc=False):
    line: int
    # The number of the innermost definition that holds it.
    owner: int
    role: Role
    # The name before the dot. It is empty if there is no dot.
    receiver: str


class FileFacts(msgspec.Struct, array_like=True):
    digest: bytes = b""
    # Why the file is not indexed.
    problem: str = ""
    language: str = ""
    family: str = ""
    lines: int = 0
    definitions: list[Definition] = []
    # By name: a list of Mention in MessagePack, which is stored as it comes.
    mentions: dict[str, bytes] = {}


def framed(message: bytes) -> bytes:
    """As it travels to or from a worker."""
    return len(message).to_bytes(LENGTH_BYTES) + message
