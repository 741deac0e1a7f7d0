"""JSON by elements and JSON Lines by records. Each value is shown as written, with its place."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec

from ketch.engine.secrets import Secrets
from ketch.features.analysis import fields
from ketch.features.analysis.splitting import text
from ketch.features.analysis.splitting.json_walk import BadJsonError, Walk, below, decode_at, key_of
from ketch.features.analysis.splitting.spans import TORN, Cut, Excerpt, Job, Span, lines_of, packed
from ketch.text import byte_length, first_bytes

_SAMPLED_VALUES = 200
_MAX_SCHEMA_BYTES = 2000
_LINE_WRAPPING_BYTES = 20
_BRACKETS_BYTES = 4
_BETWEEN = re.compile(r"[ \t\r\n,:]*")


def lines(job: Job) -> Iterator[Cut]:
    opening = islice(lines_of(job.stream, 0, job.source.size), _SAMPLED_VALUES)
    context = _schema(job, (((), fields.parsed(line)) for line, _ in opening if line))
    spans = packed(job, _records(job), job.room - byte_length(context))
    yield Cut(spans, _render_lines, context)


def _records(job: Job) -> Iterator[Span]:
    start, extra = 0, text.margin(job) + _LINE_WRAPPING_BYTES
    for number, (line, size) in enumerate(lines_of(job.stream, 0, job.source.size), 1):
        cost = size
        if line and line.strip() and fields.parsed(line) is fields.NOT_JSON:
            fault = "not JSON" if line.endswith(b"\n") else TORN
            job.complain(f"{fault}, so the numbers leave it out", number)
            cost = len(msgspec.json.encode(line.decode("utf-8", "replace")))
        yield Span(start, start + size, number, number, cost + extra)
        start += size


def _render_lines(span: Span, excerpt: Excerpt, _secrets: Secrets) -> str:
    shown = []
    for number, line in enumerate(excerpt.text.split("\n"), span.line):
        if not line.strip():
            continue
        if fields.parsed(line.encode()) is fields.NOT_JSON:
            shown.append(f'{{"line":{number},"text":{msgspec.json.encode(line).decode()}}}')
        else:
            shown.append(f'{{"line":{number},"value":{line.strip()}}}')
    return "\n".join(shown)


def document(job: Job) -> Iterator[Cut]:
    context = _schema(job, _opening_values(job))
    room = job.room - byte_length(context) - _BRACKETS_BYTES
    last = Span(0, 0, 1, 1, 0)
    is_faulty = False

    def values() -> Iterator[Span]:
        nonlocal last, is_faulty
        try:
            for value in Walk(job.stream, job.source.size, room).values():
                last = value
                yield value
        except BadJsonError as error:
            fault = "the JSON is cut short" if error.is_at_end else "the JSON is malformed"
            job.complain(f"{fault}, so the rest is read as text and is in no number", error.line)
            is_faulty = True

    spans = packed(job, values(), room)
    bracketed = (msgspec.structs.replace(each, cost=each.cost + _BRACKETS_BYTES) for each in spans)
    yield Cut(bracketed, _render_values, context)
    if is_faulty:
        yield from text.prose(job, last.end, last.last_line)


def _opening_values(job: Job) -> Iterator[tuple[fields.Path, object]]:
    walk = Walk(job.stream, job.source.size, job.room, lambda inside, _: inside.type != "array")
    try:
        for span in islice(walk.values(), _SAMPLED_VALUES):
            if span.container and span.cost <= job.room:
                data = os.pread(job.stream.fileno(), span.end - span.start, span.start)
                path = tuple(span.container.pointer.split("/")[1:])
                if span.container.type == "object":
                    yield path, fields.parsed(b"{" + data + b"}")
                else:
                    yield (*path, "*"), fields.parsed(data)
    except BadJsonError:
        return  # the walk that splits the file names it


def _schema(job: Job, values: Iterable[tuple[fields.Path, object]]) -> str:
    types: dict[fields.Path, set[str]] = {}
    for prefix, value in values:
        if value is not fields.NOT_JSON:
            for path, leaf in fields.leaves(value, prefix):
                types.setdefault(path, set()).add(fields.type_of(leaf))
    rows = [
        f"{fields.name_of(path)}: {' or '.join(sorted(each))}\n" for path, each in types.items()
    ]
    whole = "The schema, from the file's start:\n" + "".join(rows) if rows else ""
    return first_bytes(whole, min(job.room // 5, _MAX_SCHEMA_BYTES)).rpartition("\n")[0]


def _render_values(span: Span, excerpt: Excerpt, secrets: Secrets) -> str:
    container = span.container
    assert container is not None
    source = excerpt.text.encode().decode("latin-1")
    shown: list[str] = []
    line, counted_to = span.line, 0
    tokens = _tokens(source)
    for start, end in tokens:
        line, counted_to = line + source.count("\n", counted_to, start), start
        pointer = key = ""
        if container.type == "object":
            key = key_of(source[start:end])
            pointer = below(container.pointer, key)
            start, end = next(tokens)
        elif container.type == "array":
            pointer = below(container.pointer, span.index + len(shown))
        value = source[start:end].encode("latin-1").decode()
        if key and value.startswith('"'):
            # Some secrets are known only by their key, which is not shown next to them.
            value = secrets.redact_part(f'"{key}": ', value, "")
        shown.append(f'{{"line":{line},"at":{json.dumps(pointer)},"value":{value}}}')
    return "[" + ",\n".join(shown) + "]"


def _tokens(source: str) -> Iterator[tuple[int, int]]:
    """Where each key and each value starts and ends."""
    end = 0
    while (gap := _BETWEEN.match(source, end)) and gap.end() < len(source):
        end = decode_at(source, gap.end())[1]
        yield gap.end(), end
