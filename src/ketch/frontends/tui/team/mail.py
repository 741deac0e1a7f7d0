"""What other agents put into a transcript: mail, and their warnings."""

from ketch.events import MailReceived
from ketch.frontends.tui.draw import blocks
from ketch.frontends.tui.draw.blocks import NO_GAP, Block, Line, Tone
from ketch.frontends.tui.items import Item
from ketch.frontends.tui.team.roster import Colours
from ketch.text import one_line

_TONES: dict[str, Tone] = {
    "failure": "error",
    "merge_problem": "warning",
    "idle_notification": "muted",
    "permission_request": "muted",
}


class Mail(Item):
    can_fold = True

    def __init__(self, letter: MailReceived, colours: Colours, follows_mail: bool) -> None:
        self._letter = letter
        self._colours = colours
        self._colour = colours.of(letter.sender)
        if follows_mail:
            self.opening = NO_GAP

    @property
    def text(self) -> str:
        return f"{self._letter.sender}: {self._letter.text}"

    def blocks(self) -> list[Block]:
        # A resumed transcript is there before the status that has the colours.
        if (colour := self._colours.of(self._letter.sender)) != self._colour:
            self._colour = colour
            self.changed()
        return super().blocks()

    def _build(self) -> list[Block]:
        letter = self._letter
        mark = "▾ " if self.is_expanded else "▸ "
        summary = one_line(letter.summary or letter.text, 300)
        tone = _TONES.get(letter.kind, "base")
        heading = Line(((mark, "muted"), (f"{letter.sender}  ", self._colour), (summary, tone)))
        if not self.is_expanded:
            return [heading]
        return [heading, *blocks.of_text(letter.text, lead="    ")]


class AgentWarning(Item):
    """Agents that start together meet the same trouble, which is said once."""

    def __init__(self, address: str, warning: str) -> None:
        self.warning = warning
        self._addresses = [address]

    def add(self, address: str) -> None:
        if address not in self._addresses:
            self._addresses.append(address)
            self.changed()

    def _build(self) -> list[Block]:
        return blocks.of_text(f"{', '.join(self._addresses)}: {self.warning}", "warning", "! ")
