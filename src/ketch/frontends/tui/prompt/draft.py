"""The text in the prompt. A folded paste or an image is one character in it."""

import re

import msgspec

from ketch.frontends.tui.vim.machine import Vim
from ketch.text import counted, human_size, printable

FOLDED_FROM_LINES = 8
FOLDED_FROM_CHARACTERS = 1000
_FIRST_TOKEN = 0x100000  # a plane for private use
_MAX_UNDO_STEPS = 100


class Image(msgspec.Struct, frozen=True):
    data: bytes
    name: str


class Message(msgspec.Struct, frozen=True):
    # As it stood in the prompt, and with its pastes unfolded.
    typed: str
    text: str
    images: list[bytes]


class Draft:
    def __init__(self) -> None:
        # It holds the text with vim's keys off too, and then stays in insert mode.
        self.vim = Vim()
        self._folded: dict[str, str | Image] = {}
        self._undo: list[tuple[str, int]] = []
        # In cells, as it was last drawn.
        self.width = 80

    @property
    def text(self) -> str:
        return self.vim.text

    @property
    def cursor(self) -> int:
        return self.vim.cursor

    @property
    def is_at_end(self) -> bool:
        # In normal mode the cursor rests on the last character.
        return self.cursor >= len(self.text) - (self.vim.mode != "insert")

    def move(self, cursor: int) -> None:
        self.vim.cursor = max(0, min(cursor, len(self.text)))

    def splice(self, start: int, end: int, new: str = "") -> None:
        self._remember()
        self.vim.replace(self.text[:start] + new + self.text[end:], start + len(new))

    def set(self, text: str) -> None:
        self.splice(0, len(self.text), text)

    def undo(self) -> None:
        if self._undo:
            self.vim.replace(*self._undo.pop())

    def paste(self, text: str) -> None:
        text = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
        is_large = len(text) > FOLDED_FROM_CHARACTERS or text.count("\n") >= FOLDED_FROM_LINES
        self._remember()
        self.vim.insert(self._token_for(text) if is_large else text)

    def attach(self, image: Image) -> None:
        self._remember()
        self.vim.insert(self._token_for(image))

    def unfold(self) -> bool:
        """Open the folded paste that is nearest to the cursor, if there is one."""
        tokens = [token for token, value in self._folded.items() if isinstance(value, str)]
        places = [self.text.find(token) for token in tokens if token in self.text]
        if places:
            at = min(places, key=lambda place: abs(place - self.cursor))
            self.splice(at, at + 1, str(self._folded[self.text[at]]))
        return bool(places)

    def is_folded(self, offset: int) -> bool:
        return self.text[offset : offset + 1] in self._folded

    def shown(self, character: str) -> str:
        if character.isprintable() or character == "\n":
            return character
        value = self._folded.get(character)
        if isinstance(value, Image):
            return f"[Image: {printable(value.name)}]"
        if value is not None:
            lines = counted(value.rstrip("\n").count("\n") + 1, "line")
            return f"[Pasted {lines}, {human_size(len(value))}]"
        return "    " if character == "\t" else printable(character) or "?"

    def unfolded(self) -> str:
        def content(token: re.Match[str]) -> str:
            value = self._folded.get(token[0], token[0])
            return self.shown(token[0]) if isinstance(value, Image) else value

        return re.sub("[\U00100000-\U0010fffd]", content, self.text)

    def set_edited(self, text: str) -> None:
        """Take back what `unfolded` gave. An image stays attached if its label is still there."""
        for token in self._images():
            text = text.replace(self.shown(token), token, 1)
        self.set(text)

    def take(self) -> Message:
        """Empty the prompt. `set` with the message's `typed` brings all of it back."""
        images = [image.data for image in self._images().values()]
        message = Message(self.text, self.unfolded(), images)
        self._remember()
        self.vim.reset()
        return message

    def _images(self) -> dict[str, Image]:
        """By their tokens, in the order of the text."""
        present = sorted(
            (token for token in self._folded if token in self.text), key=self.text.find
        )
        values = {token: self._folded[token] for token in present}
        return {token: value for token, value in values.items() if isinstance(value, Image)}

    def _token_for(self, value: str | Image) -> str:
        token = chr(_FIRST_TOKEN + len(self._folded))
        self._folded[token] = value
        return token

    def _remember(self) -> None:
        self._undo = [*self._undo[-_MAX_UNDO_STEPS:], (self.text, self.cursor)]
