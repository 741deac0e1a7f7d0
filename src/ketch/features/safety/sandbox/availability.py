"""Whether this machine has a sandbox that works."""

import os
import shutil
import subprocess
import sys
from functools import cache

from ketch.text import one_line

_PROBE_SECONDS = 10
ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev"),
    *("--unshare-ipc", "--cap-drop", "ALL"),
)
OWN_PROCESSES = ("--unshare-pid", "--proc", "/proc")


def program() -> str | None:
    name = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
    # The system's comes first: PATH may hold a folder that confined commands can write.
    return shutil.which(name, path=os.defpath) or shutil.which(name)


def problem() -> str | None:
    """Why commands cannot be confined, or None if they can. The first call runs a process."""
    return _problem_with(program())


@cache
def _problem_with(path: str | None) -> str | None:
    if path is None:
        return "there is no sandbox (install bubblewrap, as with `apt install bubblewrap`)"
    if sys.platform == "darwin":
        arguments: tuple[str, ...] = ("-p", "(version 1)(allow default)")
    else:
        arguments = (*ISOLATION, *OWN_PROCESSES, "--unshare-net", "--perms", "0", "--dir", "/dev/x")
    try:
        probe = subprocess.run(
            [path, *arguments, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
            cwd="/",
            env={},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the sandbox does not start ({error})"
    complaint = one_line(probe.stderr.decode("utf-8", "replace"), 200)
    return f"the sandbox does not start ({complaint})" if probe.returncode else None
