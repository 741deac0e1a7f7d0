"""ketch beside Claude Code, Codex and pi, in one run: python bench/peers [--runs N]

It installs all four into .tools, and runs them with only loopback. It needs Linux and Node.js 22.
"""

import argparse
import fcntl
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "tests"), str(ROOT / "bench")]

import click_source  # noqa: E402
import speed  # noqa: E402
import tokens  # noqa: E402
from agents import KETCH, KETCH_VENV, PEERS  # noqa: E402
from stage import staged  # noqa: E402

SET_INTERFACE_FLAGS, UP = 0x8914, 1
# By row, and then by agent.
Samples = dict[str, dict[str, list[float]]]


def fetch_and_isolate() -> int:
    subprocess.run([ROOT / "scripts/fetch-agents", "--pi"], check=True)
    # As users have it, without the development packages.
    subprocess.run(["uv", "venv", "-q", "--clear", "-p", sys.executable, KETCH_VENV], check=True)
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--reinstall-package", "ketch"]
    subprocess.run([*install, "-p", KETCH_VENV, ROOT], check=True)
    with tempfile.TemporaryDirectory() as folder:
        source = click_source.fetch(Path(folder))
        again = [sys.executable, *sys.argv, "--source", source]
        return subprocess.run(["unshare", "-rn", *again]).returncode


def raise_loopback() -> None:
    if any(name.startswith(("eth", "en", "wl")) for _, name in socket.if_nameindex()):
        raise SystemExit("The peers run only in a network namespace of their own.")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))


def measure(source: Path, runs: int) -> Samples:
    """The agents take turns, so that a slow minute is everyone's. The first round only warms up."""
    samples: Samples = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        stages = [stack.enter_context(staged(agent, source)) for agent in (*PEERS, KETCH)]
        rounds = [(each, number > 0) for each in speed.MEASURES for number in range(runs + 1)]
        for sample, is_counted in [*rounds, (tokens.session, True)]:
            for stage in stages:
                for row, value in sample(stage).items():
                    samples[row][stage.agent.name] += [value] if is_counted else []
    return samples


def show(samples: Samples) -> None:
    names = [agent.name for agent in (*PEERS, KETCH)]
    print(f"| | {' | '.join(names)} | To the best peer |\n{'|---' * (len(names) + 2)}|")
    for row, by_agent in samples.items():
        *peers, own = medians = [statistics.median(by_agent[name]) for name in names]
        cells = [f"{value:,.{1 if max(medians) < 100 else 0}f}" for value in medians]
        print(f"| {row} | {' | '.join(cells)} | {own / min(peers):.2f}x |")


parser = argparse.ArgumentParser("python bench/peers", description=__doc__)
parser.add_argument("--runs", type=int, default=15)
parser.add_argument("--source", type=Path, help=argparse.SUPPRESS)
options = parser.parse_args()
if options.source is None:
    sys.exit(fetch_and_isolate())
raise_loopback()
show(measure(options.source, options.runs))
