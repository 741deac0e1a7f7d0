"""Codex's items, in ketch's terms."""

import json
import shlex
from contextlib import suppress

from ketch.engine import diffs
from ketch.features.external.piped.wire import Json
from ketch.features.external.program import Call

_SHELLS = ("sh", "bash", "zsh", "dash")


def call_of(item: Json) -> Call | None:
    """None for an item that is no call."""
    match item:
        case {"type": "commandExecution", "id": key}:
            return command_call(key, item["command"], item.get("cwd"))
        case {"type": "fileChange", "id": key, "changes": changes}:
            moved_to = [each["kind"].get("move_path") for each in changes]
            paths = [*(each["path"] for each in changes), *filter(None, moved_to)]
            given = {"file_path": paths[0]} if paths else {}
            diff = "\n".join(map(_diff, changes))
            return Call(id=key, tool="Edit", input=given, writes=paths, diff=diff)
        case {"type": "mcpToolCall", "id": key, "server": server, "tool": tool}:
            arguments = item.get("arguments")
            given = arguments if isinstance(arguments, dict) else {}
            return Call(id=key, tool=f"mcp__{server}__{tool}", input=given)
        case {"type": "webSearch", "id": key}:
            return Call(id=key, tool="WebSearch", summary=item.get("query") or "")
        case {"type": "imageView", "id": key, "path": path}:
            return Call(id=key, tool="Read", input={"file_path": path}, reads=[path])
        case {"type": "collabAgentToolCall", "id": key}:
            return Call(id=key, tool="Agent", summary=item.get("prompt") or str(item.get("tool")))
    return None


def command_call(key: str, line: str, folder: str | None) -> Call:
    """Without the shell that Codex puts around it, so that rules match."""
    with suppress(ValueError):  # then it is judged whole
        match shlex.split(line):
            case [shell, "-lc" | "-c", script] if _is_system_shell(shell):
                line = script
    return Call(id=key, tool="Bash", input={"command": line}, command=line, workdir=folder)


def outcome_of(item: Json) -> tuple[str, bool]:
    """Its text, and whether it failed."""
    is_error = item.get("status") in ("failed", "declined") or bool(item.get("exitCode"))
    if error := item.get("error"):
        return str(error.get("message")), True
    if result := item.get("result"):
        return "\n".join(b.get("text") or json.dumps(b) for b in result["content"]), is_error
    return item.get("aggregatedOutput") or "", is_error


def _is_system_shell(path: str) -> bool:
    """The model chooses the shell, and ./bash may be any program."""
    folder, _, name = path.rpartition("/")
    return name in _SHELLS and folder in ("/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")


def _diff(change: Json) -> str:
    name, text = change["path"].rpartition("/")[2], change.get("diff") or ""
    match change["kind"]["type"]:
        case "add":
            return diffs.unified(name, "", text)
        case "delete":
            return diffs.unified(name, text, "")
    return f"--- a/{name}\n+++ b/{name}\n{text}"
