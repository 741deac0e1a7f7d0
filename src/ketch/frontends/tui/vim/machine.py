"""Vim's modes over one text: keys go in, and the text, cursor and mode can be read back.

It follows Vim with `nocompatible`, `startofline`, `nojoinspaces`, `noautoindent` and
`backspace=indent,eol,start`. The bounds on counts and on undo are in `limits`.
"""

from typing import Literal

from ketch.frontends.tui.vim import edits, insertion, regions
from ketch.frontends.tui.vim.buffer import Buffer
from ketch.frontends.tui.vim.editor import Editor
from ketch.frontends.tui.vim.grammar import NAMED_KEYS, Command, Reader
from ketch.frontends.tui.vim.insertion import Erase, Insertion, Stroke
from ketch.frontends.tui.vim.regions import Selection
from ketch.frontends.tui.vim.registers import Clip
from ketch.frontends.tui.vim.repeat import Change

__all__ = ["Mode", "Vim"]

Mode = Literal["normal", "insert", "visual", "visual-line", "operator-pending"]

_STROKES: dict[str, Stroke] = {"enter": "\n", "backspace": Erase.BACKSPACE, "delete": Erase.DELETE}


class Vim:
    def __init__(self, text: str = "", cursor: int = 0, mode: Mode = "insert") -> None:
        """Nothing is pending at the start, so "operator-pending" starts in normal mode."""
        self._editor = Editor(Buffer(text, cursor))
        self._reader: Reader | None = None
        if mode == "insert":
            self._editor.run(Command("i"))
        elif mode in ("visual", "visual-line"):
            self._editor.selection = Selection(self.cursor, linewise=mode == "visual-line")
        self._settle()

    @property
    def text(self) -> str:
        return self._editor.buffer.text

    @text.setter
    def text(self, text: str) -> None:
        self.replace(text, self.cursor)

    @property
    def cursor(self) -> int:
        return self._editor.buffer.cursor

    @cursor.setter
    def cursor(self, cursor: int) -> None:
        if cursor != self.cursor:
            self._editor.buffer.move(cursor)
            self._interrupt()

    @property
    def mode(self) -> Mode:
        if self._editor.insertion is not None:
            return "insert"
        if self._editor.selection is not None:
            return "visual-line" if self._editor.selection.linewise else "visual"
        return "operator-pending" if self._reader and self._reader.operator else "normal"

    @property
    def selection(self) -> tuple[int, int] | None:
        """The start and exclusive end. Whole lines include their last line break."""
        if self._editor.selection is None:
            return None
        span = regions.selected(self.text, self._editor.selection, self.cursor)
        return span.start, min(span.end + 1, len(self.text)) if span.linewise else span.end

    @property
    def pending(self) -> str:
        """The keys of the unfinished command."""
        return self._reader.keys if self._reader else ""

    def register(self, name: str) -> str:
        """What a register holds. Whole lines end in a line break."""
        clip = self._editor.registers.get(name) or Clip("")
        return clip.text + "\n" if clip.linewise else clip.text

    def press(self, key: str) -> None:
        """Take one character or one of the `NAMED_KEYS`. Any other name is ignored."""
        if len(key) != 1 and key not in NAMED_KEYS:
            return
        if key == "\n":
            key = "enter"
        if self._editor.insertion is not None:
            self._press_inserting(key, self._editor.insertion)
        else:
            self._reader = self._reader or Reader(visual=self._editor.selection is not None)
            if command := self._reader.feed(key):
                self._reader = None
                self._editor.run(command)
        self._settle()

    def insert(self, text: str) -> None:
        """Paste as one undo step: at the cursor, or over the selection."""
        if not text:
            return
        editor, buffer = self._editor, self._editor.buffer
        buffer.close_step()
        if editor.insertion is not None:
            self._type(text, editor.insertion)
            buffer.close_step()
            return
        span = regions.Span(self.cursor, self.cursor, self.cursor)
        if editor.selection is not None:
            span = regions.selected(self.text, editor.selection, self.cursor)
        editor.selection = None
        edits.paste(buffer, span, text)
        self._interrupt()

    def replace(self, text: str, cursor: int) -> None:
        """Take over a change the host made, as one undo step."""
        if (text, cursor) == (self.text, self.cursor) and self.mode == "insert":
            return
        buffer = self._editor.buffer
        buffer.close_step()
        buffer.rewrite(text)
        buffer.move(cursor)
        self._editor.selection = None
        self._interrupt()

    def reset(self) -> None:
        """Start an empty prompt in insert mode. The registers stay; the undo history goes."""
        self._editor.buffer = Buffer()
        self._editor.selection = None
        self._editor.insertion = Insertion(self._editor.buffer)
        self._reader = None

    def _press_inserting(self, key: str, current: Insertion) -> None:
        if key == "escape":
            current.finish()
            self._editor.insertion = None
        elif len(key) == 1 or key in _STROKES:
            self._type(_STROKES.get(key, key), current)
        elif insertion.travel(self._editor.buffer, key):
            self._interrupt()

    def _type(self, stroke: Stroke, current: Insertion) -> None:
        last = self._editor.last_change
        current.type(stroke)
        if current.strokes and (last is None or last.insertion is not current):
            self._editor.last_change = Change(Command("i"), insertion=current)

    def _interrupt(self) -> None:
        """The cursor has jumped: what is typed next is a new command and a new undo step."""
        self._reader = None
        self._editor.buffer.close_step()
        if self._editor.insertion is not None:
            self._editor.insertion = Insertion(self._editor.buffer)
        self._settle()

    def _settle(self) -> None:
        if self._editor.insertion is None:
            self._editor.buffer.close_step()
            if self._editor.selection is None:
                self._editor.buffer.rest_on_character()
