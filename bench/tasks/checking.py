"""The tasks: a prompt, the files that it starts from, and a check that the model never sees."""

import subprocess
from pathlib import Path

import msgspec

FOLDER = Path(__file__).parent / "cases"
COMMAND_SECONDS = 30
_CHECK_HELPERS = """
import subprocess
def read(name): return open(name).read()
def run(line): return subprocess.run(line, shell=True, stdout=-1, text=True).stdout.strip()
"""


class Case(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    prompt: str
    # Python, which fails by raising.
    check: str
    # Shell commands that prove that the check can pass.
    solution: str
    files: dict[str, str] = {}

    def lay_out(self, project: Path) -> None:
        subprocess.run(["git", "init", "-q", project], check=True)
        for name, text in self.files.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)

    def is_solved_in(self, project: Path) -> bool:
        return confined(project, "python3", "-c", _CHECK_HELPERS + self.check)[0] == 0


def load() -> dict[str, Case]:
    files = sorted(FOLDER.glob("*.toml"))
    return {file.stem: msgspec.toml.decode(file.read_bytes(), type=Case) for file in files}


def confined(project: Path, *command: str) -> tuple[int, str]:
    """The exit code and output of what a model wrote, run with no network, home or keys."""
    sandbox = [
        *("bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc"),
        *(word for top in ("/bin", "/lib", "/lib64") for word in ("--ro-bind-try", top, top)),
        *("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"),
        *("--bind", project, project, "--chdir", project),
    ]
    try:
        ended = subprocess.run(
            [*sandbox, *command],
            env={"PATH": "/usr/bin:/bin", "HOME": "/tmp", "PYTHONDONTWRITEBYTECODE": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return 124, f"It was stopped after {COMMAND_SECONDS} s."
    return ended.returncode, ended.stdout.decode(errors="replace")
