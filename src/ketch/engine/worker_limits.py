"""Limits for a child process that reads a document, which may be built to exhaust it."""

import resource
import sys

MAX_MEMORY_BYTES = 2_000_000_000


def limit_this_process() -> None:
    """A memory limit that is already set stays, and macOS refuses one. A crash leaves no core."""
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[0] < 0:
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
