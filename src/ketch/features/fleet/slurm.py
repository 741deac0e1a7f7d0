"""An sbatch script that runs workers."""

import shlex
from collections.abc import Sequence
from pathlib import Path

# Slurm's notice before the time limit, in which workers push a last checkpoint.
NOTICE_SECONDS = 120


def script(folder: Path, command: Sequence[str], workers: int, slots: int, minutes: int) -> str:
    """Only numbers go into #SBATCH lines, which no shell reads and no quoting protects."""
    lines = [
        "#!/bin/bash",
        "#SBATCH --job-name=ketch-fleet",
        f"#SBATCH --array=1-{workers}",
        "#SBATCH --ntasks=1",
        f"#SBATCH --cpus-per-task={slots}",
        f"#SBATCH --time={minutes}",
        f"#SBATCH --signal=B:TERM@{NOTICE_SECONDS}",
        "#SBATCH --requeue",
        "set -euo pipefail",
        "",
        "# The ledger and the worktrees belong on the node's own disk.",
        'export KETCH_STATE_DIR="${SLURM_TMPDIR:-${TMPDIR:-/tmp}}/ketch-$UID-$SLURM_JOB_ID"',
        f"cd {shlex.quote(str(folder))}",
        f"exec {shlex.join(command)}",
    ]
    return "\n".join(lines)
