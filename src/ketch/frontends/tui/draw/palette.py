"""Themes. Beside ketch's own, the colours are those that come with Textual."""

from functools import cache

from rich.style import Style
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

DEFAULT_THEME = "dark"
TERMINAL_THEME = "terminal"
_OWN = (
    Theme(
        "dark",
        primary="#6cb6d9",
        accent="#d3a5e8",
        warning="#e3b869",
        error="#ee7d7d",
        success="#8fc98a",
        foreground="#d8dce3",
        background="#16191f",
    ),
    Theme(
        "light",
        primary="#17669b",
        accent="#8346ab",
        warning="#96600a",
        error="#bf3535",
        success="#2a7a39",
        foreground="#262a31",
        background="#fbfaf7",
        dark=False,
    ),
)


class Palette:
    """The styles of one theme, by what they are for. With no theme, the terminal's own colours."""

    def __init__(self, name: str, theme: Theme | None) -> None:
        self.name = name
        self._theme = theme
        self.base = Style(color=theme.foreground, bgcolor=theme.background) if theme else Style()
        self.primary = Style(color=theme.primary if theme else "cyan")
        self.accent = Style(color=theme.accent if theme else "magenta")
        self.success = Style(color=theme.success if theme else "green")
        self.warning = Style(color=theme.warning if theme else "yellow")
        self.error = Style(color=theme.error if theme else "red")
        self.muted = Style(color=self._mix("foreground", 0.62)) if theme else Style(dim=True)
        self.faint = Style(color=self._mix("foreground", 0.28)) if theme else Style(dim=True)
        self.surface = Style(bgcolor=self._mix("foreground", 0.06))
        self.chosen = Style(bgcolor=self._mix("primary", 0.2), bold=True)
        self.added = Style(bgcolor=self._mix("success", 0.16)) if theme else self.success
        self.removed = Style(bgcolor=self._mix("error", 0.16)) if theme else self.error
        self.bold = Style(bold=True)
        # Reversed and not coloured, so that they show under NO_COLOR too.
        self.cursor = Style(reverse=True)
        self.match = self.warning + Style(reverse=True)

    def _mix(self, role: str, share: float) -> str | None:
        if self._theme is None:
            return None
        background = Color.parse(self._theme.background or "")
        return background.blend(Color.parse(getattr(self._theme, role)), share).hex6


def names() -> list[str]:
    return [*(theme.name for theme in _OWN), TERMINAL_THEME, *sorted(_borrowed())]


def is_light(name: str) -> bool:
    theme = _theme(name)
    return theme is not None and not theme.dark


@cache
def named(name: str) -> Palette:
    return Palette(name, _theme(name))


def _theme(name: str) -> Theme | None:
    return ({theme.name: theme for theme in _OWN} | _borrowed()).get(name)


def _borrowed() -> dict[str, Theme]:
    return {
        name: theme
        for name, theme in BUILTIN_THEMES.items()
        if theme.background and theme.foreground and not name.startswith(("ansi", "textual"))
    }
