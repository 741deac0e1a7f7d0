"""The skills of a session: tell the model of them, load one, and notice when one changes."""

import asyncio
from functools import cache
from typing import TYPE_CHECKING, Any

from ketch.config.paths import absolute
from ketch.engine.registry import Limit
from ketch.engine.runtime import Runtime
from ketch.errors import ToolError
from ketch.features.guides import filling, skills
from ketch.features.guides.listing import listing
from ketch.features.guides.reading import Found, Reader
from ketch.features.guides.skills import Skill
from ketch.features.guides.turn_model import TurnModel
from ketch.text import did_you_mean, well_formed

if TYPE_CHECKING:
    from ketch.features.guides.agents import Agent

_LISTED_KEY = "skills.listed"
_LOADED_KEY = "skills.loaded"
_LIMIT = "skill "


class Library:
    def __init__(self, runtime: Runtime, reader: Reader) -> None:
        self._runtime = runtime
        self.reader = reader
        self.agent: Agent | None = None
        self.found: Found[Skill] = Found()
        self._warn_once = cache(runtime.warn)
        # The limit of what the person has just called, which is for the turn to come.
        self._coming_limits: dict[str, Limit] = {}
        self._is_fresh = False
        self._turn_model = TurnModel(runtime)
        self._recall()
        runtime.conversation.rewind_listeners.append(self._recall)

    def _recall(self) -> None:
        recall = self._runtime.conversation.recall
        self._listed = recall(_LISTED_KEY, list[str]) or []
        # The checksum and the arguments of each skill as the model last got it.
        self._loaded = recall(_LOADED_KEY, dict[str, tuple[int, str]]) or {}

    async def scan(self, with_built_in: bool = False) -> Found[Skill]:
        persona = self._runtime.persona
        found = await asyncio.to_thread(skills.find, self.reader, persona, with_built_in)
        self.report(found)
        if not with_built_in:
            self.found = found
        return found

    def report(self, found: Found[Any]) -> None:
        for problem in found.problems:
            self._warn_once(problem)

    def on_offer(self) -> list[Skill]:
        preloaded = self._preloaded()
        usable = self.found.usable.values()
        return [skill for skill in usable if skill.is_for_model and skill not in preloaded]

    async def system_section(self) -> str:
        await self.scan()
        self._is_fresh = True
        parts = [self.agent.prompt] if self.agent else []
        for skill in self._preloaded():
            parts.append(self._rendered(skill, ""))
            self._mark_loaded(skill)
        offered = [] if self._runtime.lean else self.on_offer()
        if offered:
            parts.append(f"Skills. Load one with Skill when the task fits it:\n{listing(offered)}")
        self._mark_listed([skill.name for skill in offered])
        return self._runtime.secrets.redact("\n\n".join(part for part in parts if part))

    async def open_turn(self) -> None:
        limits = self._runtime.tools.registry.limits
        for key in [key for key in limits if key.startswith(_LIMIT)]:
            del limits[key]
        limits |= self._coming_limits
        self._coming_limits = {}
        if not self._is_fresh:
            await self.announce_changes()
        self._is_fresh = False

    @property
    def has_loaded_some(self) -> bool:
        return bool(self._loaded)

    async def announce_changes(self) -> None:
        runtime = self._runtime
        await self.scan()
        arrivals = [skill for skill in self.on_offer() if skill.name not in self._listed]
        if arrivals and not runtime.lean:
            news = f"More skills, for Skill (through Gateway if need be):\n{listing(arrivals)}"
            runtime.tell_model(runtime.secrets.redact(news), f"skills {arrivals[0].name}")
            self._mark_listed([*self._listed, *(skill.name for skill in arrivals)])
        for name, (checksum, arguments) in list(self._loaded.items()):
            skill = self.found.usable.get(name)
            if skill is not None and skill.checksum != checksum:
                runtime.warn(f"The skill {skill.name} has changed since it was loaded.")
                self._tell(skill, arguments, "It has changed since it was loaded, and now reads:")
            if skill is not None:
                self._open_folder(skill)  # after a resume too

    async def load_for_model(self, name: str, arguments: str) -> str:
        await self.scan()
        offered = [skill for skill in self.found.usable.values() if skill.is_for_model]
        if not name:
            return listing(offered) or "There are no skills."
        key = name.removeprefix("/").lower()
        skill = self.found.usable.get(key)
        if skill is None:
            hint = did_you_mean(name, [each.name for each in offered])
            raise ToolError(self.found.broken.get(key) or f"There is no skill {name}.{hint}")
        if not skill.is_for_model:
            raise ToolError(f"Only the user can start {skill.name}, with /{skill.name}.")
        self._runtime.tools.registry.limits |= _limit_of(skill)
        await self._borrow_model(skill)
        if self._loaded.get(key) == (skill.checksum, arguments):
            return f"{skill.name} is loaded already. Follow it."
        self._tell(skill, arguments)
        return f"Loaded {skill.name}. Follow the note."

    async def load_for_person(self, skill: Skill, arguments: str) -> None:
        await self.prepare_next_turn(skill)
        self._tell(skill, arguments, "The user calls it next. Carry it out.")

    async def prepare_next_turn(self, skill: Skill) -> None:
        await self._borrow_model(skill)
        self._coming_limits = _limit_of(skill)

    async def _borrow_model(self, skill: Skill) -> None:
        if skill.model is not None:
            await self._turn_model.borrow(skill.name, skill.model)

    def _tell(self, skill: Skill, arguments: str, remark: str = "") -> None:
        """As a note with a topic, so that neither clearing nor a summary takes it away."""
        runtime = self._runtime
        text = runtime.secrets.redact(self._rendered(skill, arguments, remark))
        runtime.tell_model(text, f"skill {skill.name}")
        self._mark_loaded(skill, arguments)

    def _rendered(self, skill: Skill, arguments: str, remark: str = "") -> str:
        heading = [f"The skill {skill.name}."]
        if skill.folder is not None and skill.scope != "built-in":
            heading.append(f"Its files are in {skill.folder}.")
        if skill.only_tools is not None:
            forms = ", ".join(rule.short_form for rule in skill.only_tools) or "none"
            heading.append(f"Its tools: {forms}.")
        opening = " ".join([*heading, remark]).strip()
        return well_formed(f"{opening}\n\n{filling.filled(skill, arguments)}")

    def _preloaded(self) -> list[Skill]:
        if self.agent is None:
            return []
        named, folder = [name.lower() for name in self.agent.skills], self.agent.persona.folder
        return [
            skill
            for key, skill in self.found.usable.items()
            if key in named or (folder and skill.path.is_relative_to(folder))
        ]

    def _open_folder(self, skill: Skill) -> None:
        if skill.folder is not None and (skill.scope == "home" or self._runtime.config.trusted):
            self._runtime.workspace.readable.add(absolute(skill.folder))

    def _mark_loaded(self, skill: Skill, arguments: str = "") -> None:
        self._open_folder(skill)
        if skill.scope != "built-in":
            self._loaded[skill.name.lower()] = (skill.checksum, well_formed(arguments))
            self._runtime.remember_with_note(_LOADED_KEY, self._loaded)

    def _mark_listed(self, names: list[str]) -> None:
        if names != self._listed:
            self._listed = names
            self._runtime.remember_with_note(_LISTED_KEY, names)


def _limit_of(skill: Skill) -> dict[str, Limit]:
    from ketch.features.guides import limits

    limit = limits.of_skill(skill)
    return {_LIMIT + skill.name: limit} if limit else {}
