"""What a line that a person typed asks for, besides being a prompt. It looks at the disk."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from ketch.api import Session
from ketch.config.layers import Configuration
from ketch.engine.status import AgentStatus

MAX_MENTIONS = 20
_MENTION = r'(?<![^\s(\[])@(?:"([^"\n]+)"|(\S+))'
_PUNCTUATION = ".,;:!?)]'\""


def is_command(text: str, known: Collection[str]) -> bool:
    """`/tmp is full` and `/etc/hosts has a typo` are prompts."""
    word = re.match(r"/([\w?:-]+)(?:\s|$)", text)
    return word is not None and (word[1].lower() in known or not os.path.lexists(f"/{word[1]}"))


async def is_command_of(session: Session, text: str) -> bool:
    if not text.startswith("/"):
        return False
    infos = await session.commands()
    names = [name for info in infos for name in (info.name, *info.aliases)]
    return await asyncio.to_thread(is_command, text, names)


def mentions(text: str, cwd: Path) -> list[str]:
    """The files and folders that it names with @. A handle or a decorator names none."""
    found = []
    for quoted, bare in re.findall(_MENTION, text):
        names = [quoted] if quoted else [bare, bare.rstrip(_PUNCTUATION)]
        existing = [name for name in names if name and exists(name, cwd)]
        found += existing[:1]
    return list(dict.fromkeys(found))[:MAX_MENTIONS]


def as_mention(name: str) -> str:
    return f'@"{name}"' if re.search(r"\s", name) else f"@{name}"


def agents_by_name(agents: Sequence[AgentStatus]) -> dict[str, AgentStatus]:
    """By their addresses, and by each name that only one has."""
    counts = Counter(agent.name for agent in agents)
    unique = {agent.name: agent for agent in agents if counts[agent.name] == 1}
    return unique | {agent.id: agent for agent in agents}


def addressee(text: str, cwd: Path, agents: Collection[str]) -> str | None:
    """The one of a session's agents whose @name it starts with."""
    word = re.match(r"\s*@(\S+)", text)
    name = _as_agent(word[1], cwd) if word else None
    return name if name in agents else None


def handover(text: str, cwd: Path, config: Configuration, agents: Collection[str]) -> str:
    """What to add to a prompt that names types of agent. The session's own `agents` are none."""
    words = dict.fromkeys(bare for _, bare in re.findall(_MENTION, text) if bare)
    names = dict.fromkeys(name for word in words if (name := _as_agent(word, cwd)))
    unknown = [name for name in names if name not in agents]
    types = agent_types(config) if unknown else {}
    if named := [name for name in unknown if name in types]:
        return (
            f"\n\nHand this work over with the Agent tool, to subagent_type {' and '.join(named)}."
        )
    return ""


def agent_types(config: Configuration) -> dict[str, str]:
    """The description of each, by its name in lower case."""
    from ketch.engine.workspace import Workspace
    from ketch.features.guides import agents
    from ketch.features.guides.reading import Reader

    found = agents.find(Reader(config, Workspace(config, os.environ)))
    return {name: agent.description for name, agent in found.usable.items()}


def exists(name: str, cwd: Path) -> bool:
    # Unlike Path's, these answer for an unknown ~user and for a name that is too long.
    return "\0" not in name and os.path.exists(cwd / os.path.expanduser(name))  # noqa: PTH110, PTH111


def _as_agent(word: str, cwd: Path) -> str | None:
    """None if it cannot be an agent's name or address. A file of that name wins."""
    name = word.rstrip(_PUNCTUATION)
    if not re.fullmatch(r"[\w:@-]+", name) or exists(word, cwd) or exists(name, cwd):
        return None
    return name.lower()
