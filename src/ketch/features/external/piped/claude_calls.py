"""Claude Code's tools, in ketch's terms."""

import re

from ketch.engine import diffs
from ketch.features.external.piped.wire import Json
from ketch.features.external.program import Call

_RENAMED = {
    "Task": "Agent",
    "MultiEdit": "Edit",
    "AskUserQuestion": "AskUser",
    "TaskOutput": "ProgramJob",
    "TaskStop": "ProgramJob",
    "WaitForMcpServers": "ToolSearch",
    **dict.fromkeys(("TaskCreate", "TaskUpdate", "TaskList", "TaskGet"), "TodoWrite"),
}
_SUMMARY_KEYS = {"WebFetch": "url", "WebSearch": "query", "Agent": "description", "Skill": "skill"}


def call_of(call_id: str, name: str, given: Json, folder: str | None = None) -> Call:
    tool = _RENAMED.get(name, name)
    path = str(given.get("file_path") or given.get("notebook_path") or "")
    if tool in ("Bash", "Monitor") and "command" in given:
        command = str(given["command"])
        return Call(id=call_id, tool="Bash", input=given, command=command, workdir=folder)
    if tool in ("Write", "Edit", "NotebookEdit") and path:
        return Call(id=call_id, tool=tool, input=given, writes=[path], diff=_diff(path, given))
    if tool == "Read":
        return Call(id=call_id, tool=tool, input=given, reads=[path])
    if tool in ("Grep", "Glob"):
        pattern = str(given.get("pattern", ""))
        start = re.split(r"[*?\[{]", pattern)[0] if tool == "Glob" and pattern[:1] == "/" else ""
        searched = start or str(given.get("path") or folder or ".")
        return Call(id=call_id, tool=tool, input=given, summary=pattern, reads=[searched])
    summary = str(given.get(_SUMMARY_KEYS.get(tool, ""), ""))
    return Call(id=call_id, tool=tool, input=given, summary=summary)


def text_of(content: object) -> str:
    """Of a result, which is text or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in content)
    return str(content or "")


def _diff(path: str, given: Json) -> str | None:
    """Of the changed text alone."""
    before, after = given.get("old_string", ""), given.get("new_string", given.get("content"))
    if not (isinstance(before, str) and isinstance(after, str)):
        return None
    before, after = (text and text.removesuffix("\n") + "\n" for text in (before, after))
    return diffs.unified(path.rpartition("/")[2], before, after)
