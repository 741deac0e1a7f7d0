"""Carries out whole commands of the normal and visual modes."""

from functools import partial

from msgspec.structs import replace

from ketch.frontends.tui.vim import edits, insertion, lines, regions
from ketch.frontends.tui.vim.buffer import Buffer
from ketch.frontends.tui.vim.grammar import OBJECTS, OPERATORS, Command
from ketch.frontends.tui.vim.insertion import Insertion
from ketch.frontends.tui.vim.motions import MOTIONS, SEARCHES, Move, Search
from ketch.frontends.tui.vim.objects import text_object
from ketch.frontends.tui.vim.regions import Reach, Selection, Span
from ketch.frontends.tui.vim.registers import BLACK_HOLE, Clip, Registers
from ketch.frontends.tui.vim.repeat import Change, Shape

# A delete over one of these fills register 1 however little it takes.
_JUMPS = ("%", "{", "}")
_VISUAL_OPERATORS = {
    **{key: key for key in (*OPERATORS, "r", "J", "p", "P")},
    "x": "d",
    "s": "c",
    "~": "g~",
    "u": "gu",
    "U": "gU",
}
_VISUAL_LINE_OPERATORS = {"X": "d", "D": "d", "Y": "y", "C": "c", "S": "c", "R": "c"}


def _search_in(command: Command) -> Search | None:
    if command.key not in SEARCHES:
        return None
    return Search(command.character, command.key.islower(), command.key in ("t", "T"))


class Editor:
    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
        self.registers = Registers()
        self.selection: Selection | None = None
        self.insertion: Insertion | None = None
        self.last_change: Change | None = None
        self._search: Search | None = None

    def run(self, command: Command) -> None:
        # Here and not in `_dispatch`, because a search replayed by `.` is not one for `;`.
        self._search = _search_in(command) or self._search
        self._dispatch(command)

    def _dispatch(self, command: Command) -> None:
        if command.operator:
            self._operate_over_motion(command)
        elif command.key in MOTIONS:
            reach = self._reach(command)
            self.buffer.move(reach.cursor, reach.column)
        elif command.key in ("v", "V"):
            self._switch_visual(linewise=command.key == "V")
        elif self.selection is not None:
            self._visual_command(command, self.selection)
        elif command.key == "u":
            self.buffer.undo(command.count)
        elif command.key == "ctrl+r":
            self.buffer.redo(command.count)
        elif command.key == ".":
            self._repeat(command)
        else:
            self._change_at_cursor(command)

    def _reach(self, command: Command) -> Reach:
        text, cursor = self.buffer.text, self.buffer.cursor
        if command.key in OBJECTS:
            around = command.key == "a"
            return text_object(
                text, cursor, self.selection, command.count, around, command.character
            )
        search = _search_in(command) or self._search
        anchor = self.selection.anchor if self.selection else None
        column = partial(self.buffer.aimed_column, anchor)
        visual = self.selection is not None
        move = Move(text, cursor, command.typed_count, column, command.operator, visual, search)
        return MOTIONS[command.key](move)

    def _change_at_cursor(self, command: Command) -> None:
        buffer, key = self.buffer, command.key
        if key in insertion.ENTRIES:
            self.insertion = insertion.enter(buffer, key, command.count)
        elif key in ("p", "P"):
            buffer.begin_step(buffer.cursor)
            if clip := self.registers.get(command.register):
                edits.put(buffer, clip, command.count, after=key == "p")
        elif key == "J":
            available = buffer.text.count("\n", buffer.cursor) + 1
            if available == 1 and command.count <= 2:
                return
            command = replace(command, typed_count=min(max(command.count, 2), available))
            edits.join(buffer, command.count)
        elif key == "r":
            if not edits.overwrite(buffer, command.count, command.character):
                return
        elif key != "~" or not edits.toggle_case(buffer, command.count):
            return
        self.last_change = Change(command, insertion=self.insertion)

    def _operate_over_motion(self, command: Command) -> None:
        if command.key not in MOTIONS and command.key not in OBJECTS:
            return
        buffer = self.buffer
        reach = self._reach(command)
        if reach.failed:
            buffer.move(reach.cursor, reach.column)
            return
        span = regions.moved_over(buffer.text, buffer.cursor, reach)
        if command.operator == "d":
            span = regions.widened_for_delete(buffer.text, span)
        self._operate(command, span)
        if command.operator != "y":
            self.last_change = Change(command, insertion=self.insertion)

    def _operate(self, command: Command, span: Span) -> None:
        buffer, operator = self.buffer, command.operator
        buffer.move(span.cursor)
        if operator == "y":
            self.registers.yanked(command.register, self._clip(span))
        elif operator in ("d", "c"):
            self._cut(command, span)
        elif operator in ("p", "P"):
            self._put_over(command, span)
        elif operator == "r":
            edits.fill(buffer, span, command.character)
        else:
            edits.change_case(buffer, span, operator)

    def _clip(self, span: Span) -> Clip:
        return Clip(self.buffer.text[span.start : span.end], span.linewise)

    def _cut(self, command: Command, span: Span) -> None:
        buffer = self.buffer
        changing = command.operator == "c"
        if changing:
            self.insertion = Insertion(buffer)
        if buffer.lineless and not changing:
            return
        if span.void or buffer.lineless:
            buffer.begin_step(span.start)
        elif changing or span.linewise or span.start < span.end:
            self.registers.deleted(command.register, self._clip(span), command.key in _JUMPS)
            if changing:
                edits.clear(buffer, span)
            else:
                edits.delete(buffer, span)

    def _put_over(self, command: Command, span: Span) -> None:
        clip = self.registers.get(command.register)
        register = BLACK_HOLE if command.operator == "P" else ""
        if clip is None:
            self._cut(Command("", operator="d", register=register), span)
            return
        if not span.void and not self.buffer.lineless:
            self.registers.deleted(register, self._clip(span))
        edits.put_over(self.buffer, span, clip, command.count)

    def _switch_visual(self, linewise: bool) -> None:
        if self.selection is None:
            self.buffer.column = self.buffer.aimed_column()
            self.selection = Selection(self.buffer.cursor, linewise)
        elif self.selection.linewise != linewise:
            self.selection = Selection(self.selection.anchor, linewise)
        else:
            self._leave_visual()

    def _leave_visual(self) -> None:
        self.selection = None
        self.buffer.column = None

    def _visual_command(self, command: Command, selection: Selection) -> None:
        buffer, key = self.buffer, command.key
        if key == "escape":
            self._leave_visual()
        elif key in ("o", "O"):
            self.selection = Selection(buffer.cursor, selection.linewise)
            buffer.move(selection.anchor)
        elif key in OBJECTS:
            self._select_object(self._reach(command), selection)
        elif key in _VISUAL_LINE_OPERATORS:
            command = replace(command, operator=_VISUAL_LINE_OPERATORS[key])
            self._operate_on_selection(command, Selection(selection.anchor, linewise=True))
        elif key in _VISUAL_OPERATORS and command.character != "\n":
            command = replace(command, operator=_VISUAL_OPERATORS[key])
            self._operate_on_selection(command, selection)

    def _select_object(self, reach: Reach, selection: Selection) -> None:
        buffer = self.buffer
        anchor = selection.anchor if reach.anchor is None else reach.anchor
        linewise = selection.linewise if reach.failed else reach.extent == "lines"
        self.selection = Selection(anchor, linewise)
        # Staying on a tab keeps the end of it that the cursor showed at.
        if reach.cursor != buffer.cursor or not buffer.text.startswith("\t", buffer.cursor):
            buffer.move(reach.cursor)

    def _operate_on_selection(self, command: Command, selection: Selection) -> None:
        shape = Shape.of(self.buffer, selection)
        span = regions.selected(self.buffer.text, selection, self.buffer.cursor)
        self._operate_on_shape(command, span, shape)

    def _operate_on_shape(self, command: Command, span: Span, shape: Shape) -> None:
        self.selection = None
        if command.operator == "J":
            self.buffer.move(span.cursor)
            if lines.end(self.buffer.text, span.start) < len(self.buffer.text):
                edits.join(self.buffer, max(shape.lines_below + 1, 2))
        else:
            self._operate(command, span)
        if command.operator in ("p", "P"):
            # Vim repeats only the first half of a put over a selection.
            register = BLACK_HOLE if command.operator == "P" else ""
            command = Command("d", operator="d", register=register)
        if command.operator != "y":
            self.last_change = Change(command, shape, self.insertion)

    def _repeat(self, typed: Command) -> None:
        change, buffer = self.last_change, self.buffer
        if change is None:
            return
        command = change.again(typed)
        if change.shape is None:
            self._dispatch(command)
        else:
            far_end = change.shape.far_end(buffer)
            if change.shape.linewise:
                span = regions.whole_lines(buffer.text, buffer.cursor, far_end)
            else:
                span = regions.selected(buffer.text, Selection(buffer.cursor), far_end)
            self._operate_on_shape(command, span, change.shape)
        if self.insertion is not None:
            for stroke in change.insertion.strokes if change.insertion else []:
                self.insertion.type(stroke)
            self.insertion.finish()
            self.insertion = None
