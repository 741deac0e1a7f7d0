"""Reproduce every figure in the manual: python bench/all.py [NAME...]

With no name it runs them all, which takes hours. Use the environment that `scripts/test` sets up,
on an otherwise quiet Linux machine.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

BENCHMARKS = {
    "peers": ["python bench/peers"],
    "session": ["python bench/context.py bill"],
    "filters": ["python bench/filters.py"],
    "tasks": ["python bench/tasks --model local/HuggingFaceTB/SmolLM3-3B --reply-tokens 400"],
    "soak": ["python bench/soak --seed 1", "python bench/soak --seed 2"],
    "fuzz": ["uv run --no-sync --with atheris python bench/fuzz --seconds 40"],
    "teams": [
        f"python bench/teams.py {part}" for part in ("load", "crashes", "parallel", "memory")
    ],
    "fleet": ["python bench/fleet.py faults", "python bench/fleet.py scaling"],
    "servers": ["python bench/servers.py"],
    "analysis": ["python bench/analysis.py"],
    "extensions": ["python bench/extensions.py"],
    "memory": ["python bench/memory.py"],
    "index": ["python bench/code_index.py"],
    "histories": ["python bench/context.py step", "python bench/terminal.py"],
    "commands": ["python bench/commands.py"],
    "checkpoints": ["python bench/checkpoint.py"],
    "large": ["python bench/large_input.py"],
}


def main(names: list[str]) -> str | None:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        return f"There is no benchmark named {unknown[0]}. There are: {', '.join(BENCHMARKS)}."
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    place = {"cwd": Path(__file__).parents[1], "env": os.environ | {"PATH": path}}
    failed = []
    for name in names or BENCHMARKS:
        for command in BENCHMARKS[name]:
            print(f"\n## {name}: {command}\n", flush=True)
            if subprocess.run(shlex.split(command), **place).returncode:
                failed.append(command)
    return f"Failed: {'; '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
