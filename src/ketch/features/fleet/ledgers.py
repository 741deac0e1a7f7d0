"""Put a job's conversation into this machine's ledger."""

from collections.abc import Sequence

from ketch.config.paths import Paths
from ketch.engine import entries
from ketch.engine.entries import State
from ketch.features.fleet.jobs import Job, digest_of
from ketch.store.ledger import Ledger, SessionRecord
from ketch.text import one_line, printable, well_formed

# What these keep is about the machine that the job was on.
_OF_ONE_MACHINE = ("shell.cwd", "worktree", "teams.", "harness.")


def session_id_of(job: Job) -> str:
    return digest_of(job.name)


async def store(
    ledger: Ledger, paths: Paths, session_id: str, job: Job, bodies: Sequence[str] = ()
) -> None:
    """Make the session, or add those of the entries that it lacks."""
    title = printable(one_line(f"{job.task.id}: {job.task.prompt}", 80))
    # With a parent it is not listed, and `ketch --continue` does not pick it.
    record = SessionRecord(session_id, well_formed(str(paths.project)), title, job.batch)
    async with ledger.writer(record) as writer:
        known = await ledger.count_entries(session_id)
        await writer.append([_portable(body) for body in bodies[known:]])


def _portable(body: str) -> str:
    """An entry is emptied, never dropped, since others name entries by their position."""
    entry = entries.decode(body)
    if isinstance(entry, State) and entry.key.startswith(_OF_ONE_MACHINE):
        return entries.encode(State(entry.key, None))
    return body
