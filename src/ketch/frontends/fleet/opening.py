"""Open a job's session. Its settings are the main checkout's, and never its own files'."""

import os
from contextlib import AbstractAsyncContextManager
from typing import Any

from ketch import app
from ketch.config import layers
from ketch.config.layers import Configuration
from ketch.config.paths import Paths
from ketch.config.rules import STRICTNESS
from ketch.engine.approvals import Responders
from ketch.engine.runtime import Launch
from ketch.engine.session import EngineSession
from ketch.frontends.fleet.protocol import Assignment
from ketch.store.ledger import Ledger


def configuration(assignment: Assignment) -> Configuration:
    paths = Paths.discover(os.fsdecode(assignment.cwd), os.environ)
    return layers.load(
        paths, os.environ, assignment.flags, trust=assignment.trust, bare=assignment.bare
    )


def session(
    config: Configuration,
    ledger: Ledger,
    session_id: str,
    flags: dict[str, Any],
    launch: Launch,
    responders: Responders | None = None,
) -> AbstractAsyncContextManager[EngineSession]:
    """The flags are added to those of `config`."""
    options = app.Options(
        cwd=config.paths.cwd,
        flags=_joined(config.layers[-1].values, flags),
        resume=session_id,
        fork=False,
        trust=config.is_trusted_by_flag,
        bare=config.bare,
        timeout=None,
        launch=launch,
        responders={} if responders is None else responders,
        listeners_answer=False,
        ledger=ledger,
    )
    return app.open_session(options)


def _joined(own: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    """No rule of either is lost."""
    both = [each.get("permissions", {}) for each in (own, added)]
    rules = {kind: [rule for each in both for rule in each.get(kind, [])] for kind in STRICTNESS}
    return own | added | {"permissions": rules}
