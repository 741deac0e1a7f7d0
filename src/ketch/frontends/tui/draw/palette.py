"""Themes. Beside ketch's own, the colours are those that come with Textual."""

from functools import cache

from rich.style import Style
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

DEFAULT_THEME = "dark"
TERMINAL_THEME = "terminal"
# What WCAG asks of text.
LEAST_CONTRAST = 4.5
# An agent's colour, on a dark and on a light background. A theme has too few that differ.
_AGENT_COLOURS = {
    "red": ("#f0957f", "#b8482a"),
    "green": ("#8fc98a", "#2a7a39"),
    "yellow": ("#dcc872", "#826a00"),
    "blue": ("#8aa9f5", "#3559c7"),
    "magenta": ("#dd9fdf", "#9c3d9f"),
    "cyan": ("#62ccc4", "#0a7775"),
}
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
        foreground = self._text_colour("foreground")
        self.base = Style(color=foreground, bgcolor=theme.background) if theme else Style()
        self.primary = Style(color=self._text_colour("primary") or "cyan")
        self.accent = Style(color=self._text_colour("accent") or "magenta")
        self.success = Style(color=self._text_colour("success") or "green")
        self.warning = Style(color=self._text_colour("warning") or "yellow")
        self.error = Style(color=self._text_colour("error") or "red")
        self.muted = Style(color=self._text_colour("foreground", 0.62), dim=None if theme else True)
        self.faint = Style(color=self._mix("foreground", 0.28)) if theme else Style(dim=True)
        self.surface = Style(bgcolor=self._mix("foreground", 0.06))
        self.chosen = Style(bgcolor=self._mix("primary", 0.2), bold=True)
        self.added = Style(bgcolor=self._mix("success", 0.16)) if theme else self.success
        self.removed = Style(bgcolor=self._mix("error", 0.16)) if theme else self.error
        self.bold = Style(bold=True)
        # Reversed and not coloured, so that they show under NO_COLOR too.
        self.cursor = Style(reverse=True)
        self.match = self.warning + Style(reverse=True)
        self.of_agents = {name: Style(color=self._agent_colour(name)) for name in _AGENT_COLOURS}

    def _agent_colour(self, name: str) -> str:
        on_dark, on_light = _AGENT_COLOURS[name]
        return self._readable(on_dark if self._theme and self._theme.dark else on_light) or name

    def _text_colour(self, role: str, share: float = 1) -> str | None:
        return self._readable(self._mix(role, share))

    def _readable(self, mixed: str | None) -> str | None:
        """Some themes' colours were made for buttons, and are too dim for text as they are."""
        if self._theme is None or mixed is None:
            return None
        colour, background = Color.parse(mixed), Color.parse(self._theme.background or "")
        extreme = Color.parse("white" if self._theme.dark else "black")
        steps = (colour.blend(extreme, step / 20) for step in range(20))
        readable = (each for each in steps if contrast(each, background) >= LEAST_CONTRAST)
        return next(readable, extreme).hex6

    def _mix(self, role: str, share: float) -> str | None:
        if self._theme is None:
            return None
        background = Color.parse(self._theme.background or "")
        return background.blend(Color.parse(getattr(self._theme, role)), share).hex6


def contrast(one: Color, other: Color) -> float:
    darker, lighter = sorted((_luminance(one), _luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(colour: Color) -> float:
    red, green, blue = (
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4
        for part in colour.normalized
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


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
