"""One working tree, and the few things that teams ask git to do with it."""

import asyncio
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from ketch.engine import git, worktrees
from ketch.engine.workspace import Workspace
from ketch.errors import KetchError

MAX_NEW_FILE_BYTES = 100_000_000
# The subject of ketch's own merges, which hold nobody's work.
BRINGING_IN = "ketch: bring in"
_EMAIL = "ketch@localhost"
_MARKER = re.compile(rb"(?m)^(<{7}|>{7}) ")
_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")
_ENVIRON = git.WITHOUT_HOOKS | {
    **{f"GIT_{role}_NAME": "ketch" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": _EMAIL for role in ("AUTHOR", "COMMITTER")},
    "GIT_LITERAL_PATHSPECS": "1",
}


class Conflicts(msgspec.Struct, frozen=True):
    # These now have markers. The others cannot, and have the other side's version.
    marked: list[str] = []
    replaced: list[str] = []


class Draft(msgspec.Struct, frozen=True):
    """A commit of a working tree that no branch has yet, and where HEAD was when it was made."""

    commit: str
    head: str
    branch: str


def count_markers(path: Path) -> int:
    """It blocks."""
    return len(_MARKER.findall(path.read_bytes())) if path.is_file() else 0


class Checkout:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace = workspace if workspace.root == folder else workspace.at(folder)
        self.folder = folder

    async def run(self, *arguments: str, index: Path | None = None) -> str:
        environ = _ENVIRON | ({"GIT_INDEX_FILE": str(index)} if index else {})
        return await git.run(self._workspace, *arguments, environ=environ)

    async def ask(self, *arguments: str, index: Path | None = None) -> str:
        return (await self.run(*arguments, index=index)).strip()

    async def names(self, *arguments: str, index: Path | None = None) -> list[str]:
        """For a command that ends each with a NUL."""
        *names, rest = (await self.run(*arguments, index=index)).split("\0")
        if rest:
            raise KetchError(f"git lists too many files in {self.folder}. Ignore what is built.")
        return names

    async def commit_named(self, name: str) -> str:
        """Empty if there is none."""
        return await self.ask("rev-list", "--ignore-missing", "-1", name, "--")

    async def has_own_commits(self, tip: str, beyond: str) -> bool:
        options = ("--ignore-missing", "--format=%ce %s")
        listing = await self.run("rev-list", *options, tip, f"^{beyond}", "--")
        rows = listing.split("\n")[1::2]  # each follows a line with its commit's id
        return not all(row.startswith(f"{_EMAIL} {BRINGING_IN}") for row in rows)

    async def taken_back(self, merges: Sequence[tuple[str, str]], now: str) -> list[str]:
        """The files that these merges changed, and that are again as they were before."""
        names: set[str] = set()
        for before, after in merges:
            if await self._has_all(before, after):
                names |= {*await self.changed(before, after)} - {*await self.changed(before, now)}
        return sorted(names)

    async def includes(self, commit: str, other: str) -> bool:
        return not await self.ask("rev-list", "-1", other, f"^{commit}", "--")

    async def changed(self, before: str, after: str) -> list[str]:
        return await self.names("diff-tree", "-r", "-z", "--name-only", before, after)

    async def diff(self, *revisions: str) -> str:
        """Without the files that are hidden."""
        listed = await self.names("diff", "-z", "--name-only", "--no-renames", *revisions, "--")
        shown = [name for name in listed if not self._workspace.hidden_by(self.folder / name)]
        if not shown:
            return ""
        only = [] if shown == listed else shown
        return await self.run("diff", *_PLAIN_DIFF, *revisions, "--", *only)

    async def snapshot(self, parents: Sequence[str], subject: str) -> str:
        """A commit of the files as they are, or the only parent if that has them all.

        The index, HEAD and every branch stay as they were. It may be pushed to a fleet, so it has
        hidden files only as HEAD has them.
        """
        return await self._commit_of(await self._tree(has_hidden_edits=False), parents, subject)

    async def commit_all(self, subject: str) -> str:
        """On its own branch. It also ends a merge that is under way."""
        draft = await self.draft(subject)
        await self.adopt(draft)
        return draft.commit

    async def draft(self, subject: str) -> Draft:
        """The half of `commit_all` that changes nothing."""
        both = await self.ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
        head, _, branch = both.partition("\n")
        is_merging = await asyncio.to_thread(lambda: self._own_file("MERGE_HEAD").exists())
        merging = await self.commit_named("MERGE_HEAD") if is_merging else ""
        parents, tree = [head, merging] if merging else [head], await self._tree()
        return Draft(await self._commit_of(tree, parents, subject), head, branch)

    async def adopt(self, draft: Draft) -> None:
        own_branches = f"refs/heads/{worktrees.BRANCH_PREFIX}"
        if draft.branch != "HEAD" and not draft.branch.startswith(own_branches):
            # The agent has checked out one of the person's, which must not move.
            await self.run("update-ref", "--no-deref", "HEAD", draft.head)
        if draft.commit != draft.head:
            await self.run("reset", "--quiet", draft.commit, "--")

    async def is_still_at(self, draft: Draft) -> bool:
        both = await self.ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
        return both == f"{draft.head}\n{draft.branch}"

    async def merge(self, commit: str, label: str) -> Conflicts:
        """What conflicts is committed too, markers and all."""
        subject = f"{BRINGING_IN} {label}"
        options = ("--quiet", "--ff", "--no-edit", "--no-verify-signatures", "--no-autostash")
        try:
            await self.run("merge", *options, "--allow-unrelated-histories", "-m", subject, commit)
        except KetchError:
            conflicts = await self.names("diff", "-z", "--name-only", "--diff-filter=U")
            if not conflicts:
                raise
            replaced = await asyncio.to_thread(self._without_markers, conflicts)
            await self.restore(commit, replaced)
            await self.commit_all(subject)
            return Conflicts([name for name in conflicts if name not in replaced], replaced)
        return Conflicts()

    async def restore(self, commit: str, names: Sequence[str]) -> None:
        """Those that the commit does not have are removed."""
        for name in names:
            if await self.names("ls-tree", "-z", "--name-only", commit, "--", name):
                await self.run("checkout", "--quiet", commit, "--", name)
            else:
                await self.run("rm", "--quiet", "--force", "--ignore-unmatch", "--", name)

    async def drop_stale_lock(self) -> None:
        """For a new worker, as the one before may have been killed in a command of git's."""
        await asyncio.to_thread(lambda: self._own_file("index.lock").unlink(missing_ok=True))

    def _own_file(self, name: str) -> Path:
        """In git's folder for this working tree, without a process to ask. It blocks."""
        entry = self.folder / ".git"
        if not entry.is_file():
            return entry / name
        named = os.fsdecode(entry.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
        return self.folder / named / name

    async def _has_all(self, *commits: str) -> bool:
        found = await self.ask("rev-list", "--ignore-missing", "--no-walk", *commits, "--")
        return {*found.split()} == {*commits}

    def _without_markers(self, names: list[str]) -> list[str]:
        return [name for name in names if not count_markers(self.folder / name)]

    async def _commit_of(self, tree: str, parents: Sequence[str], subject: str) -> str:
        if len(parents) == 1 and tree == await self.ask("rev-parse", f"{parents[0]}^{{tree}}"):
            return parents[0]
        options = [word for parent in parents for word in ("-p", parent)]
        return await self.ask("commit-tree", *options, "-m", subject, tree)

    async def _tree(self, has_hidden_edits: bool = True) -> str:
        own_index = await asyncio.to_thread(self._own_file, "index")
        with TemporaryDirectory(prefix="ketch-") as temporary:
            index, listing = Path(temporary, "index"), Path(temporary, "names")
            await asyncio.to_thread(_copy_if_present, own_index, index)
            if await asyncio.to_thread(index.exists):
                await self.run("add", "--update", index=index)
            new = await self.names("ls-files", "-z", "--others", "--exclude-standard", index=index)
            if await asyncio.to_thread(self._list_wanted, new, listing):
                sources = (f"--pathspec-from-file={listing}", "--pathspec-file-nul")
                await self.run("add", *sources, index=index)
            if self._workspace.hidden and not has_hidden_edits:
                await self._unstage_hidden(index)
            return await self.ask("write-tree", index=index)

    async def _unstage_hidden(self, index: Path) -> None:
        listing = ("diff", "--cached", "-z", "--name-only", "--no-renames")
        staged, hidden_by = await self.names(*listing, index=index), self._workspace.hidden_by
        names = await asyncio.to_thread(lambda: [n for n in staged if hidden_by(self.folder / n)])
        if names:
            await self.run("reset", "--quiet", "--", *names, index=index)

    def _list_wanted(self, untracked: list[str], listing: Path) -> bool:
        wanted = [os.fsencode(name) for name in untracked if self._is_wanted(name)]
        listing.write_bytes(b"\0".join(wanted))
        return bool(wanted)

    def _is_wanted(self, name: str) -> bool:
        path = self.folder / name
        is_repository = name.endswith("/")
        if is_repository or worktrees.is_in_cache(name) or self._workspace.hidden_by(path):
            return False
        try:
            return path.lstat().st_size <= MAX_NEW_FILE_BYTES
        except FileNotFoundError:
            return False  # a running command has removed it since


def _copy_if_present(index: Path, copy: Path) -> None:
    if index.exists():
        shutil.copy2(index, copy)  # with its time, by which git knows what it must read again
