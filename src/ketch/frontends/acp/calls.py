"""Tool calls as an editor shows them."""

import re
from pathlib import Path

from acp import schema

from ketch.engine.events import MAIN_AGENT
from ketch.events import ApprovalRequest, ToolFinished, ToolOutput, ToolStarted
from ketch.frontends.acp import diffs
from ketch.text import one_line

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_TOOLS_BY_KIND: dict[schema.ToolKind, tuple[str, ...]] = {
    "read": ("Read", "Data", "Recall", "TaskOutput", "TerminalRead"),
    "edit": ("Edit", "Write", "NotebookEdit", "MergeWork"),
    "search": ("Grep", "Glob", "Code", "LSP", "WebSearch"),
    "execute": ("Bash", "Terminal"),
    "fetch": ("WebFetch", "Screenshot"),
    "think": ("Agent", "SpawnTeammate", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet"),
    "switch_mode": ("EnterPlanMode", "ExitPlanMode"),
}
_KINDS = {tool: kind for kind, tools in _TOOLS_BY_KIND.items() for tool in tools}
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path")


def call_id(agent: str, own_id: str) -> str:
    """Two agents' models may pick the same id."""
    return own_id if agent == MAIN_AGENT else f"{agent}:{own_id}"


def titled(agent: str, title: str) -> str:
    return one_line(title if agent == MAIN_AGENT else f"{agent}: {title}", 200)


def prose(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))


def fenced(text: str, language: str = "") -> str:
    """Editors take all text for Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def started(event: ToolStarted, agent: str, cwd: Path) -> schema.ToolCallStart:
    return schema.ToolCallStart(
        tool_call_id=call_id(agent, event.call_id),
        title=titled(agent, f"{event.tool} {event.summary}"),
        kind=_KINDS.get(event.tool, "other"),
        status="in_progress",
        locations=_locations(event, cwd),
        raw_input=event.input,
    )


def output(event: ToolOutput, agent: str) -> schema.ToolCallProgress:
    return schema.ToolCallProgress(
        tool_call_id=call_id(agent, event.call_id), content=[prose(fenced(event.text))]
    )


def finished(event: ToolFinished, agent: str, cwd: Path) -> schema.ToolCallProgress:
    changes = list(diffs.changes(event.diff or "", cwd))
    return schema.ToolCallProgress(
        tool_call_id=call_id(agent, event.call_id),
        status="failed" if event.is_error else "completed",
        content=[*_drawn(changes), prose(fenced(event.text))],
        locations=[change.location() for change in changes] or None,
    )


def to_approve(request: ApprovalRequest, cwd: Path) -> schema.ToolCallUpdate:
    content = _drawn(list(diffs.changes(request.diff or "", cwd)))
    if not content:  # the title may be cut short, and the person must see all that they allow
        arguments = "\n".join(f"{name}: {value}" for name, value in request.input.items())
        content.append(prose(fenced(arguments or request.tool)))
    return schema.ToolCallUpdate(
        tool_call_id=call_id(request.agent, request.call_id),
        title=titled(request.agent, f"{request.tool} {request.summary}"),
        kind=_KINDS.get(request.tool, "other"),
        status="pending",
        content=[*content, prose(f"This needs your approval: {request.reason}.")],
        locations=_locations(request, cwd),
        raw_input=request.input,
    )


def _drawn(changes: list[diffs.Change]) -> list[Content]:
    content: list[Content] = [change.content() for change in changes]
    if changes and not changes[-1].hunk.is_whole:
        content.append(prose("The change goes on beyond what is shown."))
    return content


def _locations(call: ToolStarted | ApprovalRequest, cwd: Path) -> list[schema.ToolCallLocation]:
    if call.tool not in _KINDS:
        return []  # another program's "path" may be no file
    offset = call.input.get("offset") if call.tool == "Read" else None
    line = offset if isinstance(offset, int) and 0 < offset < 2**32 else None
    names = [call.input.get(argument) for argument in _PATH_ARGUMENTS]
    return [
        schema.ToolCallLocation(path=str(cwd / name), line=line)
        for name in names
        if isinstance(name, str) and not name.startswith("~")
    ]
