"""What an editor offers beside the chat: modes, models and slash commands."""

from collections.abc import Mapping, Sequence

from acp import schema

from ketch.config.settings import PermissionMode
from ketch.engine.slash import CommandInfo
from ketch.errors import UsageError
from ketch.frontends.wording import NOT_OFFERED_BY_SERVERS

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean
MODE = "mode"
MODEL = "model"
_MODES: dict[PermissionMode, tuple[str, str]] = {
    "default": ("Ask", "Asks before edits, and before commands that change things"),
    "acceptEdits": ("Accept edits", "Edits the project without asking"),
    "auto": ("Auto", "Also runs commands in the sandbox, unless they are destructive"),
    "plan": ("Plan", "Only reads, until you approve a plan"),
    "bypassPermissions": ("Bypass permissions", "Asks only where a rule says so"),
    "deny": ("Deny", "Runs nothing unasked"),
}
# The editor itself starts and switches sessions.
_NOT_OFFERED = ("new", "resume", *NOT_OFFERED_BY_SERVERS)


def mode_named(name: str) -> PermissionMode:
    for mode in _MODES:
        if mode == name:
            return mode
    raise UsageError(f"There is no mode {name!r}. The modes are {', '.join(_MODES)}.")


def modes(current: PermissionMode) -> schema.SessionModeState:
    available = [
        schema.SessionMode(id=mode, name=name, description=about)
        for mode, (name, about) in _MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=current, available_modes=available)


def options(mode: PermissionMode, model: str, models: Mapping[str, str]) -> list[Option]:
    """`models` has a few words about each. An editor that shows options ignores `modes`."""
    mode_values = [
        schema.SessionConfigSelectOption(value=each, name=name, description=about)
        for each, (name, about) in _MODES.items()
    ]
    model_values = [
        schema.SessionConfigSelectOption(value=name, name=name, description=about or None)
        for name, about in {model: "", **models}.items()
    ]
    select = schema.SessionConfigOptionSelect
    return [
        select(id=MODE, name="Mode", category=MODE, current_value=mode, options=mode_values),
        select(id=MODEL, name="Model", category=MODEL, current_value=model, options=model_values),
    ]


def commands(infos: Sequence[CommandInfo]) -> schema.AvailableCommandsUpdate:
    available = [_command(info) for info in infos if info.name not in _NOT_OFFERED]
    return schema.AvailableCommandsUpdate(available_commands=available)


def _command(info: CommandInfo) -> schema.AvailableCommand:
    hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=info.usage))
    return schema.AvailableCommand(
        name=info.name, description=info.summary, input=hint if info.usage else None
    )
