"""Time and memory. Each function takes one sample of its figures."""

import os
import pty
import select
import statistics
import termios
import time
from collections.abc import Callable
from itertools import pairwise

from stage import Stage, resident_mb

COMMANDS = 50
IDLE_SECONDS = 2
GIVE_UP_SECONDS = 30
# No agent draws this letter by itself.
LETTER = "ж".encode()
# What a terminal says when asked for its cursor, its kind and its colours.
ANSWERS = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
    b"\x1b[c": b"\x1b[?62;22c",
}


def start_up(stage: Stage) -> dict[str, float]:
    began = time.perf_counter()
    stage.play("Say hello.", "Hello.")
    return {"Spawn to first request, ms": (stage.model.arrivals[0] - began) * 1000}


def steps(stage: Stage) -> dict[str, float]:
    stage.play("Count.", *(stage.agent.shell(f"echo {n}") for n in range(COMMANDS)), "Done.")
    times = [later - earlier for earlier, later in pairwise(stage.model.arrivals)]
    return {f"A step, over {COMMANDS} commands, ms": statistics.median(times) * 1000}


def memory(stage: Stage) -> dict[str, float]:
    stage.model.play("Hello.")
    peak = 0.0
    with stage.one_turn("Say hello.") as process:
        while process.poll() is None:
            peak = max(peak, resident_mb(process.pid))
            time.sleep(0.005)
    return {"Peak memory, MB": peak}


class _Screen:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.shown = b""

    def press_until(self, key: bytes, every: float, condition: Callable[[], object]) -> None:
        """Again and again, since some agents drop what is typed before they are ready."""
        began = time.perf_counter()
        while not condition():
            if time.perf_counter() - began > GIVE_UP_SECONDS:
                raise SystemExit(f"{key!r} had no effect on this screen: {self.shown[-500:]!r}")
            os.write(self._descriptor, key)
            self.watch(every, condition)

    def watch(self, seconds: float, condition: Callable[[], object] = bool) -> None:
        end = time.perf_counter() + seconds
        while not condition() and time.perf_counter() < end:
            if select.select([self._descriptor], [], [], 0.002)[0]:
                drawn = os.read(self._descriptor, 65536)
                self.shown += drawn
                replies = [answer for question, answer in ANSWERS.items() if question in drawn]
                os.write(self._descriptor, b"".join(replies))


def terminal(stage: Stage) -> dict[str, float]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    modes = termios.tcgetattr(theirs)
    modes[3] &= ~termios.ECHO  # or the kernel would echo for the agent
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    screen = _Screen(ours)
    stage.model.play("Hello.")
    began = time.perf_counter()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with stage.started(stage.agent.interactive, **streams) as process:
        screen.press_until(LETTER, 0.02, lambda: LETTER in screen.shown)
        echoed = time.perf_counter()
        screen.press_until(b"\r", 0.2, lambda: stage.model.arrivals)
        screen.watch(IDLE_SECONDS)
        idle = resident_mb(process.pid)
    os.close(ours)
    os.close(theirs)
    return {
        "Terminal: spawn to the first key's echo, ms": (echoed - began) * 1000,
        "Terminal: spawn to first request, ms": (stage.model.arrivals[0] - began) * 1000,
        "Terminal: memory after a turn, MB": idle,
    }


MEASURES = (start_up, steps, memory, terminal)
