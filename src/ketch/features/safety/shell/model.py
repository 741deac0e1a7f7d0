"""The result of analysing a command line."""

from enum import IntEnum
from pathlib import Path

import msgspec


class Risk(IntEnum):
    SAFE = 0
    # Runs the project's own code, as tests and linters do.
    PROJECT = 1
    CAUTION = 2
    UNKNOWN = 3
    DESTRUCTIVE = 4


class Word(msgspec.Struct, frozen=True):
    """One argument after quote removal, or its source if only bash can know its value."""

    text: str
    is_known: bool = True
    # Unknown, but names of files that an already judged command has listed.
    is_listing: bool = False


class Part(msgspec.Struct):
    """One simple command."""

    # What an allow rule must match.
    text: str
    risk: Risk
    reason: str = ""
    # Other spellings, as without `sudo`, which a deny or ask rule matches too.
    aliases: list[str] = []
    # The start of `text` that says what kind of command it is, such as `git commit`.
    kind: str = ""
    # Arguments that may be paths, resolved.
    paths: list[Path] = []
    has_unknown_words: bool = False
    # It may start a program that the line does not name.
    may_run_anything: bool = False
    # Its input, and not its text, says what it does.
    obeys_input: bool = False
    # It only reads, but starts helpers that the repository names.
    reads_if_trusted: bool = False
    sees_processes: bool = False
    lists_files: bool = False

    def raise_to(self, risk: Risk, reason: str) -> None:
        if risk > self.risk:
            self.risk, self.reason = risk, reason
        if risk > Risk.SAFE:
            self.reads_if_trusted = False


class Analysis(msgspec.Struct):
    parts: list[Part] = []
    reads: list[Path] = []
    writes: list[Path] = []
    # Why something in the line cannot be judged.
    unknowns: list[str] = []

    @property
    def risk(self) -> Risk:
        risks = [part.risk for part in self.parts]
        risks.append(Risk.UNKNOWN if self.unknowns else Risk.CAUTION if self.writes else Risk.SAFE)
        return max(risks)
