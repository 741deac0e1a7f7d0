"""Highlighted code."""

from functools import lru_cache
from typing import Any

from rich.segment import Segment
from rich.style import Style

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row

# Some lexers take quadratic time on minified code.
_LONGEST_HIGHLIGHTED_LINE = 500
_ROLES = {
    "Comment": "muted",
    "Keyword": "accent",
    "Operator.Word": "accent",
    "Literal.String": "success",
    "Literal.Number": "warning",
    "Name.Function": "primary",
    "Name.Class": "primary",
    "Name.Builtin": "primary",
    "Name.Tag": "primary",
    "Name.Decorator": "warning",
    "Name.Attribute": "warning",
    "Generic.Inserted": "success",
    "Generic.Deleted": "error",
    "Generic.Subheading": "muted",
}


def draw(code: str, language: str, width: int, palette: Palette) -> list[Row]:
    code = rows.clean(code).removesuffix("\n")
    lexer = _lexer(language[:30].lower()) if language else None
    if lexer is None or max(map(len, code.split("\n"))) > _LONGEST_HIGHLIGHTED_LINE:
        spans = [Segment(code, palette.surface)]
    else:
        spans = [Segment(text, _style(kind, palette)) for kind, text in lexer.get_tokens(code)]
    return rows.indented(
        rows.wrap(spans, width - 1, palette.surface), Segment(" ", palette.surface)
    )


@lru_cache(maxsize=64)
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


@lru_cache(maxsize=1024)
def _style(kind: tuple[str, ...], palette: Palette) -> Style:
    role = _ROLES.get(".".join(kind[:2])) or _ROLES.get(".".join(kind[:1]))
    own: Style | None = getattr(palette, role) if role else None
    return palette.surface + own
