"""Git's plumbing, with input and a time limit. It touches no working tree and no index."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ketch.config.layers import Configuration
from ketch.config.own_secrets import without_own_secrets
from ketch.config.paths import Paths
from ketch.engine import processes
from ketch.errors import KetchError, UsageError
from ketch.llm.routing import Router
from ketch.shielding import within
from ketch.text import well_formed

GIT_SECONDS = 1800
# As flags, since a machine may get its credentials through GIT_CONFIG_COUNT.
_PLAIN = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "maintenance.auto=false", "gc.auto=0")
_ENVIRON = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    **{f"GIT_{role}_NAME": "ketch" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "ketch@localhost" for role in ("AUTHOR", "COMMITTER")},
}
_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")


class GitError(KetchError):
    pass


def without_login(text: str) -> str:
    return _LOGIN.sub("", text)


class Repository:
    def __init__(self, config: Configuration) -> None:
        paths = config.paths
        if not os.path.lexists(paths.project / ".git"):
            raise UsageError(f"Jobs work on branches, and {paths.project} is no git repository.")
        self.folder = paths.project
        environ = Router.of(config).providers.environment_without_keys()
        self._environ = without_own_secrets(environ, config.settings) | _ENVIRON

    async def run(self, *arguments: str, given: bytes = b"", seconds: float = GIT_SECONDS) -> bytes:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        options = [word for setting in _PLAIN for word in ("-c", setting)]
        process = await processes.start(
            "git", *options, *arguments, cwd=self.folder, env=self._environ, **pipes
        )
        try:
            output, complaint = await within(process.communicate(given), seconds)
        except TimeoutError as error:
            raise GitError(f"git {arguments[0]} had no answer in {seconds:g} s.") from error
        finally:
            if process.returncode is None:
                await processes.end(process)
        if process.returncode:
            said = without_login(complaint.decode(errors="replace")).strip()[-2000:]
            raise GitError(f"git {arguments[0]} failed: {said}")
        return output

    async def ask(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(await self.run(*arguments, given=given)).strip()

    async def commit_named(self, name: str) -> str:
        """Empty if there is none."""
        return await self.ask("rev-list", "--ignore-missing", "-1", name, "--")

    async def head(self) -> str:
        if not (commit := await self.commit_named("HEAD")):
            raise UsageError("A job starts from a commit, and this repository has none.")
        return commit

    async def has_changes(self, besides: Iterable[Path]) -> bool:
        inside = [path for path in besides if path.is_relative_to(self.folder)]
        left_out = [f":(exclude,literal){path.relative_to(self.folder)}" for path in inside]
        return bool(await self.run("status", "--porcelain", "-uall", "--", ".", *left_out))

    async def includes(self, commit: str, other: str) -> bool:
        return not await self.ask("rev-list", "-1", other, f"^{commit}", "--")

    async def store(self, content: bytes) -> str:
        return await self.ask("hash-object", "-w", "--no-filters", "--stdin", given=content)

    async def commit(self, blobs: Mapping[str, str], parents: Iterable[str], subject: str) -> str:
        """Of one folder of files, given as names and the ids that `store` gave."""
        listing = "".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items())
        tree = await self.ask("mktree", given=listing.encode())
        options = [word for each in dict.fromkeys(parents) if each for word in ("-p", each)]
        subject = well_formed(subject)
        return await self.ask("commit-tree", "--no-gpg-sign", *options, "-m", subject, tree)

    async def blobs_of(self, commit: str) -> tuple[dict[str, str], int]:
        """The id of each file at its top, by name, and their size in all."""
        rows = [
            row.split(maxsplit=4) for row in (await self.ask("ls-tree", "-l", commit)).splitlines()
        ]
        files = [row for row in rows if row[1] == "blob"]
        return {name: blob for _, _, blob, _, name in files}, sum(int(row[3]) for row in files)

    async def read(self, names: Sequence[str]) -> list[bytes]:
        """Each is a blob's id, or COMMIT:FILE."""
        given = "".join(f"{name}\n" for name in names).encode()
        data, at, contents = await self.run("cat-file", "--batch", given=given), 0, []
        for name in names:
            start = data.index(b"\n", at) + 1
            size = data[at:start].split()[-1]
            if not size.isdigit():
                raise GitError(f"The repository lacks {name}.")
            at = start + int(size) + 1
            contents.append(data[start : at - 1])
        return contents


def folder_in_project(paths: Paths) -> str:
    return well_formed(str(Path(paths.cwd).relative_to(paths.project)))
