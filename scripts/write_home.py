"""Pack a small home, written by this version, for later ones to open: python scripts/write_home.py

Run it once for each release that stores something new. It needs bubblewrap.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.cast import LEAD, Cast, Until  # noqa: E402
from support.homes import Mounted  # noqa: E402
from support.model import KEY, Reply, call  # noqa: E402

import ketch  # noqa: E402

SETTINGS = """{
  // Kept for good, so that undo still works.
  "retentionDays": 36500,
  "autoMemoryExtract": false,
  "compactKeepN": 2,
  "sandbox": "off",
  "permissionMode": "acceptEdits",
  "permissions": {"allow": ["Bash(seq *)"], "deny": ["Bash(git push *)"]},
}
"""
# What a later version must show as this one does. It may add keys.
VIEWS = [
    "session list",
    "usage --by model",
    "audit --all",
    "memory list",
    "memory show prices",
    "team show",
    "cron list",
    "trust --status",
    "config get permissions",
    "config get mcpServers",
]


def set_up(there: Mounted) -> None:
    (there.project / ".ketch").mkdir(parents=True)
    there.home.mkdir()
    (there.home / "settings.json").write_text(SETTINGS)
    (there.project / "cart.py").write_text("TAX = 0.1\n")
    (there.project / ".ketch/settings.json").write_text('{"permissions": {"allow": ["Bash(ls)"]}}')
    there.run("git", "init", "-q", "-b", "main", "--template=")
    there.run("git", "add", ".")
    there.run("git", "-c", "user.name=shop", "-c", "user.email=", "commit", "-qm", "Start")
    there.ketch("auth", "login", "anthropic", "--no-check", stdin=KEY)
    there.ketch("trust", "--yes")


def summarised_session(there: Mounted, model: Cast) -> None:
    model.play(LEAD, "It is a shop. " * 400, "In Python. " * 400, "They asked what the shop is.")
    there.ketch("What is this project?")
    there.ketch("-c", "In which language?")
    there.ketch("-c", "-p", "/compact")


def team_session(there: Mounted, model: Cast) -> None:
    """Its member's work is left unmerged."""
    model.play("writer", call("Write", file_path="NOTES.md", content="Tax is due.\n"), "Written.")
    model.play(
        LEAD,
        call("TeamCreate", name="docs", members=[{"name": "writer"}]),
        call("TaskCreate", subject="Write the notes", owner="writer"),
        Until("Written.", "The notes are written."),
        "They can be merged later.",
    )
    there.ketch("--yolo", "Have the notes written")


def editing_session(there: Mounted, model: Cast) -> None:
    fact = {"name": "prices", "description": "How prices are kept", "facts": ["Prices are cents."]}
    model.play(
        LEAD,
        Reply(thinking="First the numbers.", calls=[call("Bash", command="seq 1 5000")]),
        call("Memory", action="save", **fact),
        call("Edit", file_path="cart.py", old_string="0.1", new_string="0.2"),
        "The tax is now 20%: café prices rise.",
    )
    there.ketch("Raise the tax")


def write(there: Mounted, model: Cast) -> None:
    set_up(there)
    for session in (summarised_session, team_session, editing_session):
        session(there, model)
    assert model.refusals == []
    there.ketch("cron", "add", "0 9 29 2 *", "Check the leap day", "--budget", "0.5")
    there.ketch("mcp", "add", "notes", "--scope", "user", "--", "true")
    sessions = [each["id"] for each in there.shown("session", "list")]
    views = [*VIEWS, *(f"session export {each}" for each in sessions)]
    expected = {
        "views": {view: there.shown(*view.split()) for view in views},
        "last request": model.last.blocks,
    }
    (there.folder / "expected.json").write_text(json.dumps(expected, indent=1))
    for rebuilt in ("cache", "logs", "run"):
        shutil.rmtree(there.home / rebuilt, ignore_errors=True)


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main() -> None:
    model, path = Cast(), os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, ANTHROPIC_BASE_URL=model.url, KETCH_NO_LSP="1")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(Mounted(folder), model)
        with tarfile.open(ROOT / f"tests/homes/{ketch.__version__}.tar.gz", "w:gz") as archive:
            for part in sorted(folder.iterdir()):
                archive.add(part, part.name, filter=without_owner)
    model.close()


if __name__ == "__main__":
    main()
