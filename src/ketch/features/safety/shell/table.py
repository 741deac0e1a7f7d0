"""Look a command up in the table of classes."""

import re
import tomllib
from functools import cache
from pathlib import Path

import msgspec

from ketch.engine.events import RiskName
from ketch.features.safety.shell.model import Risk

_LONGEST_NAME = 4


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """classes/reading.toml explains these fields."""

    names: list[str]
    risk: RiskName
    caution_flags: list[str] = []
    destructive_flags: list[str] = []
    only_flags: list[str] | None = None
    max_operands: int | None = None
    listing_flags: list[str] = []
    caution_pattern: str = ""
    destructive_pattern: str = ""
    takes_paths: bool = True
    lists_files: bool = False
    lists_files_with: list[str] = []
    sees_processes: bool = False
    examples: dict[RiskName, list[str]] = {}

    @property
    def can_be_destructive(self) -> bool:
        return bool(self.destructive_flags or self.destructive_pattern)

    @property
    def ignores_arguments(self) -> bool:
        """No argument can change this command's class."""
        limits = (self.caution_flags, self.caution_pattern, self.can_be_destructive)
        return not any(limits) and self.only_flags is None and self.max_operands is None

    def judge(self, arguments: list[str]) -> tuple[Risk, str]:
        """The class of a call, and the argument that raised it."""
        if found := _first(arguments, self.destructive_flags, self.destructive_pattern):
            return Risk.DESTRUCTIVE, found
        risk = Risk[self.risk.upper()]
        found = _first(arguments, self.caution_flags, self.caution_pattern)
        found = found or self._beyond_limits(arguments)
        return (max(risk, Risk.CAUTION), found) if found else (risk, "")

    def _beyond_limits(self, arguments: list[str]) -> str:
        flags = [each for each in arguments if each.startswith("-") and each != "-"]
        if self.only_flags is not None:
            for flag in flags:
                name, equals, _ = flag.partition("=") if flag.startswith("--") else (flag, "", "")
                if name not in self.only_flags and name + equals not in self.only_flags:
                    return flag
        if self.max_operands is None or _first(flags, self.listing_flags, ""):
            return ""
        # All that follows `--` is an operand, whatever it looks like.
        end = arguments.index("--") if "--" in arguments else len(arguments)
        operands = [each for each in arguments[:end] if each == "-" or not each.startswith("-")]
        operands += arguments[end + 1 :]
        return operands[self.max_operands] if len(operands) > self.max_operands else ""


class Wrapper(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    names: list[str]
    risk: RiskName = "safe"
    switches: list[str] = []
    value_flags: list[str] = []
    operands: int = 0
    examples: dict[RiskName, list[str]] = {}


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: list[Entry] = []
    wrapper: list[Wrapper] = []


@cache
def load() -> Table:
    files = sorted((Path(__file__).parent / "classes").glob("*.toml"))
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    return msgspec.convert(tomllib.loads(text), Table)


@cache
def _by_name() -> dict[tuple[str, ...], Entry | Wrapper]:
    rows: list[Entry | Wrapper] = [*load().command, *load().wrapper]
    return {tuple(name.split()): row for row in rows for name in row.names}


@cache
def programs() -> frozenset[str]:
    return frozenset(name[0] for name in _by_name())


@cache
def programs_with_subcommands() -> frozenset[str]:
    return frozenset(name[0] for name in _by_name() if len(name) > 1)


def find(words: list[str]) -> tuple[Entry | Wrapper | None, int]:
    """The row with the longest name that the words start with, and that name's length."""
    for length in range(min(_LONGEST_NAME, len(words)), 0, -1):
        if row := _by_name().get(tuple(words[:length])):
            return row, length
    return None, 1


def _first(arguments: list[str], flags: list[str], pattern: str) -> str:
    if not flags and not pattern:
        return ""
    for argument in arguments:
        if argument.startswith("-") and any(_is_flag(argument, flag) for flag in flags):
            return argument
        if pattern and re.search(pattern, argument, re.DOTALL):
            return argument or "''"
    return ""


def _is_flag(argument: str, flag: str) -> bool:
    name = argument.partition("=")[0]
    if flag.startswith("--"):
        return len(name) > 2 and flag.startswith(name)  # programs accept abbreviations
    if len(flag) == 2:
        return not argument.startswith("--") and flag[1] in argument  # also in a cluster
    return name in (flag, f"-{flag}")
