"""The commands and keys that open the live panels, which are loaded only then."""

from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ui import Ui

_FOR_AGENTS = (("agents", ""), ("team", "status"))


async def open_panel_for(ui: Ui, tab: Tab, name: str, argument: str) -> bool:
    """False if the session's own command is to run."""
    if (name, argument) == ("tasks", "") and tab.id is not None:
        from ketch.frontends.tui.team.tasks_panel import TasksPanel

        await tab.load_status()
        await TasksPanel(ui, tab).open()
        return True
    return (name, argument) in _FOR_AGENTS and await open_agents(ui, tab)


async def open_agents(ui: Ui, tab: Tab) -> bool:
    """False if the session has none."""
    if tab.id is not None and not tab.roster.agents:
        await tab.load_status()  # they may have come this moment
    if not tab.roster.agents:
        return False
    from ketch.frontends.tui.team.agents_panel import AgentsPanel

    await AgentsPanel(ui, tab).open()
    return True
