"""EnterWorktree and ExitWorktree."""

import asyncio
from typing import Any

from ketch.engine import git, worktrees
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.worktrees import Worktree
from ketch.errors import KetchError, StorageError, ToolError
from ketch.features.worktrees.feature import STATE_KEY
from ketch.store.ledger import new_id


class EnterParameters(Parameters, frozen=True):
    name: str = ""


class ExitParameters(Parameters, frozen=True):
    keep: bool = False
    name: str = ""


def tools(runtime: Runtime) -> list[Tool[Any]]:
    async def run(given: EnterParameters | ExitParameters, _call: Invocation) -> ToolResult:
        try:
            if isinstance(given, EnterParameters):
                return ToolResult(await _enter(runtime, given.name or new_id()[-8:]))
            return ToolResult(await _exit(runtime, given))
        except StorageError:
            raise
        except KetchError as error:
            raise ToolError(str(error)) from error

    declared: list[tuple[str, str, type[Any]]] = [
        ("EnterWorktree", "enter.md", EnterParameters),
        ("ExitWorktree", "exit.md", ExitParameters),
    ]
    return [
        Tool(
            name=name,
            description=prose(__file__, description),
            parameters=parameters,
            run=run,
            access=lambda given: Access(given.name, is_like_an_edit=True),
        )
        for name, description, parameters in declared
    ]


async def resume_in(runtime: Runtime, name: str) -> None:
    worktree = Worktree.named(name, runtime.config.paths)
    if await asyncio.to_thread(worktree.exists):
        await runtime.move_to(worktree.path)
    else:
        runtime.warn(f"The worktree {name} is gone, so this session goes on in the project.")
        runtime.remember_with_note(STATE_KEY, "")


async def _enter(runtime: Runtime, name: str) -> str:
    workspace = runtime.workspace
    if current := _current(runtime):
        raise ToolError(f"You are in the worktree {current.name}. Call ExitWorktree first.")
    worktree = Worktree.named(name, runtime.config.paths)
    is_new = not await asyncio.to_thread(worktree.exists)
    remark = ""
    if is_new:
        await worktrees.create(workspace, worktree)
        await runtime.announce("WorktreeCreate", worktree.hook_details)
        remark = " Ignored files, such as installed packages, are not in it."
        if await git.run(workspace, "status", "--porcelain"):
            remark += " Nor are the main checkout's uncommitted changes."
    await runtime.conversation.remember(STATE_KEY, name)
    await runtime.move_to(worktree.path)
    kind = "new" if is_new else "existing"
    return f"Now in the {kind} worktree {name} ({worktree.branch}), at {worktree.path}.{remark}"


async def _exit(runtime: Runtime, given: ExitParameters) -> str:
    current = _current(runtime)
    worktree = Worktree.named(given.name, runtime.config.paths) if given.name else current
    if worktree is None:
        raise ToolError("You are in no worktree. To remove one that was kept, give its name.")
    opening = ""
    if worktree == current:
        await runtime.conversation.remember(STATE_KEY, "")
        await runtime.move_to(worktree.origin)
        opening = f"Back in {worktree.origin}. "
    if not await asyncio.to_thread(worktree.exists):
        return f"{opening}There is no worktree {worktree.name}."
    obstacle = "you asked for that" if given.keep else await _obstacle(runtime, worktree)
    if obstacle is None:
        await worktrees.remove(runtime.workspace, worktree)
        await runtime.announce("WorktreeRemove", worktree.hook_details)
        return f"{opening}The worktree {worktree.name} was clean and merged, and is removed."
    return (
        f"{opening}The worktree {worktree.name} is kept at {worktree.path}, as {obstacle}. "
        f"Its branch is {worktree.branch}."
    )


async def _obstacle(runtime: Runtime, worktree: Worktree) -> str | None:
    if (await runtime.status()).running_jobs:
        return "a background job or a terminal is running"
    return await worktrees.what_would_be_lost(runtime.workspace, worktree)


def _current(runtime: Runtime) -> Worktree | None:
    root, paths = runtime.workspace.root, runtime.config.paths
    return None if root == paths.project else Worktree.named(root.name, paths)
