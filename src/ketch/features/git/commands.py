import asyncio
import re
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ketch.engine import consulting, git
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.engine.tools import prose
from ketch.errors import KetchError, UsageError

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
    is_agreed = argument.split()[:1] == ["--yes"]
    is_staged = bool(await git.run(workspace, "diff", "--cached", "--name-only"))
    files, diff = await _changes(runtime, is_staged)
    message = await _message(runtime, files, diff, argument.removeprefix("--yes").strip())
    scope = "The staged changes" if is_staged else "Nothing is staged, so all changes"
    proposal = f"{message}\n\n{scope}:\n{files}".rstrip()
    if not is_agreed and not consulting.is_attended(runtime):
        return Output(f"{proposal}\n\nNot committed. Pass --yes to commit without being asked.")
    if not is_agreed:
        question = "Commit with this message, or write your own?"
        options = [_COMMIT, _CANCEL]
        answer = await consulting.choose(runtime, question, options, proposal, takes_text=True)
        if answer in (None, _CANCEL):
            return Output("Not committed.")
        message = message if answer == _COMMIT else str(answer)
    if not is_staged:
        await git.run(workspace, "add", "--all")
    return Output((await git.run(workspace, "commit", f"--message={message}")).rstrip())


async def _changes(runtime: Runtime, is_staged: bool) -> tuple[str, str]:
    """The files and the diff that would be committed. The person's index is left as it is."""
    workspace = runtime.workspace
    index = workspace.root / (await git.run(workspace, "rev-parse", "--git-path", "index")).strip()
    with TemporaryDirectory(prefix="ketch-") as folder:
        copy = Path(folder, "index")
        if index.exists():
            await asyncio.to_thread(shutil.copy2, index, copy)
        run = partial(git.run, workspace, environ={"GIT_INDEX_FILE": str(copy)})
        if not is_staged:
            await run("add", "--all")
        files = await run("diff", "--cached", "--stat=80")
        if not files:
            raise UsageError("There is nothing to commit.")
        names = (await run("diff", "--cached", "--name-only", "--no-renames", "-z")).split("\0")
        hidden = [name for name in names if name and workspace.hidden_by(workspace.root / name)]
        left_out = [f":(exclude,literal){name}" for name in hidden]
        return files, await run("diff", "--cached", "--no-ext-diff", "--", ".", *left_out)


async def _message(runtime: Runtime, files: str, diff: str, hint: str) -> str:
    recent = await git.run(runtime.workspace, "log", "--all", "-8", "--format=%s")
    room = _LEAN_DIFF_CHARACTERS if runtime.lean else _DIFF_CHARACTERS
    # A cut diff would hide the later files. Their list may name one that is denied.
    overview = files[: room // 4] if len(diff) > room and not runtime.workspace.hidden else ""
    changes = runtime.secrets.redact(diff[: 2 * room])[:room]
    parts = [hint and f"The user says: {hint}", recent and f"Recent subjects:\n{recent}", overview]
    request = "\n\n".join([*filter(None, parts), f"Changes:\n{changes}"])
    reply = await consulting.ask_aside(runtime, prose(__file__, "commit.md"), request)
    message = re.sub(r"(?s)^```\w*\n(.*)\n```$", r"\1", reply.strip()).replace("\0", "").strip()
    if not message:
        raise KetchError("The model wrote no message. Try again.")
    return message
