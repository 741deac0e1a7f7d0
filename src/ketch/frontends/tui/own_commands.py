"""The slash commands that are about this terminal. All others are the session's."""

import asyncio
import re
from collections.abc import Awaitable, Callable

import msgspec

from ketch.diagnosis.commands import DOCTOR, doctor
from ketch.events import CommandInfo
from ketch.features.neighbours.commands import DETACH
from ketch.frontends.tui import connecting, copying, detaching, items, preferences, sessions
from ketch.frontends.tui.overlays.dialog import Dialog
from ketch.frontends.tui.ui import Ui
from ketch.text import one_line

_SUMMARY_CELLS = 70


class OwnCommand(msgspec.Struct, frozen=True):
    info: CommandInfo
    run: Callable[[Ui, str], Awaitable[object]]
    # With an argument, the session's command of this name runs instead.
    is_only_bare: bool = False


async def _exit(ui: Ui, _argument: str) -> None:
    ui.host.leave()


async def _copy(ui: Ui, argument: str) -> None:
    answer = ui.tab.timeline.latest_answer() or ""
    code = re.findall(r"(?ms)^(`{3,})[^\n]*\n(.*?)^\1", answer)
    copying.copy(ui, (code[-1][1] if code else "") if argument == "code" else answer)


async def _settings(ui: Ui, _argument: str) -> None:
    from ketch.frontends.tui.settings_panel import SettingsPanel

    await preferences.load(ui)
    await ui.show(SettingsPanel(ui))


async def _memory(ui: Ui, _argument: str) -> None:
    from ketch.frontends.tui.memory_panel import MemoryPanel

    panel = MemoryPanel(ui)
    await panel.reload()
    await ui.show(panel)


async def _doctor(ui: Ui, _argument: str) -> None:
    """Unlike the session's, it works before there is a model."""
    report = await asyncio.to_thread(doctor, ui.config)
    await ui.show(Dialog("Doctor", items.formatted(report.text, report.format)))


async def _help(ui: Ui, _argument: str) -> None:
    from ketch.frontends.tui.keys import actions

    lines = ["| Command | |", "|---|---|"]
    # Their arguments would make every row wrap. The prompt's offers show them.
    for info in await ui.all_commands():
        summary = one_line(info.summary, _SUMMARY_CELLS).replace("|", "\\|")
        lines.append(f"| `/{info.name}` | {summary} |")
    for context, bindings in ui.keymap.by_context().items():
        lines += ["", f"| Keys: {context} | | Action |", "|---|---|---|"]
        for action, keys in bindings.items():
            shown = ", ".join(f"`` {each} ``" for each in keys).replace("|", "\\|")
            lines.append(f"| {shown} | {actions.describe(action)} | {action} |")
    await ui.show(Dialog("Help", items.formatted("\n".join(lines), "markdown")))


OWN = [
    OwnCommand(CommandInfo("help", "List the commands and keys", aliases=("h", "?")), _help),
    OwnCommand(CommandInfo("exit", "Leave ketch", aliases=("quit", "q")), _exit),
    OwnCommand(DOCTOR, _doctor),
    OwnCommand(DETACH, lambda ui, _: detaching.detach(ui)),
    OwnCommand(CommandInfo("copy", "Copy the last reply, or its last code", "[code]"), _copy),
    OwnCommand(CommandInfo("theme", "Choose the colours", "[NAME]"), preferences.choose_theme),
    OwnCommand(
        CommandInfo("vim", "Turn vim's keys on or off"), lambda ui, _: preferences.toggle_vim(ui)
    ),
    OwnCommand(
        CommandInfo("keybindings", "Edit the key bindings"), lambda ui, _: preferences.edit_keys(ui)
    ),
    OwnCommand(
        CommandInfo("connect", "Log in to a provider, and pick a model", aliases=("login",)),
        lambda ui, _: connecting.connect(ui),
    ),
    OwnCommand(
        CommandInfo("session", "Pick a session", aliases=("sessions",)),
        lambda ui, _: sessions.pick(ui),
    ),
    OwnCommand(
        CommandInfo("resume", "Open an earlier session", "[ID]"),
        lambda ui, _: sessions.pick(ui),
        is_only_bare=True,
    ),
    OwnCommand(
        CommandInfo("config", "Show or change settings", "[KEY [VALUE]]", ("settings",)),
        _settings,
        is_only_bare=True,
    ),
    OwnCommand(
        CommandInfo("memory", "See and change what is remembered", "[ACTION ...]", ("mem",)),
        _memory,
        is_only_bare=True,
    ),
]


def find(name: str, argument: str) -> OwnCommand | None:
    named = (each for each in OWN if name in (each.info.name, *each.info.aliases))
    return next((each for each in named if not (argument and each.is_only_bare)), None)
