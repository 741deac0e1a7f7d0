"""The Grep tool."""

import re
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from ketch.engine.excerpts import decode_output
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.search import ripgrep
from ketch.text import human_size

MAX_OUTPUT_BYTES = 10_000_000
Lines = Annotated[int, Meta(ge=0, le=100_000)]
_MODE_FLAGS = {
    "content": ["--line-number", "--heading", "--max-columns=400", "--max-columns-preview"],
    "files_with_matches": ["--files-with-matches"],
    "count": ["--count"],
}


class GrepParameters(Parameters, frozen=True):
    pattern: str
    path: str | None = None
    glob: str | None = None
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    ignore_case: bool = field(default=False, name="-i")
    around: Lines = field(default=0, name="-C")
    multiline: bool = False
    after: Annotated[Lines, UNADVERTISED] = field(default=0, name="-A")
    before: Annotated[Lines, UNADVERTISED] = field(default=0, name="-B")
    context: Annotated[Lines, UNADVERTISED] = 0
    numbered: Annotated[bool, UNADVERTISED] = field(default=True, name="-n")
    type: Annotated[str, UNADVERTISED] = ""
    head_limit: Annotated[Lines, UNADVERTISED] = 0


class Grep:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def tool(self) -> Tool[GrepParameters]:
        return Tool(
            name="Grep",
            description=prose(__file__, "grep.md"),
            lean_description="Search the files for a regex.",
            parameters=GrepParameters,
            run=self._run,
            access=self._access,
            read_only=True,
            listed=True,
        )

    def _access(self, given: GrepParameters) -> Access:
        return Access(given.pattern, reads=[self._workspace.resolve(given.path or ".")])

    async def _run(self, given: GrepParameters, call: Invocation) -> ToolResult:
        workspace, path = self._workspace, call.access.reads[0]
        if not (path.is_dir() or path.is_file()):
            raise ToolError(f"There is no file or folder {given.path or path}.")
        cwd = workspace.cwd if workspace.cwd.is_dir() else Path("/")
        target = f"./{path.relative_to(cwd)}" if path.is_relative_to(cwd) else str(path)
        output = bytearray()
        footer = ""
        search = ripgrep.stream(
            _arguments(given), target.removesuffix("/."), cwd, workspace.environ
        )
        async with aclosing(search):
            async for chunk in search:
                output += chunk
                if len(output) > MAX_OUTPUT_BYTES:
                    footer = f"[Stopped at {human_size(MAX_OUTPUT_BYTES)}. Narrow the search.]\n"
                    break
        text = re.sub(r"(?m)^\./", "", decode_output(bytes(output))).rstrip("\n")
        if given.head_limit and text.count("\n") >= given.head_limit:
            rows = text.split("\n", given.head_limit)[: given.head_limit]
            text = "\n".join([*rows, "[There is more, beyond head_limit.]"])
        return ToolResult(footer + text or "No matches.")


def _arguments(given: GrepParameters) -> list[str]:
    around = given.around or given.context
    arguments = [
        *_MODE_FLAGS[given.output_mode],
        *("--color=never", "--sort=path", "--crlf", "--engine=auto"),
        f"--after-context={given.after or around}",
        f"--before-context={given.before or around}",
        f"--regexp={given.pattern}",
    ]
    if given.ignore_case:
        arguments.append("--ignore-case")
    if given.multiline:
        arguments += ["--multiline", "--multiline-dotall"]
    if given.type:
        arguments.append(f"--type={given.type}")
    if given.glob:
        name = given.glob.removeprefix("**/")
        if re.search(r"[/:]|^!", name) or given.type:
            arguments.append(f"--glob={given.glob}")
        else:
            # Unlike --glob, a file type does not override the ignore files.
            arguments += [f"--type-add=wanted:{name}", "--type=wanted"]
    return arguments
