import asyncio
import os
import re
import shlex
from contextlib import suppress
from functools import partial
from itertools import takewhile

from ketch.engine import consulting, git
from ketch.engine.entries import TurnBegan, UserInput, turn_starts
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.errors import KetchError, UsageError
from ketch.features.checkpoints import changes, history
from ketch.features.checkpoints.contents import Blobs
from ketch.features.checkpoints.undo import Undo, Undoer
from ketch.llm.messages import Message
from ketch.text import one_line

_YES, _NO = "Go ahead", "Cancel"
_OFFERED_TURNS = 200


def commands(runtime: Runtime) -> list[SlashCommand]:
    own = _Commands(runtime)
    diff_usage, rewind_usage = "[turn N | session | GIT ARGS]", "[N] [--files|--chat]"
    declared = [
        (CommandInfo("diff", "Show what has changed", diff_usage, is_panel=True), own.diff),
        (CommandInfo("undo", "Take back the last turn", needs_idle=True), own.undo),
        (
            CommandInfo("rewind", "Go back to before a turn", rewind_usage, needs_idle=True),
            own.rewind,
        ),
        (CommandInfo("redo", "Take back the last undo", needs_idle=True), own.redo),
    ]
    return [SlashCommand(info, run) for info, run in declared]


class _Commands:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._conversation = runtime.conversation
        sessions = [folder.name for folder in (runtime.outputs.folder, *runtime.outputs.inherited)]
        self._blobs = Blobs(runtime.config.paths.checkpoints, sessions)
        self._undoer = Undoer(runtime.conversation, runtime.config.paths.project, self._blobs)

    async def diff(self, argument: str) -> Output:
        entries = self._conversation.entries[:]
        if turn := re.fullmatch(r"turn\b\s*(.*)", argument):
            entries = list(history.only_turn(entries, _number(turn[1])))
        elif argument != "session" and (argument or git.is_repository(self._runtime.workspace)):
            return await self._git_diff(argument)
        found = await asyncio.to_thread(changes.of, entries, self._blobs)
        gaps = [f"Not covered: {gap}." for gap in history.gaps_in(entries)]
        return Output("\n".join([file.diff for file in found] + gaps) or "No changes.", "diff")

    async def undo(self, _argument: str) -> Output:
        undo = await self._undoer.plan_undo()
        return await self._carry_out(undo, self._prompts()[-1])

    async def redo(self, _argument: str) -> Output:
        return await self._carry_out(await self._undoer.plan_redo())

    async def rewind(self, argument: str) -> Output:
        words = [word for word in argument.split() if word not in ("turn", "--turn")]
        numbers = [word for word in words if word not in ("--files", "--chat")]
        turn = _number(" ".join(numbers)) if numbers else await self._pick_turn()
        if turn is None:
            return Output("Nothing was changed.")
        files, chat = "--files" in words, "--chat" in words
        undo = await self._undoer.plan_rewind(turn, files or not chat, chat or not files)
        return await self._carry_out(undo, self._prompts()[turn - 1])

    async def _git_diff(self, argument: str) -> Output:
        workspace = self._runtime.workspace
        try:
            arguments = shlex.split(argument)
        except ValueError as error:
            raise UsageError(f"The arguments for git cannot be read: {error}.") from error
        compare = partial(git.run, workspace, "diff", "--no-ext-diff")
        if arguments:
            return Output((await compare(*arguments)).rstrip("\n") or "No changes.", "diff")
        base = await git.head(workspace)
        if not base:
            base = (await git.run(workspace, "hash-object", "-t", "tree", os.devnull)).strip()
        diff = await compare(base, "--")
        new = await git.run(workspace, "ls-files", "--others", "--exclude-standard", "--directory")
        untracked = "".join(f"Untracked: {name}\n" for name in new.splitlines())
        return Output((diff + untracked).rstrip("\n") or "No changes.", "diff")

    def _prompts(self) -> list[str]:
        entries = self._conversation.entries
        prompts = []
        for start in turn_starts(entries):
            rest = (entries[at] for at in range(start + 1, len(entries)))
            later = takewhile(lambda entry: not isinstance(entry, TurnBegan), rest)  # mail has none
            prompt = next((entry for entry in later if isinstance(entry, UserInput)), None)
            prompts.append(Message("user", prompt.blocks).text if prompt else "")
        return prompts

    async def _pick_turn(self) -> int | None:
        options = [f"Turn {n}: {one_line(text, 80)}" for n, text in enumerate(self._prompts(), 1)]
        if not options or not consulting.is_attended(self._runtime):
            raise UsageError("Name a turn: /rewind N" if options else "There is nothing to undo.")
        latest = options[::-1][:_OFFERED_TURNS]
        answer = await consulting.choose(self._runtime, "Go back to just before which?", latest)
        return options.index(answer) + 1 if answer else None

    async def _carry_out(self, undo: Undo, prompt: str | None = None) -> Output:
        runtime = self._runtime
        title, *plan = undo.lines()
        if consulting.is_attended(runtime):
            question = title.removesuffix(":") + "?"
            if await consulting.choose(runtime, question, [_YES, _NO], "\n".join(plan)) != _YES:
                return Output("Nothing was changed.")
        await _to_its_end(asyncio.create_task(self._undoer.carry_out(undo)))
        report = "\n".join(undo.lines())
        if undo.failed and not consulting.is_attended(runtime):
            raise KetchError(report)
        changes_chat = undo.keep is not None
        return Output(report, draft=prompt if changes_chat else None, history_changed=changes_chat)


async def _to_its_end(work: asyncio.Task[None]) -> None:
    """A cancel is too late here: it would leave files changed, and nobody told."""
    while not work.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([work])
    work.result()


def _number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise UsageError(f"Expected the number of a turn, not {text!r}.")
    return int(text)
