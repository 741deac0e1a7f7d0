"""Find the records of a JSON document."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from ketch.features.analysis import fields
from ketch.features.analysis.splitting.json_walk import BadJsonError, Walk
from ketch.features.analysis.splitting.spans import MAX_RECORD_BYTES, Container, Span
from ketch.features.data import formats
from ketch.features.data.source import CHUNK_BYTES

_SAMPLED_VALUES = 5000
# An object holds records by their ids if this many of its members, and this share, start alike.
_LEAST_KEYED = 10
_SHARE_ALIKE = 0.8


def spans_in(stream: BinaryIO, size: int) -> Iterator[Span]:
    """The values of a series, or else of the outermost arrays and objects of records."""
    head = os.pread(stream.fileno(), CHUNK_BYTES, 0).decode("utf-8", "replace")
    is_series = formats.of_json_content(head) == "jsonl"
    keyed = set() if is_series else _objects_of_records(stream, size)

    def holds_records(container: Container) -> bool:
        return container.type == "array" or (
            container.type == "object" and container.pointer in keyed
        )

    def opens(inside: Container, _first: str) -> bool:
        return not (is_series or holds_records(inside))

    with suppress(BadJsonError):  # it was named when the file was split
        for span in Walk(stream, size, MAX_RECORD_BYTES, opens).values():
            if span.container and (
                span.container.type == "series" or holds_records(span.container)
            ):
                yield span


def record_at(stream: BinaryIO, span: Span) -> object:
    value = _decoded(stream, span)
    if _is_member(span) and isinstance(value, dict):
        (value,) = value.values()
    return value


def _is_member(span: Span) -> bool:
    return span.container is not None and span.container.type == "object"


def _decoded(stream: BinaryIO, span: Span) -> object:
    """A member is given as an object of its own."""
    if span.end - span.start > MAX_RECORD_BYTES:
        return fields.NOT_JSON
    data = os.pread(stream.fileno(), span.end - span.start, span.start)
    return fields.parsed(b"{" + data + b"}" if _is_member(span) else data)


def _objects_of_records(stream: BinaryIO, size: int) -> set[str]:
    """Their pointers, as far as the file's start shows them."""
    first_keys: defaultdict[str, Counter[str]] = defaultdict(Counter)
    seen = {""}
    # An array among the members is more likely to hold the records.
    with_arrays = set()
    walk = Walk(stream, size, MAX_RECORD_BYTES, lambda inside, _: inside.type != "array")
    with suppress(BadJsonError):
        for span in islice(walk.values(), _SAMPLED_VALUES):
            if span.container is None or span.container.pointer in seen:
                continue
            seen.add(span.container.pointer)
            parent = span.container.pointer.rpartition("/")[0]
            if not _is_member(span):
                with_arrays.add(parent)
            elif isinstance(member := _decoded(stream, span), dict):
                first_keys[parent].update(member.keys())
    return {
        pointer
        for pointer, keys in first_keys.items()
        if pointer not in with_arrays
        and max(keys.values()) >= max(_LEAST_KEYED, keys.total() * _SHARE_ALIKE)
    }
