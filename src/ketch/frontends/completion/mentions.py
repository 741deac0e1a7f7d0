"""Offers for an @ word: files, the session's agents, and the types of agent."""

import asyncio
import os
import time
from collections.abc import Mapping
from pathlib import Path

from ketch.config.layers import Configuration
from ketch.engine.workspace import Workspace
from ketch.frontends import typed
from ketch.frontends.completion.offers import FRESH_SECONDS, Files, Offer, Word
from ketch.text import one_line

# Together they are the rows that show at first.
_LEADING_FILES = 5
_LEADING_AGENTS = 3


class Mentions:
    def __init__(self, config: Configuration) -> None:
        self._config = config
        self._files = Files(Workspace(config, os.environ))
        self._types: asyncio.Future[dict[str, str]] | None = None
        self._found_at = 0.0

    async def offers(self, word: Word, cwd: Path, own: Mapping[str, str]) -> list[Offer]:
        """`own` has a few words on each of the session's agents, by name."""
        types = asyncio.shield(self._agent_types())
        files, known = await asyncio.gather(self._files.offers(word, cwd), types)
        notes = {name: f"agent · {one_line(about, 100)}" for name, about in known.items()}
        notes = {**own, **{name: note for name, note in notes.items() if name not in own}}
        agents = await asyncio.to_thread(_matching, word.text[1:].lower(), notes, cwd)
        return _mixed(word, files, agents, own)

    def _agent_types(self) -> "asyncio.Future[dict[str, str]]":
        if self._types is None or time.monotonic() - self._found_at > FRESH_SECONDS:
            self._found_at = time.monotonic()
            loop = asyncio.get_running_loop()
            self._types = loop.run_in_executor(None, typed.agent_types, self._config)
        return self._types


def _matching(query: str, notes: Mapping[str, str], cwd: Path) -> list[Offer]:
    """By their start only, since Enter takes the first offer."""
    names = [name for name in notes if name.startswith(query) and not typed.exists(name, cwd)]
    return [Offer(f"@{name}", notes[name], f"@{name} ") for name in names]


def _mixed(
    word: Word, files: list[Offer], agents: list[Offer], own: Mapping[str, str]
) -> list[Offer]:
    """Neither kind pushes the other out of sight."""
    query = word.text[1:].lower()
    exact = [each for each in agents if each.label[1:] == query]
    ours = [each for each in agents if query and each.label[1:] in own]
    leading = list(dict.fromkeys([*exact, *ours, *agents]))[:_LEADING_AGENTS]
    first = [each for each in leading if each in exact or each in ours]
    close = [each for each in files[:_LEADING_FILES] if _starts_with(each.label, query)]
    return list(dict.fromkeys([*first, *close, *leading, *files, *agents]))


def _starts_with(path: str, query: str) -> bool:
    lowered = path.lower().rstrip("/")
    return lowered.startswith(query) or lowered.rpartition("/")[2].startswith(query)
