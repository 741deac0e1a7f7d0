"""The memories that a session can see. Everything here blocks."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ketch.config.layers import Configuration
from ketch.config.paths import absolute
from ketch.engine.runtime import Persona
from ketch.engine.workspace import Workspace
from ketch.errors import KetchError, UsageError
from ketch.features.memory import files, index, places
from ketch.features.memory.files import Stored
from ketch.features.memory.index import Index
from ketch.features.memory.places import Place, Scope
from ketch.text import did_you_mean

T = TypeVar("T")


class Store:
    def __init__(self, config: Configuration, workspace: Workspace, persona: Persona) -> None:
        self.config = config
        self.workspace = workspace
        self.places = list(filter(self._is_within_reach, places.of(config, persona)))
        # Of broken files, as of the last look.
        self.problems: list[str] = []

    def newest(self, count: int) -> tuple[list[Stored], int]:
        """And how many there are. It is quick however many that is."""

        def look(opened: Index) -> tuple[list[Stored], int]:
            opened.refresh_newest(count)
            self.problems = opened.problems()
            return self._visible(opened.newest(count)), opened.count() - len(self.problems)

        return index.use(self._index_file(), self.places, look)

    def all(self, with_shadowed: bool = False) -> list[Stored]:
        """Newest first. A shadowed one has lost its name to one in an earlier scope."""
        return self._visible(self._look(lambda opened: opened.newest(-1, with_shadowed)))

    def search(self, query: str) -> list[Stored]:
        from ketch.features.memory import meaning, searching

        paths, model, problems = self.config.paths, None, []
        try:
            model = meaning.model_in(meaning.folder_of(paths)) if meaning.is_set_up(paths) else None
        except KetchError as error:
            problems.append(f"Memories are searched by their words alone. {error}")
        found = self._look(lambda opened: searching.candidates(opened, query, model))
        self.problems += problems
        return self._visible(found)

    def set_up_meaning(self) -> None:
        from ketch.features.memory import meaning, searching

        meaning.fetch(self.config.paths)
        model = meaning.model_in(meaning.folder_of(self.config.paths))
        self._look(lambda opened: searching.embed(opened, model, math.inf))

    def locate(self, name: str, scope: Scope | None = None) -> tuple[Place, Path] | None:
        """Without the index, so that a change does not wait for it."""
        name = files.name_of(f"{name}.md")
        in_scope = (place for place in self.places if scope in (None, place.scope))
        named = ((place, path) for place in in_scope for path in files.named(place, name))
        return next((each for each in named if not self._is_hidden(*each)), None)

    def require(self, name: str, scope: Scope | None = None) -> tuple[Place, Path]:
        if found := self.locate(name.strip().removesuffix(".md"), scope):
            return found
        hint = did_you_mean(name, [each.entry.name for each in self.all()[:2000]])
        raise UsageError(f"There is no {scope + ' ' if scope else ''}memory named {name}.{hint}")

    def read(self, name: str, scope: Scope | None = None) -> Stored:
        stored = files.load(*self.require(name, scope))
        if stored is None:
            raise UsageError(f"The memory {name} has just been deleted.")
        return stored

    def place_for(self, scope: Scope | None) -> Place:
        """Where a new one goes. Only a person puts one into the project's own folder."""
        if {place.scope for place in self.places} == {"agent"}:
            return self.places[0]  # a worker has no other
        scope = scope or "project"
        for place in self.places:
            if place.scope == scope and (scope == "agent" or not place.is_committed):
                return place
        if self.config.bare:
            raise UsageError("Nothing is remembered with --bare.")
        raise UsageError("No agent leads, so the scope is project or global.")

    def _look(self, work: Callable[[Index], T]) -> T:
        def refreshed(opened: Index) -> T:
            opened.refresh()
            self.problems = opened.problems()
            return work(opened)

        return index.use(self._index_file(), self.places, refreshed)

    def _index_file(self) -> Path | None:
        """One for each project, so that no other's words change the ranking."""
        paths = self.config.paths
        if not self.config.settings.session_persist:
            return None
        return paths.cache / "memory" / f"{paths.project_home().name}-{index.FILE_NAME}"

    def _visible(self, found: list[Stored]) -> list[Stored]:
        return [each for each in found if not self._is_hidden(each.place, each.path)]

    def _is_hidden(self, place: Place, path: Path) -> bool:
        return place.is_committed and self.workspace.hidden_by(path) is not None

    def _is_within_reach(self, place: Place) -> bool:
        is_inside = absolute(place.folder).is_relative_to(self.config.paths.project)
        return is_inside or not place.is_committed or self.config.trusted
