"""The Grep tool."""

import asyncio
import os
import re
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, field

from ketch.engine.excerpts import decode_output
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.secrets import Secrets
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.search import ripgrep
from ketch.features.search.masking import masked
from ketch.features.search.patterns import matching, split_fixed_start
from ketch.text import human_size

MAX_OUTPUT_BYTES = 10_000_000
Lines = Annotated[int, Meta(ge=0, le=100_000)]
_MODE_FLAGS = {
    "content": ["--line-number", "--heading", "--max-columns=400", "--max-columns-preview"],
    "files_with_matches": ["--files-with-matches"],
    "count": ["--count"],
}
# By mode: what follows a file's name, and what parts the two. Each line of content has a number.
_AFTER_NAME = {
    "content": (rb".*?(?:\n\r?\n|\Z)", b"\n"),
    "files_with_matches": (b"", b"\n"),
    "count": (rb"[^\n]*\n?", b":"),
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


class _FileChoice(NamedTuple):
    """ripgrep's --glob would override the ignore files. Its types do not, but see no folder."""

    arguments: list[str]
    # For what the arguments cannot say.
    path_glob: str = ""

    def takes(self, name: str) -> bool:
        relative = name.removeprefix("./").lstrip("/")
        return not self.path_glob or bool(matching([relative], self.path_glob))


class Grep:
    def __init__(self, workspace: Workspace, secrets: Secrets) -> None:
        self._workspace = workspace
        self._secrets = secrets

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
        return Access(given.pattern, reads=[self._scope(given)[0]])

    def _scope(self, given: GrepParameters) -> tuple[Path, str]:
        """Where to search, and the glob from there. Models start one at `path` or at the top."""
        workspace = self._workspace
        path = workspace.resolve(given.path or ".")
        start, rest = split_fixed_start(given.glob or "")
        for base in (path, workspace.cwd):
            folder = workspace.resolve(str(base / start))
            if start and folder.is_relative_to(path) and os.path.isdir(folder):  # noqa: PTH112
                return folder, rest
        return path, given.glob or ""

    async def _run(self, given: GrepParameters, call: Invocation) -> ToolResult:
        workspace, path = self._workspace, call.access.reads[0]
        choice = _file_choice(self._scope(given)[1], given.type)
        arguments = _arguments(given) + choice.arguments
        if not (path.is_dir() or path.is_file()):
            raise ToolError(f"There is no file or folder {given.path or path}.")
        cwd = workspace.cwd if workspace.cwd.is_dir() else Path("/")
        target = f"./{path.relative_to(cwd)}" if path.is_relative_to(cwd) else str(path)
        shows_content = given.output_mode == "content"
        goes_by_file = path.is_dir() and bool(shows_content or workspace.hidden or choice.path_glob)
        if goes_by_file:
            arguments.append("--null")
        output = bytearray()
        footer = ""
        search = ripgrep.stream(arguments, target.removesuffix("/."), cwd, workspace.environ)
        async with aclosing(search):
            async for chunk in search:
                output += chunk
                if len(output) > MAX_OUTPUT_BYTES:
                    footer = f"[Stopped at {human_size(MAX_OUTPUT_BYTES)}. Narrow the search.]\n"
                    del output[max(output.rfind(b"\n"), output.rfind(b"\0")) + 1 :]  # half a row
                    break
        shown = bytes(output)
        if goes_by_file:
            shown = await asyncio.to_thread(self._screened, shown, given.output_mode, cwd, choice)
        elif shows_content:
            shown = await asyncio.to_thread(masked, shown, path, self._secrets)
        # With --crlf, ripgrep ends its own lines that way too.
        text = decode_output(shown).replace("\r\n", "\n").replace("\n./", "\n")
        text = text.removeprefix("./").rstrip("\n")
        if given.head_limit and text.count("\n") >= given.head_limit:
            rows = text.split("\n", given.head_limit)[: given.head_limit]
            text = "\n".join([*rows, "[There is more, beyond head_limit.]"])
        return ToolResult(footer + text or "No matches.")

    def _screened(self, output: bytes, mode: str, cwd: Path, choice: _FileChoice) -> bytes:
        """What may be shown, in the usual form, of output in which a NUL ends each file's name."""
        rest_of_file, separator = _AFTER_NAME[mode]
        kept = bytearray()
        for found in re.finditer(rb"(?s)([^\0]*)\0(%s)|.+" % rest_of_file, output):
            name = os.fsdecode(found[1] or b"")
            path = cwd / name
            if name and choice.takes(name) and not self._workspace.hidden_by(path):
                rest = masked(found[2], path, self._secrets) if mode == "content" else found[2]
                kept += found[1] + separator + rest
        return bytes(kept)


def _arguments(given: GrepParameters) -> list[str]:
    around = given.around or given.context
    arguments = [
        *_MODE_FLAGS[given.output_mode],
        *("--color=never", "--sort=path", "--crlf", "--engine=auto", "--no-mmap"),
        f"--after-context={given.after or around}",
        f"--before-context={given.before or around}",
        f"--regexp={given.pattern}",
    ]
    if given.ignore_case:
        arguments.append("--ignore-case")
    if given.multiline:
        arguments += ["--multiline", "--multiline-dotall"]
    return arguments


def _file_choice(glob: str, file_type: str) -> _FileChoice:
    of_type = [f"--type={file_type}"] if file_type else []
    name = glob.removeprefix("**/")
    if name in ("", "*", "**"):
        return _FileChoice(of_type)
    if name.startswith("!"):
        return _FileChoice([*of_type, f"--glob={name}"])
    if re.search(r"[/:]", name) or file_type:
        last_part = re.search(r"/([\w*.-]+)$", name)
        return _FileChoice(of_type or _named([last_part[1]] if last_part else []), f"**/{name}")
    names = [name] if "{" in name else re.split(r",\s*|\s+(?=\*)", name)  # "*.js, *.ts"
    return _FileChoice(_named(names))


def _named(names: list[str]) -> list[str]:
    additions = [f"--type-add=wanted:{each}" for each in names if each]
    return [*additions, "--type=wanted"] if additions else []
