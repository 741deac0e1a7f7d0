"""A process that parses files, so that a parser's crash or hang costs only one of them.

It reads paths from stdin, and writes FileFacts to stdout. Each message follows its length.
"""

import gc
import os
import resource
import signal
import sys

import msgspec

from ketch.features.code import sources
from ketch.features.code.extraction import extract
from ketch.features.code.facts import LENGTH_BYTES, FileFacts, framed
from ketch.features.code.sources import UnusableError

MAX_MEMORY_BYTES = 2 << 30


def main(seconds_per_file: float) -> None:
    _limit_self()
    gc.set_threshold(100_000)
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while length := requests.read(LENGTH_BYTES):
        path = requests.read(int.from_bytes(length))
        # The signal ends the process even inside the parser. It counts processor time, so a
        # busy or sleeping machine loses no file.
        signal.setitimer(signal.ITIMER_PROF, seconds_per_file)
        facts = facts_of(path)
        signal.setitimer(signal.ITIMER_PROF, 0)
        replies.write(framed(msgspec.msgpack.encode(facts)))
        replies.flush()


def facts_of(path: bytes) -> FileFacts:
    digest = b""
    try:
        data = sources.read(path)
        digest = sources.digest(data)
        facts = extract(os.fsdecode(path), sources.decode(data))
    except UnusableError as error:
        facts = FileFacts(problem=str(error))
    except (MemoryError, RecursionError, SystemError, UnicodeError) as error:
        facts = FileFacts(problem=f"the parser failed on it ({type(error).__name__})")
    facts.digest = digest
    return facts


def _limit_self() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    limit, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    if sys.platform == "linux" and limit == resource.RLIM_INFINITY:  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, ceiling))


if __name__ == "__main__":
    main(float(sys.argv[1]))
