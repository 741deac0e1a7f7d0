"""The peak memory of one turn of the installed command, whose one call meets a large input.

    python bench/large_input.py [MEGABYTES]   1000 unless given; the other inputs grow with it

The model is scripted. The files are written to a temporary folder, and removed afterwards.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model import KEY, Call, ScriptedModel, call

COMMAND = Path(sys.executable).parent / "ketch"
ROWS_PER_BLOCK = 10_000


def row(number: int) -> str:
    note = '"late,\nleft at the ""back"" door"' if number % 50 == 0 else f"order {number} is paid"
    day = f"2024-{number % 12 + 1:02}-{number % 28 + 1:02}"
    price = f"{number % 9973}.{number % 100:02}"
    return (
        f"{10**19 + number},{number % 99991:05},Zoë Müller {number % 5003},{day},{price},{note}\n"
    )


def write_table(path: Path, size: int) -> int:
    """Returns the number of rows."""
    rows = 0
    with path.open("wb") as stream:
        stream.write(b"id,zip,customer,day,price,note\n")
        while stream.tell() < size:
            stream.write("".join(map(row, range(rows, rows + ROWS_PER_BLOCK))).encode())
            rows += ROWS_PER_BLOCK
    return rows


def write_log(path: Path, size: int) -> int:
    """Returns the number of lines. Only the last has a needle."""
    block = (
        b"GET /orders 200 in 12 ms, from the cache, as nearly all of them are\n" * ROWS_PER_BLOCK
    )
    blocks = size // len(block)
    with path.open("wb") as stream:
        for _ in range(blocks):
            stream.write(block)
        stream.write(b"a needle\n")
    return blocks * ROWS_PER_BLOCK + 1


def measure(label: str, project: Path, step: Call, wanted: str) -> None:
    with closing(ScriptedModel()) as model, tempfile.TemporaryDirectory() as home:
        model.script(step, "done")
        environ = {"PATH": os.environ["PATH"], "HOME": home}
        environ |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        began = time.monotonic()
        with subprocess.Popen([COMMAND, "--yolo", "go"], cwd=project, env=environ, **quiet) as run:
            usage = os.wait4(run.pid, 0)[2]
        seconds = time.monotonic() - began
    if wanted not in model.last.results[-1]:
        raise SystemExit(f"{label}: the model got {model.last.results[-1]!r}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
    print(f"| {label} | {peak:.0f} MB | {seconds:.0f} s |", flush=True)


def main() -> None:
    megabytes = int(sys.argv[1]) if sys.argv[1:] else 1000
    size = megabytes * 10**6
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        loud = call("Bash", command=f"yes 'a line of output' | head -c {size * 2 // 5}; echo END")
        measure(f"A command that prints {megabytes * 2 // 5:,} MB", project, loud, "END")

        lines = write_log(project / "access.log", 2 * size)
        read = call("Read", file_path="access.log", offset=lines, limit=1)
        measure(f"`Read` at the end of a {2 * megabytes:,} MB file", project, read, "a needle")
        grep = call("Grep", pattern="needle", path="access.log")
        measure("`Grep` in that file", project, grep, "a needle")
        (project / "access.log").unlink()

        rows = write_table(project / "orders.csv", size)
        inspect = call("Data", op="inspect", path="orders.csv")
        counted = f"{rows} rows, 6 columns (exact)"
        measure(f"`Data` inspects a {megabytes:,} MB CSV", project, inspect, counted)


if __name__ == "__main__":
    main()
