import asyncio
import re
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ketch.engine import consulting, git
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, leading_flag
from ketch.engine.tools import prose
from ketch.engine.workspace import Workspace
from ketch.errors import KetchError, UsageError
from ketch.text import printable

_DIFF_CHARACTERS = 60_000
_LEAN_DIFF_CHARACTERS = 4000
_COMMIT, _CANCEL = "Commit", "Cancel"


def commands(runtime: Runtime) -> list[SlashCommand]:
    status = CommandInfo("status", "Show the session's state and git's", is_panel=True)
    summary = "Write a commit message, show it, and commit"
    commit = CommandInfo("commit", summary, "[--yes] [HINT]", needs_idle=True)
    return [
        SlashCommand(status, partial(_status, runtime)),
        SlashCommand(commit, partial(_commit, runtime)),
    ]


async def _status(runtime: Runtime, _argument: str) -> Output:
    status = await runtime.status()
    rows = [
        f"Session  {status.session_id[:8]}  {status.title}",
        f"Model    {status.model}",
        f"Mode     {status.mode}",
        f"Sandbox  {status.sandbox}",
        f"Folder   {status.cwd}",
    ]
    if git.is_repository(runtime.workspace):
        rows += ["", await git.run(runtime.workspace, "status", "--short", "--branch")]
    return Output("\n".join(rows).rstrip())


async def _commit(runtime: Runtime, argument: str) -> Output:
    workspace = runtime.workspace
    is_agreed, hint = leading_flag(argument, "--yes")
    is_staged = bool(await git.run(workspace, "diff", "--cached", "--name-only"))
    with TemporaryDirectory(prefix="ketch-") as folder:
        # The person's index stays as it is until there is a commit.
        index = {} if is_staged else await _index_of_everything(workspace, Path(folder))
        files = await git.run(workspace, "diff", "--cached", "--stat=80", environ=index)
        if not files:
            raise UsageError("There is nothing to commit.")
        message = await _message(runtime, index, hint)
        scope = "The staged changes" if is_staged else "Nothing is staged, so all changes"
        proposal = f"{message}\n\n{scope}:\n{files}".rstrip()
        if not is_agreed and not consulting.is_attended(runtime):
            advice = "Not committed. Pass --yes to commit without being asked."
            return Output(f"{proposal}\n\n{advice}")
        agreed = message if is_agreed else await _agree(runtime, message, proposal)
        if agreed is None:
            return Output("Not committed.")
        return Output(await _record(workspace, index, agreed))


async def _index_of_everything(workspace: Workspace, folder: Path) -> dict[str, str]:
    """The environment that gives git a copy of the index, with all changes added."""
    own = workspace.root / (await git.run(workspace, "rev-parse", "--git-path", "index")).strip()
    copy = folder / "index"
    if own.exists():
        await asyncio.to_thread(shutil.copy2, own, copy)
    index = {"GIT_INDEX_FILE": str(copy)}
    await git.run(workspace, "add", "--all", environ=index)
    return index


async def _agree(runtime: Runtime, message: str, proposal: str) -> str | None:
    question = "Commit with this message, or write your own?"
    options = [_COMMIT, _CANCEL]
    answer = await consulting.choose(runtime, question, options, proposal, takes_text=True)
    if answer == _CANCEL:
        return None
    return message if answer == _COMMIT else answer


async def _record(workspace: Workspace, index: dict[str, str], message: str) -> str:
    before = await git.head(workspace)
    try:
        return (await git.run(workspace, "commit", f"--message={message}", environ=index)).rstrip()
    finally:
        # After a cancel too: it may have come during a post-commit hook.
        if index and await git.head(workspace) != before:
            await git.run(workspace, "reset", "--quiet")


async def _changes(workspace: Workspace, index: dict[str, str]) -> tuple[str, str]:
    """A list of files and their diff, without what is hidden from the model."""
    # A text conversion might decrypt a file.
    options = ("diff", "--cached", "--no-ext-diff", "--no-textconv")
    diff = partial(git.run, workspace, *options, environ=index)
    names = (await diff("--name-only", "--no-renames", "-z")).split("\0")

    def exclusions() -> list[str]:
        hidden = (name for name in names if name and workspace.hidden_by(workspace.root / name))
        return [f":(exclude,literal){name}" for name in hidden]

    paths = ["--", ".", *await asyncio.to_thread(exclusions)]
    return await diff("--stat=80", *paths), await diff(*paths)


async def _message(runtime: Runtime, index: dict[str, str], hint: str) -> str:
    files, diff = await _changes(runtime.workspace, index)
    recent = await git.run(runtime.workspace, "log", "--all", "-8", "--format=%s")
    room = _LEAN_DIFF_CHARACTERS if runtime.lean else _DIFF_CHARACTERS
    # More is redacted than is sent, as half a secret would not be recognised.
    changes = await asyncio.to_thread(runtime.secrets.redact, diff[: 2 * room])
    parts = [f"The user says: {hint}"] if hint else []
    if recent:
        parts.append(f"Recent subjects:\n{runtime.secrets.redact(recent)[: room // 4]}")
    if len(diff) > room:  # the cut hides the later files
        parts.append(files[: room // 4])
    parts.append(f"Changes:\n{changes[:room]}")
    instructions = prose(__file__, "commit.md")
    reply = await consulting.ask_small_model(runtime, instructions, "\n\n".join(parts), "commit")
    unfenced = re.sub(r"(?s)^```\w*\n(.*)\n```$", r"\1", reply.strip())
    message = printable(unfenced).strip()
    if not message:
        raise KetchError("The model wrote no message. Try again.")
    return message
