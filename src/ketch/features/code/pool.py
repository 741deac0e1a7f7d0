"""Parse files in worker processes.

They are new interpreters, not forks and not `multiprocessing`: a fork of a program with threads
can deadlock, and `multiprocessing` runs the caller's main script again.
"""

import os
import selectors
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from tempfile import TemporaryFile

import msgspec

from ketch.errors import ToolError
from ketch.features.code.facts import LENGTH_BYTES, FileFacts, framed
from ketch.features.code.project import POLL_SECONDS, Project

SECONDS_PER_FILE = 10.0
_MAX_WORKERS = 8
# Starting a worker costs about as much as parsing this many files.
_FILES_PER_WORKER = 10
# Enough to keep a worker busy while results are stored, and too few to fill a pipe.
_FILES_AHEAD = 4
_decoder = msgspec.msgpack.Decoder(FileFacts)


def parse_all(project: Project, names: list[bytes]) -> Generator[tuple[bytes, FileFacts]]:
    """Results as they come. Closing the generator ends the workers."""
    waiting = deque(names)
    wanted = min(_cores(), _MAX_WORKERS, 1 + len(names) // _FILES_PER_WORKER)
    workers: list[_Worker] = []
    with selectors.DefaultSelector() as selector:
        try:
            while waiting or any(worker.given for worker in workers):
                project.check_stop()
                while waiting and len(workers) < wanted:
                    workers.append(_Worker(project))
                    selector.register(workers[-1].replies, selectors.EVENT_READ, workers[-1])
                for worker in workers:
                    worker.top_up(waiting)
                for key, _ in selector.select(POLL_SECONDS):
                    worker = key.data
                    if worker.receive():
                        yield from worker.results()
                        continue
                    selector.unregister(worker.replies)
                    yield from worker.casualty(waiting)
                    workers.remove(worker)
                    worker.close()
        finally:
            for worker in workers:
                worker.close()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Worker:
    def __init__(self, project: Project) -> None:
        # The files that it has not answered for. It works on the first.
        self.given: deque[bytes] = deque()
        self._project = project
        self._received = bytearray()
        self._complaints = TemporaryFile(dir=project.folder)  # noqa: SIM115 - see close
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ketch.features.code.worker", str(SECONDS_PER_FILE)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            bufsize=0,
            cwd=project.folder,  # so that a relative PYTHONPATH finds nothing of the project's
            env=project.environ,
            start_new_session=True,
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._requests, self.replies = self._process.stdin, self._process.stdout

    def top_up(self, waiting: deque[bytes]) -> None:
        while waiting and len(self.given) < _FILES_AHEAD:
            self.given.append(waiting.popleft())
            with suppress(BrokenPipeError):  # it has died, as the end of its output will show
                self._requests.write(framed(self._project.absolute(self.given[-1])))

    def receive(self) -> bool:
        """False once it has died."""
        chunk = self.replies.read(1 << 18)
        self._received += chunk
        return bool(chunk)

    def results(self) -> Iterator[tuple[bytes, FileFacts]]:
        received = self._received
        while len(received) >= LENGTH_BYTES:
            end = LENGTH_BYTES + int.from_bytes(received[:LENGTH_BYTES])
            if len(received) < end:
                break
            facts = _decoder.decode(received[LENGTH_BYTES:end])
            del received[:end]
            yield self.given.popleft(), facts

    def casualty(self, waiting: deque[bytes]) -> Iterator[tuple[bytes, FileFacts]]:
        """The file that it died on. Its other files wait for another worker."""
        code = self._process.wait()
        if code >= 0:  # not a crash, so every file would go the same way
            self._complaints.seek(0)
            last_words = self._complaints.read().decode("utf-8", "replace").strip()
            cause = last_words.rpartition("\n")[2] or f"exit code {code}"
            raise ToolError(f"The code index cannot run its parser ({cause}). Reinstall ketch.")
        if self.given:
            is_late = code == -signal.SIGPROF
            problem = "parsing it takes too long" if is_late else "the parser crashed on it"
            yield self.given.popleft(), FileFacts(problem=problem)
            waiting.extendleft(self.given)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._requests, self.replies, self._complaints):
            stream.close()
