"""What a submitter asks of the fleet. An order travels through the remote, as a stored format."""

from pathlib import Path
from typing import Annotated

import msgspec

from ketch.config import rules
from ketch.config.layers import Configuration
from ketch.config.pathglobs import PathGlob, escaped
from ketch.config.settings import Amount, Count, Effort, PermissionMode
from ketch.features.fleet.jobs import Job, Task
from ketch.features.fleet.members.wire import Seat

ORDER_VERSION = 1
Commit = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{40,64}$")]
Identifier = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9-]{0,26}$")]


class Terms(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All of a submitter's settings that reach a worker, which grants no more than its own."""

    mode: PermissionMode = "default"
    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []
    model: str | None = None
    agent: str | None = None
    effort: Effort | None = None
    max_turns: Count | None = None
    # For the whole batch.
    budget: Amount | None = None

    @classmethod
    def of(cls, config: Configuration) -> "Terms":
        """A model or an agent that only a file names may be unknown to the workers."""
        settings = config.settings
        found = [rule for layer in rules.by_layer(config) for rule in layer]
        found += [twin for rule in found for twin in _from_the_root(rule, config.paths.project)]
        forms = {
            behavior: [rule.short_form for rule in found if rule.behavior == behavior]
            for behavior in rules.STRICTNESS
        }
        return cls(
            mode=settings.permission_mode,
            allow=forms["allow"],
            ask=forms["ask"],
            deny=forms["deny"],
            model=settings.model if config.is_named_now("model") else None,
            agent=settings.agent if config.is_named_now("agent") else None,
            effort=settings.effort_level,
            max_turns=settings.max_turns,
            budget=settings.max_budget,
        )


def _from_the_root(rule: rules.Rule, project: Path) -> list[rules.Rule]:
    """A restriction that names the project's files by a full path would match none on a worker."""
    is_about_files = rule.tool in (*rules.READERS, *rules.WRITERS)
    if rule.behavior == "allow" or rule.pattern is None or not is_about_files:
        return []
    twins = []
    for anchor in dict.fromkeys(PathGlob(rule.pattern, Path("/")).anchors):
        if anchor.base.is_relative_to(project):
            steps = [".", *map(escaped, anchor.base.relative_to(project).parts), anchor.glob]
            twins.append(msgspec.structs.replace(rule, pattern="/".join(filter(None, steps))))
    return twins


class Order(msgspec.Struct, frozen=True, kw_only=True):
    version: int = ORDER_VERSION
    id: Identifier
    batch: Identifier
    base: Commit
    folder: str = "."
    terms: Terms
    tasks: list[Task]
    turn: str = ""
    # Of a schedule: when it fires, and the remote's branch whose tip replaces `base`, if any.
    when: str = ""
    follows: str = ""
    # Of a teammate's turn.
    seat: Seat | None = None

    def job(self, task: Task) -> Job:
        return Job(task, self.batch, self.base, self.folder, self.turn)
