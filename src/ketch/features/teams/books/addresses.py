"""From a name that a model or a person wrote to the agent that is meant."""

from collections.abc import Sequence

from ketch.errors import ToolError
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import LEAD, Agent
from ketch.text import did_you_mean, one_line


def peers_of(books: Books, session: str) -> list[Agent]:
    """Those that it started, and those in its team."""
    me = books.agents.get(session)
    mates = [each for each in books.members(me.team) if each is not me] if me and me.team else []
    return [each for each in (*books.children(session), *mates) if not books.is_disbanded(each)]


def lead_of(books: Books, session: str) -> str:
    me = books.agents.get(session)
    return me.parent if me else session


def resolve(books: Books, session: str, written: str) -> str:
    """The id of one of its peers, its lead or itself."""
    if written.strip().lower().partition("@")[0] == LEAD:
        return lead_of(books, session)
    me = books.agents.get(session)
    known = [*peers_of(books, session), *([me] if me else [])]
    return among(known, written, also=[LEAD]).id


def among(agents: Sequence[Agent], written: str, also: Sequence[str] = ()) -> Agent:
    name = written.strip().removeprefix("@").lower()
    found = [each for each in agents if name in (each.address, each.id)]
    found = found[-1:] or [each for each in agents if each.name == name]
    addresses = list(dict.fromkeys(each.address for each in found))
    if len(addresses) > 1:
        raise ToolError(f"Several are named {name}. Write one of {', '.join(addresses)}.")
    if not found:
        names = list(dict.fromkeys([*also, *(each.name for each in agents)]))
        listing = f"There are: {', '.join(names)}." if names else "There are no agents."
        raise ToolError(
            f"Nobody is named {one_line(written, 60)}.{did_you_mean(name, names)} {listing}"
        )
    return found[-1]
