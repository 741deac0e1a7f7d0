"""Text from the terminal, as Textual's events. How it was split into reads makes no difference."""

import logging
import re
from collections.abc import Iterator

from textual import constants, events
from textual._xterm_parser import XTermParser
from textual.message import Message

log = logging.getLogger(__name__)
_ESCAPE = "\x1b"
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_ESCAPE_SECONDS = 0.025
# A paste whose end was lost must not swallow the keyboard.
_PASTE_SECONDS = 5
_SEQUENCE = re.compile(r"\x1b(?:\[\[[A-E]|\[[0-?]{0,2000}[ -/]?[@-Z\\-~]|O[A-FHMP-S])")
_UNFINISHED = re.compile(r"\x1b(?:\[\[|\[[0-?]{0,2000}[ -/]?|O)?\Z")
# In kitty's protocol: several characters at once from an input method, and Shift or the like alone.
_COMPOSED = re.compile(r"\x1b\[\d*;[\d:]*;(\d{1,6}(?::\d{1,6})+)u")
_MODIFIER = re.compile(r"\x1b\[(?:573(?:58|59|60)|5744[1-9]|5745[0-4])(?:;[\d:;]*)?u")


class Decoder:
    """Textual's parser gets one whole sequence at a time. Alone, it types out what it does not
    know, and is slow with a large paste."""

    def __init__(self) -> None:
        constants.ESCAPE_DELAY = 0  # type: ignore[misc]  # the waiting is done here
        self._parser = XTermParser()
        self._held = ""
        self._paste: list[str] | None = None
        # With vim's keys, Esc and a quick letter are two keys and not an Alt chord.
        self.splits_escapes = False

    @property
    def patience(self) -> float | None:
        """How long to wait for more before `flush`."""
        if self._paste is not None:
            return _PASTE_SECONDS
        return _ESCAPE_SECONDS if self._held else None

    def feed(self, text: str) -> Iterator[Message]:
        text, self._held = self._held + text, ""
        if unfinished := _UNFINISHED.match(text, max(0, text.rfind(_ESCAPE))):
            text, self._held = text[: unfinished.start()], unfinished[0]
        while text:
            if self._paste is None:
                typed, found, text = text.partition(_PASTE_START)
                yield from self._keys(typed)
                self._paste = [] if found else None
            else:
                pasted, found, text = text.partition(_PASTE_END)
                self._paste.append(pasted)
                if found:
                    yield self._end_paste()

    def flush(self) -> Iterator[Message]:
        held, self._held = self._held, ""
        if self._paste is not None:
            yield self._end_paste()
        else:
            yield from self._keys(held)

    def _end_paste(self) -> events.Paste:
        pieces, self._paste = self._paste or [], None
        return events.Paste("".join(pieces))

    def _keys(self, text: str) -> Iterator[Message]:
        at = 0
        while at < len(text):
            following = text[at + 1 : at + 2]
            if text[at] != _ESCAPE:
                yield from self._parser.feed(text[at])
            elif sequence := _SEQUENCE.match(text, at):
                yield from self._sequence(sequence[0])
                at = sequence.end() - 1
            elif following in ("", _ESCAPE) or (self.splits_escapes and following != "\r"):
                yield events.Key("escape", _ESCAPE)
            else:
                yield from self._with_alt(following)
                at += 1
            at += 1

    def _sequence(self, sequence: str) -> list[Message]:
        if sequence == _PASTE_END or _MODIFIER.fullmatch(sequence):
            return []
        if composed := _COMPOSED.fullmatch(sequence):
            text = "".join(chr(int(code)) for code in composed[1].split(":"))
            return [events.Key(character, character) for character in text]
        try:
            messages = [*self._parser.feed(sequence), *self._parser.tick()]
        except ValueError:  # a number that is no character; the parser does not outlive it
            log.debug("Dropped the sequence %r", sequence)
            self._parser = XTermParser()
            return []
        is_typed_out = len(messages) > 1
        return [] if is_typed_out else messages

    def _with_alt(self, character: str) -> Iterator[Message]:
        for event in self._parser.feed(character):
            if isinstance(event, events.Key):
                name = f"shift+{event.key.lower()}" if event.key.isupper() else event.key
                yield events.Key(f"alt+{name}", None)


def name_of(event: events.Key) -> str:
    """As keybindings.json spells it."""
    is_chord = event.key.startswith(("ctrl+", "alt+", "super+", "meta+"))
    if event.character and event.character.isprintable() and not is_chord:
        return "space" if event.character == " " else event.character
    return "ctrl+space" if event.key == "ctrl+@" else event.key
