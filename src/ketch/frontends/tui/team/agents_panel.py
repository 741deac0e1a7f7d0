"""The agents panel: each agent live, with its transcript, and keys to message or stop it."""

import asyncio

import msgspec

from ketch import events
from ketch.events import AgentStatus
from ketch.frontends.tui import items
from ketch.frontends.tui.confirming import confirm
from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.blocks import style_of
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row, span
from ketch.frontends.tui.overlays import base
from ketch.frontends.tui.overlays.composer import Composer
from ketch.frontends.tui.overlays.dialog import Dialog
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.team import facts, lines
from ketch.frontends.tui.team.following import Following
from ketch.frontends.tui.team.panel import LivePanel, filled, step_of
from ketch.frontends.tui.team.roster import is_active
from ketch.frontends.tui.ui import Ui
from ketch.frontends.tui.viewport import Place
from ketch.text import one_line

_SIDE_BY_SIDE_FROM = 110
_LIST_WIDTH = 42
_GAP_FROM = 10
_HINTS = ["m messages", "s stops", "d diffs", "o unfolds", "pgup/pgdn scroll"]


class AgentsPanel(LivePanel):
    """It needs at least one agent to open with."""

    fills_window = True

    def __init__(self, ui: Ui, tab: Tab) -> None:
        super().__init__(ui, tab)
        self._agents = tab.roster.agents
        self._loading = asyncio.Lock()
        # What came of the latest key, and whether it is an error.
        self._remark: tuple[str, bool] | None = None
        self._composer: Composer | None = None
        self._follow(next(filter(is_active, self._agents), self._agents[0]))

    def press(self, key: str, action: str | None) -> None:
        if self._composer is not None and not self._composer.closed.done():
            self._composer.press(key, action)  # typed before it has come up
        else:
            self._remark = None
            self._act(key, action)

    def _act(self, key: str, action: str | None) -> None:
        agent, view = self._following.agent, self._following.view
        if step := step_of(key, action):
            self._follow(self._agents[(self._position + step) % len(self._agents)])
        elif action in ("page_up", "page_down"):
            self.scroll(max(1, view.height - 1) * (1 if action == "page_down" else -1))
        elif key in ("g", "home", "G", "end"):
            view.top = Place(0) if key in ("g", "home") else None
        elif key in ("o", "ctrl+o"):
            self._following.fold_or_unfold()
        elif key == "m" or action == "accept":
            self._ask_for_message(agent)
        elif key == "s":
            self._ui.spawn(self._stop(agent))
        elif key == "d":
            self._ui.spawn(self._show_diff(agent))
        elif key == "q":
            self.close()

    def scroll(self, count: int) -> None:
        self._following.view.scroll(count)

    def draw(self, width: int, height: int, palette: Palette) -> list[Row]:
        room = height - 2
        if width >= _SIDE_BY_SIDE_FROM:
            is_spacious = 2 * len(self._agents) <= room
            listed = filled(self._list(_LIST_WIDTH, room, palette, is_spacious), room)
            detail = self._detail(width - _LIST_WIDTH - 3, room, palette)
            bar = span(" │ ", palette.faint)
            body = [
                Row([*rows.padded(left.spans, _LIST_WIDTH), bar, *right.spans], right.fill)
                for left, right in zip(listed, detail, strict=True)
            ]
        else:
            body = self._list(width, max(1, room // 3), palette)
            body += self._detail(width, room - len(body), palette)
        return [base.heading(self._title(), width, palette), *body, self._last_row(width, palette)]

    @property
    def _position(self) -> int:
        return self._agents.index(self._following.agent)

    def _take(self, event: events.Event | None) -> None:
        followed = self._following.agent.session_id
        if isinstance(event, events.AgentEvent) and event.session_id == followed:
            self._following.take(event.event)
        elif event is None:
            # A deleted team leaves the status, and must not vanish while it is being read.
            gone = (msgspec.structs.replace(each, status="shut down") for each in self._agents)
            self._agents = agents = self._tab.roster.agents or list(gone)
            if same := next((each for each in agents if each.session_id == followed), None):
                self._following.agent = same
            else:
                self._follow(agents[0])

    def _follow(self, agent: AgentStatus) -> None:
        self._following = Following(self._tab, agent)
        self._ui.spawn(self._load(self._following))

    async def _load(self, following: Following) -> None:
        async with self._loading:  # one at a time, so that a held arrow key skips most of them
            if following is self._following and not self.closed.done():
                await following.load()

    def _title(self) -> str:
        working = self._tab.roster.working
        place = f"Agents · {self._position + 1} of {len(self._agents)}"
        return f"{place} · {working} working" if working else place

    def _list(
        self, width: int, height: int, palette: Palette, is_spacious: bool = False
    ) -> list[Row]:
        table = lines.AgentTable(self._tab.roster, self._agents, width - 3, palette)
        chosen, drawn = self._position, []
        for at in base.window(len(self._agents), chosen, height):
            agent = self._agents[at]
            drawn.append(base.listed(list(table.line(agent)), at == chosen, width, palette))
            if is_spacious:
                doing = [span("    "), *table.doing(agent)]
                drawn.append(base.listed(doing, False, width, palette))
        return drawn

    def _detail(self, width: int, height: int, palette: Palette) -> list[Row]:
        agent, view = self._following.agent, self._following.view
        colour = style_of(self._tab.roster.colours.of(agent.session_id), palette)
        name = [span("┄ ", palette.faint), span(f"{agent.id} ", palette.bold + colour)]
        about = facts.of(agent, width - 3, palette)[: height // 3]
        drawn = [Row([*name, span("┄" * (width - rows.width_of(name)), palette.faint)])]
        drawn += [Row(rows.cropped([span("  "), *fact], width - 1)) for fact in about]
        drawn += [rows.BLANK] if height >= _GAP_FROM else []
        shown = [each.row for each in view.lay_out(width - 1, height - len(drawn), palette)]
        is_at_start = bool(shown) and view.shown[0].place == Place(0)
        drawn += shown[1:] if is_at_start else shown
        if self._following.is_loaded and not view.items:
            drawn.append(Row([span("  Nothing yet.", palette.muted)]))
        return filled(drawn, height)

    def _last_row(self, width: int, palette: Palette) -> Row:
        if self._remark is None or self._tab.request is not None:
            return self._footer(_HINTS, width, palette)
        text, is_error = self._remark
        style = palette.error if is_error else palette.success
        return Row(rows.cropped([span(f"  {one_line(text, width)}", style)], width))

    def _ask_for_message(self, agent: AgentStatus) -> None:
        label = f"To {self._tab.roster.name_of(agent.id)}"
        self._composer = Composer(self, label, "enter sends · esc cancels")
        self._ui.spawn(self._message(agent, self._composer))

    async def _message(self, agent: AgentStatus, composer: Composer) -> None:
        if text := await self._ui.show(composer):
            await self._run(f"message {agent.session_id} {text}")

    async def _stop(self, agent: AgentStatus) -> None:
        body = items.remark("Its tasks go back to the board. Its unmerged work is kept.", "base")
        if await confirm(self._ui, f"Stop {agent.id}?", body, "Stop it", "Leave it"):
            await self._run(f"stop {agent.session_id}")

    async def _show_diff(self, agent: AgentStatus) -> None:
        finished = await self._run(f"diff {agent.session_id}")
        if finished.format == "diff" and not self.closed.done():
            self._remark = None
            diff = items.formatted(finished.text, "diff")
            await self._ui.show(Dialog(f"Unmerged work of {agent.id}", diff))

    async def _run(self, line: str) -> events.CommandFinished:
        finished = await self._tab.command(f"/team {line}")
        self._remark = (finished.error or finished.text, finished.error is not None)
        return finished
