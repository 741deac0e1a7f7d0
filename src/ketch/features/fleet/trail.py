"""A job's checkpoints in the remote: a chain of commits, each with its files as a parent.

Nothing is pushed by force. So once an attempt has added to the chain, an earlier one that is
still alive can add neither a checkpoint nor a result.
"""

from collections.abc import Mapping, Sequence

import msgspec

from ketch.errors import KetchError
from ketch.features.fleet.jobs import JobResult
from ketch.features.fleet.orders import ORDER_VERSION, Commit
from ketch.features.fleet.remote import JOBS, SPEND, Remote, RemoteError

# Of a conversation, which is read into memory.
MAX_BYTES = 500_000_000
_STATE_FILE = "job.json"
_ENTRIES = "entries-"


class SupersededError(KetchError):
    def __init__(self) -> None:
        super().__init__("Another attempt has taken the job over.")


class JobState(msgspec.Struct, frozen=True, kw_only=True):
    version: int = ORDER_VERSION
    # Each order that has run it, the latest last, and that one's latest attempt.
    orders: list[str] = []
    attempt: int = 0
    # Makes each attempt's commits its own.
    holder: str = ""
    request: str = ""
    base: Commit
    # The worktree's HEAD, and a commit of its files as they are.
    head: Commit
    files: Commit
    spent: float = 0
    is_price_unknown: bool = False
    result: JobResult | None = None


class Trail:
    def __init__(self, remote: Remote, batch: str, name: str) -> None:
        self._remote = remote
        self._repository = remote.repository
        self._ref = JOBS + name
        self._spend_ref = f"{SPEND}{batch}/{name}"
        self._tip = ""
        # Looked up when it is first needed.
        self._spend_tip: str | None = None
        self._blobs: dict[str, str] = {}
        self._entries: dict[str, list[str]] = {}
        self.state: JobState | None = None

    async def load(self) -> None:
        tip = await self._remote.fetch_tip(self._ref, self._tip)
        if tip and tip != self._tip:
            blobs, size = await self._repository.blobs_of(tip)
            if size > MAX_BYTES:
                limit = f"{MAX_BYTES // 1_000_000} MB"
                raise KetchError(f"The job's conversation in {self._remote.shown} is over {limit}.")
            (state,) = await self._remote.decoded([tip], _STATE_FILE, JobState)
            self._tip, self.state, self._blobs = tip, state, blobs

    async def entries(self) -> list[str]:
        parts = [blob for name, blob in sorted(self._blobs.items()) if name.startswith(_ENTRIES)]
        if unread := [blob for blob in parts if blob not in self._entries]:
            for blob, data in zip(unread, await self._repository.read(unread), strict=True):
                self._entries[blob] = [line.decode(errors="replace") for line in data.splitlines()]
        return [entry for blob in parts for entry in self._entries[blob]]

    async def add(
        self, state: JobState, entries: Sequence[str] = (), refs: Mapping[str, str] | None = None
    ) -> None:
        """With the entries that are new, and other refs that must move with it or not at all."""
        repository, blobs, updates = self._repository, dict(self._blobs), dict(refs or {})
        if entries:
            lines = "".join(f"{entry}\n" for entry in entries).encode()
            blobs[f"{_ENTRIES}{len(blobs):06}.jsonl"] = await repository.store(lines)
        blobs[_STATE_FILE] = await repository.store(msgspec.json.encode(state))
        parents = [self._tip, state.files, state.base]
        updates[self._ref] = await repository.commit(blobs, parents, "ketch: a checkpoint")
        if state.spent != (self.state.spent if self.state else 0):
            # Apart, so that the batch's total is known without fetching anybody's files.
            if self._spend_tip is None:
                self._spend_tip = await self._remote.fetch_tip(self._spend_ref)
            spend = await repository.commit({}, [self._spend_tip], repr(state.spent))
            updates[self._spend_ref] = spend
        await self._push(updates)
        self._tip = updates[self._ref]
        self._spend_tip = updates.get(self._spend_ref, self._spend_tip)
        self._blobs, self.state = blobs, state

    async def spent_by_others(self) -> float:
        tips = await self._remote.tips(f"{self._spend_ref.rpartition('/')[0]}/*")
        commits = [commit for ref, commit in tips.items() if ref != self._spend_ref]
        if not commits:
            return 0
        await self._remote.fetch(set(commits))
        showing = ("rev-list", "--no-walk", "--format=%s", "--stdin")
        rows = (await self._repository.ask(*showing, given="\n".join(commits).encode())).split("\n")
        # Two jobs that spend the same in the same second make the same commit.
        amounts = dict(zip(rows[::2], rows[1::2], strict=True))
        return sum(float(amounts[f"commit {commit}"]) for commit in commits)

    async def _push(self, updates: dict[str, str]) -> None:
        try:
            await self._remote.push(updates)
        except RemoteError as error:
            now = (await self._remote.tips(self._ref)).get(self._ref, "")
            if now == self._tip:
                raise
            if now != updates[self._ref]:  # or else only the answer was lost
                raise SupersededError from error


async def states(remote: Remote, prefix: str) -> dict[str, JobState]:
    """Of each job whose name starts so, by name."""
    tips = await remote.tips(f"{JOBS}{prefix}*")
    await remote.fetch(tips.values())
    found = await remote.decoded(list(tips.values()), _STATE_FILE, JobState)
    return {ref.removeprefix(JOBS): state for ref, state in zip(tips, found, strict=True)}
