"""Delete old checkpoints' contents, and old shadow folders."""

import time
from pathlib import Path

from ketch.features.checkpoints import shadow
from ketch.store import outputs
from ketch.store.outputs import DAY_SECONDS, Pruned


def prune(checkpoints: Path, days: int) -> Pruned:
    # A shadow holds every version that it has seen, and is made again when it is needed.
    for created in checkpoints.glob("shadows/*/created"):
        if time.time() - created.stat().st_mtime >= days * DAY_SECONDS:
            shadow.discard(created.parent)
    return outputs.prune(checkpoints / "contents", days)


def prune_daily(checkpoints: Path, days: int) -> None:
    if outputs.is_due(checkpoints):
        prune(checkpoints, days)
