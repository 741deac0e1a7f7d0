"""The peak memory of the installed command while the Data tool inspects a large CSV file.

    python bench/data.py [MEGABYTES]   1000 unless given

The model is scripted. The file is written to a temporary folder, and removed afterwards.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model import KEY, ScriptedModel, call

COMMAND = Path(sys.executable).parent / "ketch"
TARGET_MEGABYTES = 300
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


def inspect(project: Path, home: Path) -> str:
    """Returns the request in which the model got the result."""
    with closing(ScriptedModel()) as model:
        arguments = {"op": "inspect", "path": "orders.csv"}
        model.script(call("Gateway", op="call", name="Data", args=arguments), "done")
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "KETCH_HOME": str(home / "ketch"),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": KEY,
        }
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        subprocess.run([COMMAND, "-p", "inspect"], cwd=project, env=environ, check=True, **quiet)
        return json.dumps(model.last.body)


def main() -> int:
    megabytes = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as home:
        rows = write_table(Path(project) / "orders.csv", megabytes * 10**6)
        started = time.monotonic()
        request = inspect(Path(project), Path(home))
        seconds = time.monotonic() - started
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
    is_right = f"{rows} rows, 6 columns (exact)" in request
    print(f"{megabytes} MB, {rows} rows, counted {'rightly' if is_right else 'WRONGLY'}")
    print(f"{seconds:.0f} s, of which {usage.ru_utime + usage.ru_stime:.0f} s on a processor")
    print(f"peak memory {peak:.0f} MB (target: under {TARGET_MEGABYTES} MB)")
    return 0 if is_right and peak < TARGET_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())
