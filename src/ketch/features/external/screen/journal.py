"""What the screen does not tell exactly, from hooks that write down what they are given.

A wrapped command cannot be told from one of two lines, so no rule is matched against the screen.
"""

import logging
import shlex
import tempfile
from pathlib import Path
from typing import Any, Literal

import msgspec

log = logging.getLogger(__name__)
_EVENTS = (
    *("UserPromptSubmit", "PermissionRequest", "PostToolUse"),
    *("PostToolUseFailure", "Stop", "StopFailure"),
)
Verdict = Literal["allow", "deny", "ask"]


class Record(msgspec.Struct):
    hook_event_name: str
    session_id: str = ""
    transcript_path: str = ""
    cwd: str | None = None
    tool_use_id: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] = {}
    tool_response: Any = None
    error: Any = None
    last_assistant_message: str | None = None
    # Without its suffix.
    file_name: str = ""


class Journal:
    """Its methods block. hook.sh is the other side."""

    def __init__(self, scratch: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="journal-", dir=scratch))

    def hooks(self) -> dict[str, Any]:
        """For Claude Code's settings."""

        def running(*more: str) -> list[object]:
            words = ["/bin/sh", str(Path(__file__).with_name("hook.sh")), str(self._folder), *more]
            return [{"hooks": [{"type": "command", "command": shlex.join(words)}]}]

        return {"PreToolUse": running("wait")} | {event: running() for event in _EVENTS}

    def set_judging(self, is_judging: bool) -> None:
        """Whether each call waits for a verdict."""
        if is_judging:
            (self._folder / "judging").touch()
        else:
            (self._folder / "judging").unlink(missing_ok=True)

    def take(self) -> list[Record]:
        records = []
        for file in sorted(self._folder.glob("*.json"), key=lambda each: each.stat().st_mtime_ns):
            try:
                records.append(msgspec.json.decode(file.read_bytes(), type=Record))
                records[-1].file_name = file.stem
            except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
                log.warning("A hook of Claude Code was given something unknown: %s", error)
            file.unlink()
        return records

    def answer(self, record: Record, verdict: Verdict | None, reason: str = "") -> None:
        """With None, Claude Code decides as it would without the hook."""
        decision = {"permissionDecision": verdict, "permissionDecisionReason": reason}
        output = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
        draft = self._folder / "draft"
        draft.write_bytes(msgspec.json.encode(output if verdict else {}))
        draft.rename(self._folder / f"{record.file_name}.verdict")
