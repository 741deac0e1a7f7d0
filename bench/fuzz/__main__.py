"""Fuzz ketch's parsers.

uv run --no-sync --with atheris python bench/fuzz [TARGET...] [--seconds N]
"""

import argparse
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import targets


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python bench/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(targets.NAMES))
    parser.add_argument("--seconds", type=int, default=30, help="for each target (default: 30)")
    parser.add_argument("--seeds", action="store_true", help="check the seeds, without atheris")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="check one finding's input")
    given = parser.parse_args()
    if unknown := set(given.targets) - set(targets.NAMES):
        parser.error(f"no target {min(unknown)}. Choose from {', '.join(targets.NAMES)}.")
    if given.seconds < 1:
        parser.error("--seconds must be at least 1.")
    if given.replay and not (len(given.targets) == 1 and given.replay.is_file()):
        parser.error("--replay needs a file, and the one target that it is for.")
    if not (given.seeds or given.replay or find_spec("atheris")):
        parser.error("atheris is missing. Run: uv run --no-sync --with atheris python bench/fuzz")
    return given


def fuzz(name: str, seconds: int) -> bool:
    """Whether it found nothing. libFuzzer ends its process, so each target gets a new one."""
    folder = Path(mkdtemp(prefix=f"ketch-fuzz-{name}-"))
    with TemporaryDirectory() as scratch:
        worker = [sys.executable, Path(__file__).with_name("worker.py")]
        done = subprocess.run(
            [*worker, name, str(seconds), scratch, folder],
            capture_output=True,
            text=True,
            errors="replace",
        )
    if not any(folder.iterdir()):
        folder.rmdir()
    executions = re.search(r"number_of_executed_units: (\d+)", done.stderr)
    findings = [line for line in done.stdout.splitlines() if line.startswith("  ")]
    count = int(executions[1]) if executions else 0
    print(f"{name}: {seconds} s, {count:,} executions, {len(findings)} found", *findings, sep="\n")
    if done.returncode:
        print("  It crashed or hung:", *done.stderr.splitlines()[-30:], sep="\n    ")
    sys.stdout.flush()
    return not findings and not done.returncode


def main() -> int:
    given = arguments()
    names = given.targets or targets.NAMES
    if given.replay:
        targets.load(names[0]).check(given.replay.read_bytes())
    elif given.seeds:
        for name in names:
            target = targets.load(name)
            for seed in target.SEEDS:
                target.check(seed.encode())
            print(f"{name}: {len(target.SEEDS)} seeds")
    else:
        outcomes = [fuzz(name, given.seconds) for name in names]
        return 0 if all(outcomes) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
