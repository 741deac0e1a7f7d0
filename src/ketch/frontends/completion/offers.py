"""Offers for the word at the cursor: /commands and @files."""

import asyncio
import os
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ketch.engine import programs
from ketch.engine.workspace import Workspace
from ketch.events import CommandInfo
from ketch.frontends import typed
from ketch.frontends.completion import fuzzy

MAX_FILES = 200_000
_MAX_OFFERS = 60
FRESH_SECONDS = 10


class Offer(msgspec.Struct, frozen=True):
    label: str
    detail: str
    # What replaces the word.
    text: str
    # The line is whole with it, so Enter may send it too.
    is_whole: bool = False


class Word(msgspec.Struct, frozen=True):
    start: int
    end: int
    # With its / or @.
    text: str


class Completion(msgspec.Struct):
    word: Word
    offers: list[Offer]
    chosen: int = 0
    was_moved: bool = False


def word_at(text: str, cursor: int) -> Word | None:
    start = max(0, cursor - 300)
    found = re.search(r"(?<!\S)@[^\s@]*\Z", text[start:cursor])
    found = found or (re.match(r"/[\w?:-]*\Z", text[:cursor]) if start == 0 else None)
    return Word(start + found.start(), cursor, found[0]) if found else None


def runs_bare(info: CommandInfo) -> bool:
    """Whether it needs no argument."""
    return not info.usage or info.usage.startswith("[")


def for_command(word: Word, commands: Sequence[CommandInfo]) -> list[Offer]:
    query = word.text[1:].lower()
    exact = [info for info in commands if query in (info.name, *info.aliases)]
    ranked = fuzzy.best(query, [info.name for info in commands], _MAX_OFFERS, keeps_order=True)
    return [
        Offer(f"/{info.name} {info.usage}", info.summary, f"/{info.name} ", runs_bare(info))
        for info in dict.fromkeys([*exact, *(commands[position] for position in ranked)])
    ]


class Files:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._listing: asyncio.Future[list[str]] | None = None
        self._listed: tuple[Path, float] | None = None

    async def offers(self, word: Word, cwd: Path) -> list[Offer]:
        query = word.text[1:]
        if query.startswith(("/", "~", "..")):
            names = await asyncio.to_thread(_beside, query, cwd)
        else:
            names = await asyncio.shield(self._names(cwd))
        return await asyncio.to_thread(self._ranked, query, names, cwd)

    def _names(self, cwd: Path) -> "asyncio.Future[list[str]]":
        folder, when = self._listed or (None, 0)
        if self._listing is None or folder != cwd or time.monotonic() - when > FRESH_SECONDS:
            self._listed = (cwd, time.monotonic())
            self._listing = asyncio.get_running_loop().run_in_executor(None, self._list, cwd)
        return self._listing

    def _list(self, cwd: Path) -> list[str]:
        search = [programs.ripgrep(), "--no-config", "--files", "--hidden", "--no-require-git"]
        files = []
        with subprocess.Popen(
            [*search, "--glob=!.git"],
            cwd=cwd,
            env={"HOME": os.environ.get("HOME", "")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            for line, _ in zip(process.stdout or (), range(MAX_FILES), strict=False):
                files.append(os.fsdecode(line.rstrip(b"\n")))
            process.kill()
        folders = {name[: slash.end()] for name in files for slash in re.finditer("/", name)}
        return sorted([*folders, *files], key=lambda name: (name.rstrip("/").count("/"), name))

    def _ranked(self, query: str, names: list[str], cwd: Path) -> list[Offer]:
        best = [names[position] for position in fuzzy.best(query, names, _MAX_OFFERS)]
        shown = [name for name in best if not self._workspace.hidden_by(cwd / name)]
        return [Offer(n, "", typed.as_mention(n) + ("" if n.endswith("/") else " ")) for n in shown]


def _beside(query: str, cwd: Path) -> list[str]:
    """For a path that leads out of the folder: what its last finished step holds."""
    start = query[: query.rfind("/") + 1] or f"{query}/"
    folder = cwd / os.path.expanduser(start)  # noqa: PTH111
    if not os.path.isdir(folder) or not os.access(folder, os.R_OK):  # noqa: PTH112
        return []
    with os.scandir(folder) as entries:
        return sorted(start + entry.name + "/" * os.path.isdir(entry) for entry in entries)  # noqa: PTH112
