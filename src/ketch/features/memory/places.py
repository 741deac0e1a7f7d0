"""Where memories are kept."""

import os
from pathlib import Path
from typing import Literal

import msgspec

from ketch.config.layers import Configuration
from ketch.engine.runtime import Persona

Scope = Literal["agent", "project", "global"]


class Place(msgspec.Struct, frozen=True):
    folder: Path
    scope: Scope
    # It is among the project's files, so a change to it is an edit like any other.
    is_committed: bool = False


def of(config: Configuration, persona: Persona) -> list[Place]:
    """The first wins on a name. It looks at the disk."""
    paths, places = config.paths, []
    if persona.folder is not None:
        places.append(Place(persona.folder / "memory", "agent", persona.is_of_project))
    if persona.is_worker:
        return places
    if persona.folder is None and persona.name:
        places.append(Place(paths.home / "agents" / persona.name.lower() / "memory", "agent"))
    places.append(Place(paths.project_home() / "memory", "project"))
    if paths.project_config != paths.home:
        places.append(Place(paths.project_config / "memory", "project", is_committed=True))
    places.append(Place(paths.home / "memory", "global"))
    return [place for place in places if place.is_committed or not config.bare]


def any_exist(config: Configuration, persona: Persona) -> bool:
    return any(os.path.isdir(place.folder) for place in of(config, persona))  # noqa: PTH112
