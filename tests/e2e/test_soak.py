import os
import subprocess
import sys

import pytest
from support.driver import REPOSITORY, require_program
from support.wires import DIALECTS


@pytest.mark.slow
def test_a_short_soak_meets_every_kind_of_fault_and_passes():
    require_program("unshare")
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("namespaces are not allowed")
    command = [sys.executable, REPOSITORY / "bench" / "soak", "--steps", "100"]

    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=110)

    assert done.returncode == 0, done.stdout + done.stderr
    faults = ["kill -9", "interrupts", "steers", "disk: filled", "/compact", "provider: HTTP"]
    for expected in [*faults, *(f"requests: {dialect}\n" for dialect in DIALECTS)]:
        assert expected in done.stdout
