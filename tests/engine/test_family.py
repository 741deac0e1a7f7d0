import os
import signal
import subprocess
import sys
import time

import pytest

from ketch.engine import family
from ketch.engine.family import Family

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.mark.parametrize("latest_id", ["the kernel's", "2", "", None])
def test_a_child_in_a_group_of_its_own_is_found(monkeypatch, tmp_path, latest_id):
    """The others stand for ids that have wrapped, and for kernels that do not tell."""
    if latest_id != "the kernel's":
        monkeypatch.setattr(family, "_LATEST_ID", tmp_path / "latest")
    if latest_id in ("2", ""):
        (tmp_path / "latest").write_text(latest_id)
    command = ["bash", "-c", "set -m; sleep 600 &"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as shell:
        shell.wait()
        assert Family(shell.pid, time.monotonic()).send(signal.SIGKILL)
        assert os.read(shell.stdout.fileno(), 1) == b""  # the child held the pipe
