"""The running sessions of a test's home."""

import os
import select
import signal
import time
from contextlib import contextmanager, suppress

from ketch.config.paths import Paths
from ketch.features.neighbours import calling
from support.tmux import WAIT_SECONDS


def running(agent):
    return [card.summary for card in calling.running(Paths.discover(agent.project, os.environ))]


def listed(agent, **facts):
    """Wait for a session of which these hold. Nothing announces it, so it is asked again."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        sessions = running(agent)
        for session in sessions:
            if all(getattr(session, name) == value for name, value in facts.items()):
                return session
        assert time.monotonic() < deadline, f"waited in vain for {facts}: {sessions}"
        select.select([], [], [], 0.05)


def end(pid, number=signal.SIGTERM):
    """It returns once the process has ended."""
    process = os.pidfd_open(pid)
    signal.pidfd_send_signal(process, number)
    has_ended = select.select([process], [], [], WAIT_SECONDS)[0]
    if not has_ended:
        signal.pidfd_send_signal(process, signal.SIGKILL)
    os.close(process)
    assert has_ended, "the session did not end"


@contextmanager
def none_left(agent):
    try:
        yield
    finally:
        for pid in {each.pid for each in running(agent)} - {None, os.getpid()}:
            with suppress(ProcessLookupError):
                end(pid)
