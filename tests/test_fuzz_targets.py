import subprocess
import sys
from pathlib import Path

FUZZ = Path(__file__).parents[1] / "bench" / "fuzz"


def test_every_fuzz_target_passes_on_its_seeds():
    done = subprocess.run([sys.executable, FUZZ, "--seeds"], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    checked = {line.partition(":")[0] for line in done.stdout.splitlines()}
    assert checked == {path.stem for path in FUZZ.glob("targets/[a-z]*.py")}
