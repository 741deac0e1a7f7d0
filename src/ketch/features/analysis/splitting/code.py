"""Source code: cut at definitions, and given with its imports."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from ketch.engine.workspace import Workspace
from ketch.features.analysis.inputs import Input
from ketch.features.analysis.splitting import text
from ketch.features.analysis.splitting.spans import Cut, Job
from ketch.features.analysis.splitting.text import Break
from ketch.features.analysis.watch import Watch
from ketch.features.code import languages, pool
from ketch.features.code.facts import TOP_LEVEL, Definition, Reach
from ketch.features.code.project import Project
from ketch.features.code.sources import MAX_SOURCE_BYTES
from ketch.text import byte_length, first_bytes

MAX_LINES = 300
_MAX_CONTEXT_BYTES = 4000
_IMPORT = re.compile(
    r"^(?:(?:from \S+ )?import\b[^\n({]*(?:\((?:[^()]|\([^()]*\))*+\)|\{[^}]*\})?"
    r"|(?:pub(?:\(\w+\))? )?(?:use [^;]{1,2000}|mod \w+|extern crate [\w ]+);"
    r"|(?:const|let|var) (?:\{[^{}]{1,2000}\})?[^\n]{1,200}\brequire\("
    r"|#\s*include\b|using \w|package \w|require\b"
    r"|[ \t]+(?i:use) \w+(?=,|\s*$)).*",
    re.MULTILINE,
)
# Decorators and comments belong to the definition below them.
_PREAMBLE = re.compile(rb"\s*(@|#|//|/\*|\*|!|template\b)")


def is_whole(job: Job) -> bool:
    """Whether it makes one span, and so needs no parsing."""
    if job.source.size > job.room:
        return False
    lines = os.pread(job.stream.fileno(), job.source.size, 0).count(b"\n") + 1
    return lines <= MAX_LINES and job.source.size + lines * text.margin(job) <= job.room


def definitions_in(
    sources: list[Input], workspace: Workspace, scratch: Path, watch: Watch
) -> dict[Path, list[Definition]]:
    """Of the files that the code index's parsers can read."""
    project = Project(workspace, scratch)
    project.stop = watch.stop
    project.folder.mkdir(exist_ok=True)
    paths = {
        os.fsencode(os.path.relpath(source.path, project.root)): source.path
        for source in sources
        if languages.suffix_of(source.path.name) in languages.BY_SUFFIX
    }
    with closing(pool.parse_all(project, list(paths))) as results:
        return {paths[name]: facts.definitions for name, facts in results if not facts.problem}


def split(job: Job, definitions: list[Definition] | None) -> Iterator[Cut]:
    if is_whole(job):
        yield Cut(text.at_breaks(job, job.room, _by_indentation), text.numbered)
        return
    head = os.pread(job.stream.fileno(), MAX_SOURCE_BYTES, 0)
    source = head.decode("utf-8", "replace").replace("\r\n", "\n")
    imports = "\n".join(each.rstrip() for each in _IMPORT.findall(source))
    context = f"The file's imports:\n{imports}\n" if imports else ""
    context = first_bytes(context, min(job.room // 4, _MAX_CONTEXT_BYTES)).rpartition("\n")[0]
    rank: text.Ranker = _by_indentation
    if definitions:
        rank = partial(_by_definition, _starts(definitions, head.split(b"\n")))
    spans = text.at_breaks(job, job.room - byte_length(context), rank, MAX_LINES)
    yield Cut(spans, text.numbered, context)


def _starts(definitions: list[Definition], lines: list[bytes]) -> dict[int, Break]:
    starts: dict[int, Break] = {}
    for each in definitions:
        if each.reach == Reach.LOCAL:
            continue
        line = min(each.line, len(lines))
        while line > 1 and _PREAMBLE.match(lines[line - 2]):
            line -= 1
        starts.setdefault(line, Break.OUTER if each.parent == TOP_LEVEL else Break.INNER)
    return starts


def _by_definition(
    starts: dict[int, Break], number: int, before: bytes, _line: bytes, _after: bytes
) -> Break:
    return starts.get(number, Break.NONE if before.strip() else Break.PARAGRAPH)


def _by_indentation(_number: int, before: bytes, line: bytes, _after: bytes) -> Break:
    if before.strip() or not line.strip():
        return Break.NONE
    return Break.PARAGRAPH if line[:1].isspace() else Break.OUTER
