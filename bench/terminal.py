"""How the terminal UI answers in a long session, and while a reply streams in.

Run it with no arguments, or with a number of rounds. It drives the installed program on a
pseudo-terminal, against a scripted model on loopback, in a temporary folder.
"""

import asyncio
import json
import os
import pty
import random
import re
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ketch.engine import entries
from ketch.llm.messages import Text, ToolCall, Usage
from ketch.store.ledger import Ledger, SessionRecord, new_id

COMMAND = Path(sys.executable).parent / "ketch"
MODEL = "anthropic/claude-sonnet-5-5"
ROUNDS = 9
SHORT, LONG = 5, 5000
LINES, COLUMNS = 40, 120
CHUNKS_A_SECOND, CHUNK_CHARACTERS = 200, 12
WAIT_SECONDS = 15
# Nothing else on the screen has these letters, so the first sight of one is its echo.
KEYS = "абвгдежзийклмнопрстуфхцчшщъыьэюя"
ANSWER = """\
## Step {number}

The total added each price to its quantity, where it should **multiply** them. `total` now does,
and the {number} callers that worked around it no longer need to.

```python
def total_{number}(items: list[Item]) -> int:
    return sum(item.price * item.quantity for item in items)  # in cents
```

| Test | Before | After |
|---|---|---|
| `test_three_items_at_{number}` | failed | passes |

- Discounts are applied afterwards.
- Nothing else has changed.

"""
OUTPUT = "tests/test_cart.py::test_three_items_at_five PASSED\n" * 40


def turn(number: int) -> list[entries.Entry]:
    """Five messages: a prompt, a reply with two calls, their results, and an answer."""
    usage = Usage(input_tokens=2000, output_tokens=100)
    calls = [ToolCall(f"call_{number}_{n}", "Bash", '{"command": "pytest -v"}') for n in (1, 2)]
    return [
        entries.TurnBegan(),
        entries.UserInput([Text(f"Test {number} fails. Find out why, and fix it.")]),
        entries.ModelReply(MODEL, [Text("I will run the tests."), *calls], "end", usage, 0.01),
        *(entries.CallStarted(call.id) for call in calls),
        *(entries.CallResult(call.id, OUTPUT) for call in calls),
        entries.ModelReply(MODEL, [Text(ANSWER.format(number=number))], "end", usage, 0.01),
    ]


async def store(folder: Path, messages: int) -> str:
    """A session that was summarised every 50 turns, as one that fits a window has been."""
    stored: list[entries.Entry] = []
    for number in range(messages // 5):
        if number and number % 50 == 0:
            stored.append(entries.Compacted(ANSWER * 10, [], None))
        stored += turn(number)
    record = SessionRecord(new_id(), str(folder / "project"), f"{messages} messages")
    async with Ledger.open(folder / "home" / "ketch.db") as ledger, ledger.writer(record) as writer:
        await writer.append([entries.encode(entry) for entry in stored])
    return record.id


class Streamer(BaseHTTPRequestHandler):
    """Streams Markdown at a steady rate, until the client hangs up."""

    disable_nagle_algorithm = True

    def log_message(self, *_arguments: object) -> None:
        pass

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self._send("message_start", message={"role": "assistant", "content": [], "usage": {}})
        self._send("content_block_start", index=0, content_block={"type": "text", "text": ""})
        text = "".join(ANSWER.format(number=f"s{number}") for number in range(500))
        began = time.perf_counter()
        for count, at in enumerate(range(0, len(text), CHUNK_CHARACTERS)):
            due = began + count / CHUNKS_A_SECOND - time.perf_counter()
            if select.select([self.connection], [], [], max(0, due))[0]:
                return
            delta = {"type": "text_delta", "text": text[at : at + CHUNK_CHARACTERS]}
            try:
                self._send("content_block_delta", index=0, delta=delta)
            except ConnectionError:
                return  # it hung up just now

    def _send(self, kind: str, **fields: object) -> None:
        data = json.dumps({"type": kind, **fields})
        self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())


class Screen:
    """The terminal's end of a running ketch. Times are in milliseconds."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._began = time.perf_counter()

    def type(self, text: str) -> None:
        self._began = time.perf_counter()
        os.write(self._descriptor, text.encode())

    def until(self, *patterns: str) -> float:
        """From the last key, or else from the start, until all of these have been written."""
        seen = b""
        while not all(re.search(pattern.encode(), seen) for pattern in patterns):
            is_late = time.perf_counter() - self._began > WAIT_SECONDS
            if is_late or not select.select([self._descriptor], [], [], WAIT_SECONDS)[0]:
                raise TimeoutError(f"Waited in vain for {patterns}, after {seen[-300:]!r}")
            seen += os.read(self._descriptor, 1 << 16)
        return (time.perf_counter() - self._began) * 1000

    def pause(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            if select.select([self._descriptor], [], [], left)[0]:
                os.read(self._descriptor, 1 << 16)

    def echoes(self) -> list[float]:
        """Uneven pauses keep the keys out of step with the frames."""
        times = []
        for key in KEYS:
            self.pause(random.uniform(0.03, 0.07))
            self.type(key)
            times.append(self.until(key))
        return times


@contextmanager
def running(folder: Path, url: str, *arguments: str) -> Iterator[Screen]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (LINES, COLUMNS))
    environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "KETCH_HOME": str(folder / "home")}
    environ |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
    environ |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "bench-key-0123456789"}
    screen = Screen(ours)
    with subprocess.Popen(
        [str(COMMAND), "--model", MODEL, *arguments],
        cwd=folder / "project",
        env=environ,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    ) as process:
        try:
            yield screen
        finally:
            process.terminate()
            while process.poll() is None:
                screen.pause(0.02)
            os.close(ours)
            os.close(theirs)


def measure(url: str, messages: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "project").mkdir()
        (folder / "home").mkdir(mode=0o700)
        session_id = asyncio.run(store(folder, messages))
        with running(folder, url, "--resume", session_id) as screen:
            # The end of the last answer, and the status line's share of the window.
            resume = screen.until("Nothing else has changed", r"\d%")
            idle = screen.echoes()
            screen.type("\x15Go on.\r")
            screen.until("Step s")
            return {"resume": [resume], "key echo": idle, "key echo, streaming": screen.echoes()}


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else ROUNDS
    times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with HTTPServer(("127.0.0.1", 0), Streamer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        measure(url, SHORT)  # fills the caches of the disk and of Python
        for number in range(rounds):
            for messages in (SHORT, LONG) if number % 2 else (LONG, SHORT):
                for name, found in measure(url, messages).items():
                    times[name][messages] += found
        server.shutdown()
    print(f"Milliseconds over {rounds} interleaved rounds, with {SHORT} and {LONG:,} messages:")
    for name, by_size in times.items():
        report(f"{name}, median", *(statistics.median(by_size[size]) for size in (SHORT, LONG)))
        if name != "resume":
            slow = (statistics.quantiles(by_size[size], n=20)[-1] for size in (SHORT, LONG))
            report(f"{name}, 95th percentile", *slow)


def report(name: str, short: float, long: float) -> None:
    print(f"  {name:<38}{short:7.1f} {long:7.1f}  {long / short:.2f}x")


if __name__ == "__main__":
    main()
