"""The tasks panel: the board as it changes, a task's description, and the background jobs."""

import re

from ketch.events import Event, TaskStatus
from ketch.frontends.tui import items
from ketch.frontends.tui.draw import blocks, rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row, span
from ketch.frontends.tui.overlays import base
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.team import lines
from ketch.frontends.tui.team.panel import LivePanel, filled, step_of
from ketch.frontends.tui.ui import Ui
from ketch.frontends.tui.viewport import Place, Viewport

_LIST_ROWS = 12
_PREVIEW_ROWS = 7
# /tasks prints the board before the jobs.
_TASK_LINE = re.compile(r"\d+\. ")


class TasksPanel(LivePanel):
    def __init__(self, ui: Ui, tab: Tab) -> None:
        super().__init__(ui, tab)
        self._current = next(iter(tab.roster.open_tasks or tab.roster.tasks), None)
        self._position = 0
        self._preview = Viewport([])
        self._is_scrolled = False
        self._jobs: list[str] = []
        self._running_jobs: int | None = None

    def press(self, key: str, action: str | None) -> None:
        tasks = self._tab.roster.tasks
        pages = {"page_up": -1, "page_down": 1}
        if key == "q" or action == "accept":
            self.close()
        elif not tasks:
            self.scroll(step_of(key, action) or pages.get(action or "", 0) * _LIST_ROWS)
        elif action in pages:
            self.scroll(pages[action] * max(1, self._preview.height - 1))
        elif step := step_of(key, action):
            self._choose(self._position + step)
        elif key in ("g", "home", "G", "end"):
            self._choose(0 if key in ("g", "home") else len(tasks) - 1)

    def scroll(self, count: int) -> None:
        if count:
            self._preview.scroll(count)
            self._is_scrolled = True

    def draw(self, width: int, height: int, palette: Palette) -> list[Row]:
        roster, room = self._tab.roster, height - 2
        if roster.tasks:
            title, body = f"Tasks · {lines.progress_of(roster)}", self._board(width, room, palette)
            hints = ["↑↓ move", "pgup/pgdn scroll the description"]
        else:
            title, hints = "Tasks", []
            body = self._preview_rows(width, room, palette)
        return [base.heading(title, width, palette), *body, self._footer(hints, width, palette)]

    def _take(self, event: Event | None) -> None:
        if event is not None or (status := self._tab.status) is None:
            return
        ids = [task.id for task in status.tasks]
        chosen = self._current.id if self._current else ""
        self._choose(ids.index(chosen) if chosen in ids else self._position)
        if status.running_jobs != self._running_jobs:
            self._running_jobs = status.running_jobs
            self._ui.spawn(self._list_jobs())

    async def _list_jobs(self) -> None:
        finished = await self._tab.command("/tasks")
        listed = (finished.error or finished.text).split("\n")
        self._jobs = [line for line in listed if not _TASK_LINE.match(line)]
        self._choose(self._position)

    def _choose(self, position: int) -> None:
        tasks, before = self._tab.roster.tasks, self._current
        self._position = max(0, min(position, len(tasks) - 1))
        self._current = task = tasks[self._position] if tasks else None
        if (task and task.id) != (before and before.id):
            self._is_scrolled = False
        content = (
            _described(task) if task else blocks.of_text("\n".join(["No tasks.", *self._jobs]))
        )
        shown = items.Fixed(content)
        shown.opening = blocks.NO_GAP
        self._preview.items = [shown]

    def _preview_rows(self, width: int, height: int, palette: Palette) -> list[Row]:
        if not self._is_scrolled:  # a viewport would follow the end
            self._preview.top = Place(0)
        return [each.row for each in self._preview.lay_out(width - 1, height, palette)]

    def _board(self, width: int, height: int, palette: Palette) -> list[Row]:
        roster, rule = self._tab.roster, Row([span("┄" * width, palette.faint)])
        jobs = self._job_rows(width, (height - 3) // 4, palette)
        room = height - (len(jobs) + 1 if jobs else 0)
        preview_rows = min(_PREVIEW_ROWS, (room - 1) // 2)
        list_rows = min(_LIST_ROWS, room - (preview_rows + 1 if preview_rows else 0))
        id_width, drawn = len(roster.tasks[-1].id), []
        for at in base.window(len(roster.tasks), self._position, list_rows):
            line = lines.task_line(roster.tasks[at], roster, id_width, width - 3, palette)
            drawn.append(base.listed(list(line), at == self._position, width, palette))
        if preview_rows:
            drawn += [rule, *filled(self._preview_rows(width, preview_rows, palette), preview_rows)]
        return [*drawn, rule, *jobs] if jobs else drawn

    def _job_rows(self, width: int, height: int, palette: Palette) -> list[Row]:
        """The latest, if they do not all fit."""
        shown = self._jobs[-height:] if height > 0 else []
        return [Row(rows.cropped([span(f"  {job}", palette.muted)], width)) for job in shown]


def _described(task: TaskStatus) -> list[blocks.Block]:
    blockers = f"after {', '.join(task.blocked_by)}" if task.blocked_by else ""
    standing = filter(None, [task.status.replace("_", " "), task.owner, task.team, blockers])
    content = blocks.of_text(task.subject, "bold") + blocks.of_text(" · ".join(standing), "muted")
    return content + (blocks.of_text(task.description) if task.description else [])
