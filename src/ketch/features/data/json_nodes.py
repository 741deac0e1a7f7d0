"""JSON values, whole or still being read."""

from collections import deque
from collections.abc import Iterator
from typing import TypeAlias

import msgspec


class Number(str):
    """A number as it is written."""

    __slots__ = ()


class Branch(msgspec.Struct, frozen=True):
    """An array or object that is still being read. Its children can be had once."""

    is_object: bool
    children: "Iterator[tuple[str | int, Node]]"


# An object is a tuple of its members.
Node: TypeAlias = "Branch | tuple[tuple[str, Node], ...] | list[Node] | str | bool | None"


def as_branch(node: Node) -> Branch | None:
    if isinstance(node, tuple):
        return Branch(True, iter(node))
    if isinstance(node, list):
        return Branch(False, enumerate(node))
    return node if isinstance(node, Branch) else None


def finish(node: Node) -> None:
    if isinstance(node, Branch):
        deque(node.children, maxlen=0)
