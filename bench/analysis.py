"""The time and peak memory that `ketch analyze` takes to split a large log and a large CSV file.

    python bench/analysis.py [MEGABYTES]   1000 unless given, and a tenth of that to compare

Splitting is measured by --dry-run. The smaller files are also analysed in full, statistics
included, with a scripted model. Each file is written to a temporary folder, and removed afterwards.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from large_input import write_table
from support.model import KEY, Reply, ScriptedModel

COMMAND = Path(sys.executable).parent / "ketch"
TARGET_MEGABYTES = 300
TARGET_RATIO = 12
LINES_PER_BLOCK = 10_000


class Measure(NamedTuple):
    parts: int
    # On a processor, so that other work on the computer counts for little.
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.parts} parts, {self.seconds:.1f} s, peak {self.megabytes:.0f} MB"


class ForgetfulModel(ScriptedModel):
    def answer(self, _request: object) -> Reply:
        return Reply("Nothing relevant.")


def line(number: int) -> str:
    time = f"2024-03-01T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}Z"
    if number % 500 == 0:
        return f"{time} ERROR worker-{number % 16} job {number} timed out after 30 s\n"
    return f"{time} INFO worker-{number % 16} GET /orders/{number} 200 in {number % 900} ms\n"


def write_log(path: Path, size: int) -> None:
    lines = 0
    with path.open("wb") as stream:
        while stream.tell() < size:
            stream.write("".join(map(line, range(lines, lines + LINES_PER_BLOCK))).encode())
            lines += LINES_PER_BLOCK


def measure(path: Path, *flags: str) -> Measure:
    with closing(ForgetfulModel()) as model, tempfile.TemporaryDirectory() as home:
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": KEY,
        }
        command = [COMMAND, "analyze", path.name, "What is wrong?", "--json", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=path.parent, env=environ, **pipes) as process:
            report = json.load(process.stdout)
            _, _, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
    return Measure(len(report["parts"]), usage.ru_utime + usage.ru_stime, peak)


def main() -> int:
    megabytes = int(sys.argv[1]) if sys.argv[1:] else 1000
    is_met = True
    for name, write in (("server.log", write_log), ("orders.csv", write_table)):
        with tempfile.TemporaryDirectory() as project:
            path = Path(project) / name
            write(path, megabytes * 10**5)
            small, full = measure(path, "--dry-run"), measure(path)
            write(path, megabytes * 10**6)
            large = measure(path, "--dry-run")
        ratio = large.seconds / small.seconds
        print(f"{name}, {megabytes / 10:g} MB, split: {small}")
        print(f"{name}, {megabytes / 10:g} MB, in full: {full}")
        print(f"{name}, {megabytes} MB, split: {large} (target: under {TARGET_MEGABYTES} MB)")
        print(f"  {ratio:.1f} times as long (target: at most {TARGET_RATIO})", flush=True)
        is_met &= ratio <= TARGET_RATIO and large.megabytes < TARGET_MEGABYTES
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
