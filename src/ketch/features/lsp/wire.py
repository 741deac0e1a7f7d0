"""The parts of the protocol's messages that ketch reads. Whatever else they hold is ignored."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec

from ketch.text import well_formed

ERROR, WARNING = 1, 2
CLIENT_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-16"]},
    "window": {"workDoneProgress": True},
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "symbol": {},
        "didChangeWatchedFiles": {"dynamicRegistration": True, "relativePatternSupport": True},
    },
    "textDocument": {
        "synchronization": {"didSave": True},
        "definition": {"linkSupport": True},
        "references": {},
        "hover": {"contentFormat": ["plaintext", "markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        # Without relatedInformation, clangd writes its notes into the message.
        "publishDiagnostics": {"versionSupport": True, "relatedInformation": True},
        "diagnostic": {"dynamicRegistration": True},
    },
}


class Message(msgspec.Struct, frozen=True, rename="camel"):
    """A part of a message, with camelCase keys."""


class Position(Message, frozen=True, order=True):
    line: int = 0
    character: int = 0


class Range(Message, frozen=True):
    start: Position = Position()


class Location(Message, frozen=True):
    """A location, or a link to one."""

    uri: str = ""
    range: Range = Range()
    target_uri: str = ""
    target_selection_range: Range = Range()

    @property
    def address(self) -> str:
        return self.target_uri or self.uri

    @property
    def start(self) -> Position:
        return (self.target_selection_range if self.target_uri else self.range).start


class Symbol(Message, frozen=True):
    """Either a node of a document's tree, or an entry of a flat list with a location."""

    name: str
    kind: int = 0
    selection_range: Range = Range()
    children: list["Symbol"] | None = None
    location: Location | None = None

    @property
    def start(self) -> Position:
        return self.location.start if self.location else self.selection_range.start


class Markup(Message, frozen=True):
    value: str = ""


class Hover(Message, frozen=True):
    contents: str | Markup | list[str | Markup] = ""


class Diagnostic(Message, frozen=True):
    message: str
    range: Range = Range()
    severity: int | None = None
    code: int | str | None = None

    @property
    def level(self) -> int:
        return self.severity or ERROR


class Pulled(Message, frozen=True):
    items: list[Diagnostic] = []


class Published(Message, frozen=True):
    uri: str
    diagnostics: list[Diagnostic] | None = None
    version: int | None = None


class ProgressValue(Message, frozen=True):
    kind: str = ""


class Progress(Message, frozen=True):
    token: int | str
    value: ProgressValue


class Registration(Message, frozen=True):
    method: str


class Registrations(Message, frozen=True):
    registrations: list[Registration] = []


class ConfigurationItem(Message, frozen=True):
    section: str | None = None


class ConfigurationRequest(Message, frozen=True):
    items: list[ConfigurationItem] = []


class SyncOptions(Message, frozen=True):
    save: Any = None


class Capabilities(Message, frozen=True):
    position_encoding: str | None = None
    text_document_sync: int | SyncOptions | None = None
    diagnostic_provider: Any = None

    @property
    def wants_saves(self) -> bool:
        sync = self.text_document_sync
        if isinstance(sync, SyncOptions):
            return sync.save not in (None, False)
        return bool(sync)  # the older form, a number, stands for all of the notifications


class Initialized(Message, frozen=True):
    capabilities: Capabilities = Capabilities()


def path_of(uri: str) -> Path | None:
    """None for what is no local file, such as a class inside an archive."""
    found = re.fullmatch(r"file:(?://(?:localhost)?)?(/(?!/).*)", uri, re.DOTALL)
    name = os.fsdecode(unquote_to_bytes(well_formed(found[1]))) if found else ""
    return Path(name) if name and "\0" not in name else None
