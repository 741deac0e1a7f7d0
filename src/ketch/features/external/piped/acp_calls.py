"""An ACP agent's calls, in ketch's terms."""

import re
import shlex
from collections.abc import Iterable

from ketch.engine import diffs
from ketch.features.external.piped.wire import Json
from ketch.features.external.program import UNKNOWN_TOOL, Call

_PATH_KEYS = ("file_path", "filePath", "filepath", "path")
_LOOKING = {"read": "Read", "search": "Grep"}


def merged(known: Json, update: Json) -> Json:
    """An update holds only what has changed. The first title is usually the tool's name."""
    news = {key: value for key, value in update.items() if value not in (None, [], {})}
    if isinstance(known.get("rawInput"), dict) and isinstance(news.get("rawInput"), dict):
        news["rawInput"] = known["rawInput"] | news["rawInput"]
    return {"firstTitle": update.get("title") or ""} | known | news


def call_of(about: Json, servers: Iterable[str]) -> Call:
    key, kind, title = about["toolCallId"], about.get("kind"), about.get("title") or ""
    given = about["rawInput"] if isinstance(about.get("rawInput"), dict) else {}
    changes = [each for each in about.get("content", []) if each.get("type") == "diff"]
    named = [each["path"] for each in (*about.get("locations", []), *changes)]
    named += [given[name] for name in _PATH_KEYS if isinstance(given.get(name), str)]
    paths = list(dict.fromkeys(named))
    if kind == "execute" and (command := given.get("command")):
        line = shlex.join(command) if isinstance(command, list) else str(command)
        folder = given.get("workdir") or given.get("cwd")
        return Call(id=key, tool="Bash", input=given, command=line, workdir=folder)
    if kind in ("edit", "delete", "move") and paths:
        given = given | {"file_path": paths[0]}
        diff = "\n".join(map(_diff, changes)) or None
        return Call(id=key, tool="Edit", input=given, writes=paths, diff=diff)
    if kind in _LOOKING:
        return Call(id=key, tool=_LOOKING[kind], input=given, reads=paths or ["."])
    if kind == "fetch":
        return Call(id=key, tool="WebFetch", input=given, summary=str(given.get("url") or title))
    name = "Think" if kind == "think" else _name(about["firstTitle"], servers)
    return Call(id=key, tool=name, input=given, summary="" if given else title)


def text_of(about: Json) -> str:
    blocks = [each.get("content") or {} for each in about.get("content", [])]
    return "\n".join(block["text"] for block in blocks if block.get("type") == "text")


def _name(title: str, servers: Iterable[str]) -> str:
    for server in sorted(servers, key=len, reverse=True):
        if found := re.fullmatch(rf"(?:mcp__)?{re.escape(server)}__?([\w-]+)", title):
            return f"mcp__{server}__{found[1]}"
    # With a prefix, so that no title passes for one of ketch's tools.
    return UNKNOWN_TOOL + (title if re.fullmatch(r"[\w-]{1,64}", title) else "tool")


def _diff(change: Json) -> str:
    name = change["path"].rpartition("/")[2]
    return diffs.unified(name, change.get("oldText") or "", change.get("newText") or "")
