"""Delete a session, with all that is stored beside it."""

import asyncio
import shutil

from ketch.config.paths import Paths
from ketch.store.ledger import Ledger


async def delete(ledger: Ledger, paths: Paths, session_id: str) -> None:
    folders = [paths.outputs / each for each in await ledger.delete(session_id)]
    folders += [paths.checkpoints / "contents" / session_id, paths.scratch_of(session_id)]
    for folder in folders:
        if folder.exists():
            await asyncio.to_thread(shutil.rmtree, folder)
