"""Ask the person at the terminal."""

import asyncio
import os
import sys
import termios
import time

from ketch.config import trust
from ketch.config.layers import Configuration
from ketch.config.paths import Paths
from ketch.errors import UsageError
from ketch.frontends.cli import console
from ketch.store.ledger import Ledger

_MAX_CHOICES = 10
_READ_BYTES = 65_536


async def read_line(question: str) -> str | None:
    """One line, or None at the end of input. Unlike input(), it can be cancelled."""
    console.note(question, end="")
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(sys.stdin, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(sys.stdin)
    data = os.read(sys.stdin.fileno(), _READ_BYTES)
    return data.decode("utf-8", "replace").strip() if data else None


async def confirm(question: str) -> bool:
    return (await read_line(f"{question} [y/N] ") or "").lower() in ("y", "yes")


def offer_trust(config: Configuration) -> bool:
    console.note(f"{config.paths.project} has settings that can run programs or widen rights.")
    for part in config.untrusted:
        console.note(str(part))
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    is_trusted = asyncio.run(confirm("Trust this project?"))
    if is_trusted:
        trust.grant(config.paths, config.untrusted)
    return is_trusted


async def pick_session(paths: Paths) -> str:
    async with Ledger.open(paths.ledger) as ledger:
        await ledger.latest(paths.project)  # says so if there is none
        sessions = await ledger.sessions(paths.project, _MAX_CHOICES)
    for number, record in enumerate(sessions, 1):
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.updated))
        console.note(f"{number:2}  {when}  {record.title}")
    answer = await read_line("Resume which? [1] ") or "1"
    if not answer.isdecimal() or not 1 <= int(answer) <= len(sessions):
        raise UsageError(f"Expected a number from 1 to {len(sessions)}.")
    return sessions[int(answer) - 1].id
