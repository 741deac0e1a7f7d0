"""Start a run in a process of its own, which takes none of its starter's rights and outlives it."""

import asyncio
import os
import sys

from ketch.config import layers
from ketch.config.own_secrets import PASSWORD_VARIABLE, TOKEN_VARIABLE
from ketch.config.paths import Paths
from ketch.config.settings import Settings
from ketch.config.validation import field_types
from ketch.engine import processes
from ketch.features.cron import locks
from ketch.features.cron.firing import Claim
from ketch.features.cron.records import SECRET_SETTINGS

# -P keeps the current folder off its import path.
_COMMAND = (sys.executable, "-P", "-m", "ketch.frontends.cron")
# The starter's budget, its place in a team, its server's secrets, and its terminal.
_OF_THE_STARTER = (
    *("KETCH_PARENT_RUNS", "KETCH_SPAWN_BACKEND", "KETCH_TEAM_NAME", "KETCH_PLAN_MODE_REQUIRED"),
    *("KETCH_AGENT_ID", "KETCH_AGENT_NAME", "KETCH_AGENT_TYPE"),
    *(TOKEN_VARIABLE, PASSWORD_VARIABLE),
    *("TMUX", "TMUX_PANE", "ITERM_SESSION_ID", "TERM_PROGRAM"),
)


async def launch(paths: Paths, claim: Claim) -> None:
    """The lock passes to the new process, so that there is no moment when nobody holds it."""
    session_id = claim.run.session_id
    with claim.lock as lock:
        # Opened again, or each program that inherits this output would hold the lock too.
        with await asyncio.to_thread(locks.path_of(paths, session_id).open, "ab") as output:
            process = await processes.start(
                *(*_COMMAND, session_id, str(lock.fileno())),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lock.fileno()],
                cwd="/",
                env=_environment(paths),
            )
        await process.wait()  # it forks at once


def _environment(paths: Paths) -> dict[str, str]:
    settings = [key for key in field_types(Settings) if key not in SECRET_SETTINGS]
    left_out = {*_OF_THE_STARTER, *map(layers.environment_name, settings)}
    kept = {name: value for name, value in os.environ.items() if name not in left_out}
    # They may have been named from the starter's folder.
    places = {
        "KETCH_HOME": paths.home,
        "KETCH_STATE_DIR": paths.state,
        "KETCH_MODELS_DIR": paths.models,
    }
    return kept | {name: str(path) for name, path in places.items()}
