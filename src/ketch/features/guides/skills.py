"""Find skills and command templates. It all blocks."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ketch.config import guide_folders
from ketch.config.guide_folders import GuideFolder, Scope
from ketch.config.rules import Rule
from ketch.engine.runtime import Persona
from ketch.features.guides.reading import BUILT_IN, Found, GuideFile, Reader

SKILL_FILE = "skill.md"


class Skill(msgspec.Struct, frozen=True):
    """A skill, or a command template."""

    name: str
    description: str
    path: Path
    scope: Scope
    body: str
    argument_hint: str
    only_tools: list[Rule] | None
    refused_tools: list[Rule]
    model: str | None
    is_for_model: bool
    is_for_person: bool

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.body.encode())

    @property
    def folder(self) -> Path | None:
        """Where its other files are, if it has a folder to itself."""
        return self.path.parent if self.path.name.lower() == SKILL_FILE else None


def find(reader: Reader, persona: Persona, with_built_in: bool) -> Found[Skill]:
    config = reader.config
    folders = [GuideFolder(BUILT_IN / "skills", "built-in")] if with_built_in else []
    folders += guide_folders.of_kind("skills", config.paths, config.bare)
    files = files_in([*folders, *own_folders(persona)])
    return reader.collect(files, lambda file: from_file(file, config.trusted))


def own_folders(persona: Persona) -> list[GuideFolder]:
    if persona.folder is None or not (persona.folder / "skills").is_dir():
        return []
    return [GuideFolder(persona.folder / "skills", "project" if persona.is_of_project else "home")]


def templates(reader: Reader) -> Found[Skill]:
    folders = guide_folders.of_kind("commands", reader.config.paths, reader.config.bare)
    files = [
        (folder, path, ":".join(path.with_suffix("").relative_to(folder.path.parent).parts[1:]))
        for folder in folders
        for path in guide_folders.markdown_files(folder.path)
        if path.name.lower() != "readme.md"
    ]
    is_trusted = reader.config.trusted
    return reader.collect(files, lambda file: (file.name, _skill(file, file.name, is_trusted)))


def files_in(folders: list[GuideFolder]) -> Iterator[tuple[GuideFolder, Path, str]]:
    for folder in folders:
        for path in guide_folders.markdown_files(folder.path, SKILL_FILE):
            if path.name.lower() == SKILL_FILE:
                yield folder, path, path.parts[-2]
            elif folder.path in (path, path.parent) and path.name.lower() != "readme.md":
                yield folder, path, path.stem


def from_file(file: GuideFile, is_trusted: bool = False) -> tuple[str, Skill] | None:
    if file.path.name.lower() != SKILL_FILE and not file.text("description"):
        return None  # some other document
    skill = _skill(file, file.given_name(), is_trusted)
    return skill.name, skill


def _skill(file: GuideFile, name: str, is_trusted: bool) -> Skill:
    if not file.document.body:
        raise file.mistake("it holds no instructions")
    if not name:
        raise file.mistake("it needs a name of letters or digits")
    return Skill(
        name=name,
        description=file.description(),
        path=file.path,
        scope=file.scope,
        body=file.document.body,
        argument_hint=file.text("argumenthint"),
        only_tools=file.tool_rules("allowedtools", "tools"),
        refused_tools=file.tool_rules("disallowedtools") or [],
        model=file.model(is_trusted),
        is_for_model=not file.flag("disablemodelinvocation", default=False),
        is_for_person=file.flag("userinvocable", default=True),
    )
