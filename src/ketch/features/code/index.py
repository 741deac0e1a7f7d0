"""Read the index. What is read is kept for the rest of one question."""

import os
import re
import sqlite3
from collections.abc import Set as AbstractSet

import msgspec

from ketch.features.code.database import DamagedError
from ketch.features.code.facts import TOP_LEVEL, VALUE_KINDS, Mention, Reach
from ketch.features.code.languages import key_of

_DEFINITION = "number, parent, name, kind, container, reach, line, end_line, signature"
_FILE = "id, path, family, problem"
_TEST_PATH = rb"(?i)(?:^|[/_.])(?:tests?|specs?|testdata|conftest)[/_.]|(?-i:Tests?\.java$)"
_FEW_LOOKUPS = 10
_FOLDER_MODULES = ("__init__", "index", "mod", "lib")
_mentions = msgspec.msgpack.Decoder(list[Mention])


class File(msgspec.Struct, frozen=True):
    id: int
    path: bytes
    family: str
    problem: str

    @property
    def is_test(self) -> bool:
        return re.search(_TEST_PATH, self.path) is not None

    @property
    def folder(self) -> bytes:
        return self.path.rpartition(b"/")[0]

    @property
    def module(self) -> str:
        """What other files call it."""
        stem = os.fsdecode(self.path.rpartition(b"/")[2].partition(b".")[0])
        if self.family == "go" or stem in _FOLDER_MODULES:
            return os.fsdecode(self.folder.rpartition(b"/")[2])
        return stem

    def lies_in(self, scope: bytes) -> bool:
        return not scope or self.path == scope or self.path.startswith(scope + b"/")


class Symbol(msgspec.Struct, frozen=True, gc=False):
    file: File
    number: int
    parent: int
    name: str
    kind: str
    container: str
    reach: int
    line: int
    end_line: int
    signature: str

    @property
    def full_name(self) -> str:
        return f"{self.container}.{self.name}" if self.container else self.name

    @property
    def key(self) -> str:
        return key_of(self.name, self.file.family)

    @property
    def holder(self) -> str:
        """The key of the innermost container."""
        return key_of(self.container.rpartition(".")[2], self.file.family)

    def rank(self) -> tuple[object, ...]:
        """Sorts what a person most likely means first."""
        is_minor = self.kind in ("declaration", "constructor") or self.reach == Reach.LOCAL
        path = self.file.path
        is_value = self.kind in VALUE_KINDS
        return self.file.is_test, is_minor, is_value, path.count(b"/"), path, self.number


class Reference(msgspec.Struct, frozen=True, gc=False):
    file: File
    name: str
    mention: Mention


class Index:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._files: dict[int, File] = {}
        self._symbols: dict[tuple[int, int], Symbol] = {}
        self._symbols_in: dict[int, list[Symbol]] = {}
        self._named: dict[str, list[Symbol]] = {}
        self._mentions: dict[tuple[int, str], list[Mention]] = {}
        self._names_in: dict[int, set[str]] = {}
        self._files_mentioning: dict[str, set[int]] = {}
        self._references_in: dict[int, list[Reference]] = {}

    def file(self, file_id: int) -> File:
        if file_id not in self._files:
            query = f"SELECT {_FILE} FROM files WHERE id = ?"
            self._files[file_id] = File(*self._one(query, file_id))
        return self._files[file_id]

    def files_in(self, scope: bytes) -> list[File]:
        query = f"SELECT {_FILE} FROM files WHERE path = ? OR path BETWEEN ? AND ? ORDER BY path"
        return [File(*row) for row in self.connection.execute(query, (scope, *bounds_of(scope)))]

    def symbol(self, file: File, number: int) -> Symbol | None:
        if number == TOP_LEVEL:
            return None
        if (file.id, number) not in self._symbols:
            query = f"SELECT {_DEFINITION} FROM symbols WHERE file = ? AND number = ?"
            self._symbols[file.id, number] = Symbol(file, *self._one(query, file.id, number))
        return self._symbols[file.id, number]

    def owner(self, reference: Reference) -> Symbol | None:
        return self.symbol(reference.file, reference.mention.owner)

    def symbols_in(self, file: File) -> list[Symbol]:
        if file.id not in self._symbols_in:
            query = f"SELECT {_DEFINITION} FROM symbols WHERE file = ? ORDER BY number"
            rows = self.connection.execute(query, (file.id,))
            self._symbols_in[file.id] = [Symbol(file, *row) for row in rows]
        return self._symbols_in[file.id]

    def named(self, name: str) -> list[Symbol]:
        """The definitions of a name, in any letter case."""
        folded = name.lower()
        if folded not in self._named:
            query = f"SELECT file, {_DEFINITION} FROM symbols WHERE folded = ? AND kind != 'impl'"
            rows = self.connection.execute(query, (folded,)).fetchall()
            self._named[folded] = [Symbol(self.file(file), *rest) for file, *rest in rows]
        return self._named[folded]

    def references_to(self, key: str) -> list[Reference]:
        query = "SELECT file, places FROM mentions WHERE name = ?"
        found = []
        for file_id, places in self.connection.execute(query, (key,)).fetchall():
            file = self.file(file_id)
            mentions = self._mentions[file_id, key] = _mentions.decode(places)
            found += [Reference(file, key, mention) for mention in mentions]
        return found

    def references_in(self, file: File) -> list[Reference]:
        if file.id not in self._references_in:
            query = "SELECT name, places FROM mentions WHERE file = ?"
            rows = self.connection.execute(query, (file.id,))
            self._references_in[file.id] = [
                Reference(file, name, mention)
                for name, places in rows
                for mention in _mentions.decode(places)
            ]
        return self._references_in[file.id]

    def mentions(self, file: File, key: str) -> list[Mention]:
        if (file.id, key) not in self._mentions:
            query = "SELECT places FROM mentions WHERE file = ? AND name = ?"
            # A module's name comes from a path, which need not be text.
            row = key.isprintable() and self.connection.execute(query, (file.id, key)).fetchone()
            self._mentions[file.id, key] = _mentions.decode(row[0]) if row else []
        return self._mentions[file.id, key]

    def among(self, file: File, keys: AbstractSet[str]) -> list[str]:
        """The keys that a file mentions."""
        if len(keys) <= _FEW_LOOKUPS:
            return [key for key in keys if self.mentions(file, key)]
        if file.id not in self._names_in:
            rows = self.connection.execute("SELECT name FROM mentions WHERE file = ?", (file.id,))
            self._names_in[file.id] = {name for (name,) in rows}
        fewer, more = sorted((keys, self._names_in[file.id]), key=len)
        return [key for key in fewer if key in more]

    def files_mentioning(self, key: str) -> set[int]:
        if key not in self._files_mentioning:
            rows = self.connection.execute("SELECT file FROM mentions WHERE name = ?", (key,))
            self._files_mentioning[key] = {file_id for (file_id,) in rows}
        return self._files_mentioning[key]

    def _one(self, query: str, *values: object) -> sqlite3.Row:
        row: sqlite3.Row | None = self.connection.execute(query, values).fetchone()
        if row is None:
            raise DamagedError("a row is missing")
        return row


def bounds_of(scope: bytes) -> tuple[bytes, bytes]:
    """The paths in a folder sort between these."""
    start = scope + b"/" if scope else b""
    return start, start + b"\xff" * 256
