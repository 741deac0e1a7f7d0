"""Delete a session, with all that is stored beside it."""

import asyncio
import shutil

from ketch.config.paths import Paths
from ketch.store.ledger import Ledger


async def delete(ledger: Ledger, paths: Paths, session_id: str) -> None:
    await ledger.delete(session_id)
    for folder in (paths.outputs / session_id, paths.checkpoints / "contents" / session_id):
        if folder.exists():
            await asyncio.to_thread(shutil.rmtree, folder)
