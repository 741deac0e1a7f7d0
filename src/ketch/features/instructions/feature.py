import asyncio
import os
import zlib
from pathlib import Path

from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After
from ketch.engine.tools import Invocation, ToolResult
from ketch.features.instructions.loading import Instruction, Loader

_STATE_KEY = "instructions.told"
LEAN_CHARACTERS = 600


async def start(runtime: Runtime) -> None:
    loader = Loader(runtime.config, runtime.workspace)
    instructions = _Instructions(runtime, loader, await asyncio.to_thread(loader.at_start))
    runtime.seams.system_sections.append(instructions.system_section)
    runtime.seams.turn_openers.append(instructions.announce_changes)
    runtime.tools.add_after(After.SENSORS, instructions.add_for_touched_paths)


class _Instructions:
    def __init__(self, runtime: Runtime, loader: Loader, found: list[Instruction]) -> None:
        self._runtime = runtime
        self._loader = loader
        self._standing = [each for each in found if not each.paths]
        self._conditional = [each for each in found if each.paths]
        # A checksum of each file as the model last got it.
        self._told = runtime.conversation.recall(_STATE_KEY, dict[str, int]) or {}
        self._loading = asyncio.Lock()
        self._report_warnings()
        runtime.conversation.rewind_listeners.append(self._recall)

    def _recall(self) -> None:
        self._told = self._runtime.conversation.recall(_STATE_KEY, dict[str, int]) or {}
        self._loader.forget_since_start()

    async def system_section(self) -> str:
        self._mark_told(self._standing)
        return self._render(self._standing)

    async def announce_changes(self) -> None:
        self._tell(self._standing)

    async def add_for_touched_paths(self, call: Invocation, result: ToolResult) -> ToolResult:
        workspace = self._runtime.workspace
        access = call.access
        touched = [*access.reads, *access.writes, access.workdir or workspace.cwd, workspace.cwd]
        inside = {path for path in touched if path.is_relative_to(workspace.root)}
        if inside - self._loader.visited_folders:
            async with self._loading:
                self._tell(await asyncio.to_thread(self._find_for, sorted(inside)))
            self._report_warnings()
        return result

    def _find_for(self, paths: list[Path]) -> list[Instruction]:
        found = []
        for path in paths:
            # Path.is_dir raises for a name that is too long, or a folder that is closed to us.
            is_folder = os.path.isdir(path)  # noqa: PTH112
            relative = path.relative_to(self._runtime.workspace.root)
            in_project = self._runtime.config.paths.project / relative  # from a worktree too
            found += self._loader.down_to(in_project if is_folder else in_project.parent)
            found += [rule for rule in self._conditional if _applies(rule, relative)]
        return found

    def _tell(self, instructions: list[Instruction]) -> None:
        news = {each.name: each for each in instructions if not self._was_told(each)}
        if not news:
            return
        changed = [name for name in news if name in self._told]
        heading = f"These replace what {', '.join(changed)} said before.\n" if changed else ""
        self._runtime.tell_model(
            heading + self._render(list(news.values())), f"instructions {list(news)}"
        )
        self._mark_told(list(news.values()))

    def _was_told(self, instruction: Instruction) -> bool:
        return self._told.get(instruction.name) == _checksum(instruction)

    def _mark_told(self, instructions: list[Instruction]) -> None:
        if instructions:
            self._told |= {each.name: _checksum(each) for each in instructions}
            self._runtime.remember_with_note(_STATE_KEY, self._told)

    def _render(self, instructions: list[Instruction]) -> str:
        text = "\n\n".join(each.rendered() for each in instructions)
        if not self._runtime.lean or len(text) <= LEAN_CHARACTERS:
            return text
        self._runtime.warn(f"This small model gets {LEAN_CHARACTERS} characters of instructions.")
        # The nearest file comes last in full, and first when there is no room for all.
        text = "\n\n".join(each.rendered() for each in reversed(instructions))
        return text[:LEAN_CHARACTERS].rpartition(" ")[0] + " [cut]"

    def _report_warnings(self) -> None:
        while self._loader.warnings:
            self._runtime.warn(self._loader.warnings.pop(0))


def _checksum(instruction: Instruction) -> int:
    return zlib.crc32(instruction.text.encode())


def _applies(rule: Instruction, path: Path) -> bool:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE
    patterns = [pattern.removeprefix("./").strip("/") for pattern in rule.paths]
    below = [f"{pattern}/**" for pattern in patterns]
    return glob.globmatch(path, [*patterns, *below], flags=flags)
