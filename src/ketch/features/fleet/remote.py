"""The git remote that orders, checkpoints and results travel through.

Only objects are fetched, and no local ref is written, so any number of processes share a clone.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import msgspec

from ketch.config.layers import Configuration
from ketch.errors import KetchError, UsageError
from ketch.features.fleet.orders import ORDER_VERSION, Order
from ketch.features.fleet.repository import GIT_SECONDS, GitError, Repository, without_login

T = TypeVar("T")
ANSWER_SECONDS = 30
ORDERS = "refs/ketch/orders/"
JOBS = "refs/ketch/jobs/"
SPEND = "refs/ketch/spend/"
ANSWERS = "refs/ketch/answers/"
_ORDER_FILE = "order.json"
_ALONE = ("--quiet", "--recurse-submodules=no")


class RemoteError(KetchError):
    """The remote cannot be reached, or refuses."""


class _Versioned(msgspec.Struct):
    version: int


class Remote:
    def __init__(self, config: Configuration) -> None:
        if (name := config.settings.fleet.remote) is None:
            raise UsageError(
                "Name the git remote that the code and the conversations may be pushed to: "
                "ketch config set fleet.remote NAME_OR_URL"
            )
        if name.startswith("-"):
            raise UsageError("fleet.remote must be a remote's name or URL.")
        self._name = name
        self.shown = without_login(name)
        self.repository = Repository(config)

    async def check(self) -> None:
        await self.tips("HEAD")

    async def tips(self, pattern: str) -> dict[str, str]:
        """The commit of each ref that matches."""
        listing = await self._run("ls-remote", self._name, pattern, seconds=ANSWER_SECONDS)
        rows = (row.split("\t") for row in listing.decode(errors="replace").splitlines())
        return {ref: commit for commit, ref in rows}

    async def fetch(self, commits: Iterable[str]) -> None:
        if wanted := "".join(f"{commit}\n" for commit in commits):
            options = (*_ALONE, "--no-tags", "--no-write-fetch-head", "--refmap=", "--stdin")
            await self._run("fetch", *options, self._name, given=wanted.encode())

    async def fetch_tip(self, ref: str, known: str = "") -> str:
        """Empty if the remote has no such ref. The `known` commit is not fetched again."""
        commit = (await self.tips(ref)).get(ref, "")
        await self.fetch([commit] if commit not in ("", known) else [])
        return commit

    async def push(self, commits: Mapping[str, str]) -> None:
        """All or none, and never by force. A ref without a commit is deleted."""
        options = (*_ALONE, "--atomic", "--no-verify", "--no-follow-tags", "--no-signed")
        updates = [f"{commit}:{ref}" for ref, commit in commits.items()]
        await self._run("push", *options, self._name, *updates)

    async def place(self, order: Order) -> None:
        """Its commit's parent is the code."""
        blob = await self.repository.store(msgspec.json.encode(order))
        commit = await self.repository.commit({_ORDER_FILE: blob}, [order.base], "ketch: an order")
        await self.push({ORDERS + order.id: commit})

    async def order(self, order_id: str) -> Order | None:
        commit = await self.fetch_tip(ORDERS + order_id)
        return (await self.orders([commit]))[0] if commit else None

    async def orders(self, commits: Sequence[str]) -> list[Order]:
        return await self.decoded(commits, _ORDER_FILE, Order)

    async def decoded(self, commits: Sequence[str], file: str, shape: type[T]) -> list[T]:
        """A file of each of these commits, which have been fetched."""
        contents = await self.repository.read([f"{commit}:{file}" for commit in commits])
        try:
            versions = [msgspec.json.decode(each, type=_Versioned).version for each in contents]
            if any(version > ORDER_VERSION for version in versions):
                raise KetchError(f"A newer ketch wrote {file} in {self.shown}. Upgrade ketch.")
            return [msgspec.json.decode(each, type=shape) for each in contents]
        except msgspec.DecodeError as error:
            raise KetchError(f"{file} in {self.shown} is damaged: {error}.") from error

    async def _run(self, *words: str, given: bytes = b"", seconds: float = GIT_SECONDS) -> bytes:
        try:
            return await self.repository.run(*words, given=given, seconds=seconds)
        except GitError as error:
            raise RemoteError(f"Cannot use fleet.remote ({self.shown}). {error}") from error
