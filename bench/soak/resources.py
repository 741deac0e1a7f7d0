"""Processes, descriptors and memory, as /proc shows them."""

import ctypes
import os
import signal
import statistics
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from verdict import require

MOST_DESCRIPTORS = 32
# From the second quarter of the long-lived process's steps to the last. The first warms it up.
MOST_NEW_DESCRIPTORS = 2
MOST_NEW_THREADS = 4
# ketch keeps the transcript in memory, and here that grows by about half of this.
MOST_KB_A_STEP = 12
FEWEST_STEPS_FOR_A_TREND = 400
_SETTLE_SECONDS = 10
_SET_CHILD_SUBREAPER = 36


class Sample(NamedTuple):
    step: int
    kilobytes: int
    descriptors: int
    threads: int
    transcript_kilobytes: int


def adopt_orphans():
    """Whatever ketch leaves behind then stays among this process's descendants."""
    require(ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0, "prctl failed")


def descendants(parent=None):
    """Command lines by process id. A zombie's is empty."""
    found = {}
    for listing in Path(f"/proc/{parent or os.getpid()}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            for pid in map(int, listing.read_text().split()):
                found[pid] = Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
                found |= descendants(pid)
    return found


def wait_for_sleeper():
    """Gives up in time, since a full disk may keep the command from starting."""
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        if any(line.startswith("sleep") for line in descendants().values()):
            return True
        time.sleep(0.02)
    return False


def check_processes(server):
    """An idle server may have its warden, and nothing else may run."""
    deadline = time.monotonic() + _SETTLE_SECONDS
    while (strays := _strays(server)) and time.monotonic() < deadline:
        for pid in strays:
            with suppress(ChildProcessError):  # only an orphan is ours to reap
                os.waitpid(pid, os.WNOHANG)
        time.sleep(0.02)
    require(not strays, f"leaked process: {strays}")


def _strays(server):
    running = descendants()
    own = descendants(server) if server else {}
    warden = next((pid for pid, line in own.items() if "ketch-warden" in line), None)
    return {pid: line[:100] for pid, line in running.items() if pid not in (server, warden)}


def kill_descendants():
    for pid in descendants():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def sample(pid, step, transcript_bytes):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = {name: rest.split() for name, _, rest in (line.partition(":") for line in lines)}
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    require(descriptors <= MOST_DESCRIPTORS, f"leaked descriptor: {descriptors} are open")
    kilobytes, threads = int(status["VmRSS"][0]), int(status["Threads"][0])
    return Sample(step, kilobytes, descriptors, threads, transcript_bytes // 1024)


def trend(samples):
    """The medians of the second and the last quarter, or None if the run is too short."""
    if not samples or samples[-1].step - samples[0].step < FEWEST_STEPS_FOR_A_TREND:
        return None
    quarter = len(samples) // 4
    parts = (samples[quarter : 2 * quarter], samples[-quarter:])
    return [Sample(*map(statistics.median_low, zip(*part, strict=True))) for part in parts]


def growth(early, late):
    return (late.kilobytes - early.kilobytes) / (late.step - early.step)


def check_trend(early, late):
    change = f"from {early} to {late}"
    require(growth(early, late) <= MOST_KB_A_STEP, f"growing memory: {change}")
    new_descriptors = late.descriptors - early.descriptors
    require(new_descriptors <= MOST_NEW_DESCRIPTORS, f"leaked descriptor: {change}")
    require(late.threads - early.threads <= MOST_NEW_THREADS, f"leaked thread: {change}")
