"""The command that starts Claude Code with the screen that the patterns know. It all blocks."""

import shutil
from pathlib import Path
from typing import Any

import msgspec

from ketch.config.settings import PermissionMode
from ketch.features.external import claude_arguments
from ketch.features.external.program import ProgramError, Setup
from ketch.features.external.screen.journal import Journal

# ketch keeps the worktree, and nothing may start a turn behind its back.
_REFUSED = ("EnterWorktree", "ExitWorktree", "CronCreate", "ScheduleWakeup", "Monitor")
# A member would take these for its team's.
_LOOKALIKES = ("SendMessage", "TeamCreate", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet")


class Command(msgspec.Struct, frozen=True):
    words: list[str]
    environ: dict[str, str]


def command(setup: Setup, journal: Journal, own_mode: PermissionMode | None) -> Command:
    """It has a mode of its own only when a person leads it. Otherwise ketch judges its calls."""
    words = claude_arguments.command_line(setup, own_mode or "default")
    if shutil.which(words[0], path=setup.environ.get("PATH")) is None:
        advice = "Run: npm install -g @anthropic-ai/claude-code"
        raise ProgramError(f"Claude Code is not installed: there is no {words[0]}. {advice}")
    usual = Path(__file__).with_name("claude_settings.json").read_bytes()
    settings = msgspec.json.decode(usual, type=dict[str, Any]) | {"hooks": journal.hooks()}
    file = setup.scratch / "settings.json"
    file.write_bytes(msgspec.json.encode(settings))
    words.append(f"--settings={file}")
    environ = setup.environ | settings["env"]
    if own_mode is None:
        refused = _REFUSED + (_LOOKALIKES if setup.talks_back else ())
        words.append(f"--disallowedTools={','.join(refused)}")
        environ["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    return Command(words, environ)


def plans_folder(setup: Setup) -> Path:
    home = Path(setup.environ.get("HOME") or Path.home())
    return Path(setup.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude") / "plans"
