"""Delete old checkpoints' contents, and old shadow folders."""

import stat
import time
from pathlib import Path

from ketch.features.checkpoints import shadow
from ketch.features.checkpoints.contents import status_of
from ketch.store import outputs
from ketch.store.outputs import DAY_SECONDS, Pruned


def prune(checkpoints: Path, days: int) -> Pruned:
    pruned = outputs.prune(checkpoints / "contents", days)
    # A shadow holds every version that it has seen, and is made again when it is needed.
    for folder in checkpoints.glob("shadows/*"):
        created = status_of(folder / "created") or status_of(folder)
        if created and time.time() - created.st_mtime >= days * DAY_SECONDS:
            statuses = [status for path in folder.rglob("*") if (status := status_of(path))]
            sizes = [status.st_size for status in statuses if stat.S_ISREG(status.st_mode)]
            shadow.discard(folder)
            if not folder.exists():
                pruned.files += len(sizes)
                pruned.size += sum(sizes)
    return pruned


def prune_daily(checkpoints: Path, days: int) -> None:
    if outputs.is_due(checkpoints):
        prune(checkpoints, days)
