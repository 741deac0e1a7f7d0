"""Markdown, code and diffs as HTML, in which the text that went in is only ever text."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

MAX_HIGHLIGHTED = 50_000
MAX_FORMATTED = 500_000
MAX_DIFF_LINES = 2000
_LINKABLE = re.compile(r"(?i)https?://|mailto:")
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")


def markdown(text: str) -> Markup:
    if len(text) > MAX_FORMATTED:
        return Markup("<pre>%s</pre>") % text
    return Markup(_parser().render(text))


@lru_cache(maxsize=256)  # a reply that streams is rendered again and again
def highlighted(code: str, language: str) -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    if not language or len(code) > MAX_HIGHLIGHTED:
        return str(escape(code))
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return str(escape(code))
    return highlight(code, lexer, HtmlFormatter(nowrap=True))


def diff(text: str, names_files: bool = True) -> Markup:
    rows: list[Markup] = []
    lines = text.rstrip("\n").split("\n")
    old = new = old_left = new_left = 0
    for line in lines[:MAX_DIFF_LINES]:
        if hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(each or 1) for each in hunk.groups())
            rows += [_row("gap", "", "")] if rows and "diff-file" not in rows[-1] else []
        elif old_left > 0 or new_left > 0:
            kind = {"+": "add", "-": "remove", "\\": "note"}.get(line[:1], "same")
            number = {"remove": str(old), "note": ""}.get(kind, str(new))
            rows.append(_row(kind, number, line))
            in_old, in_new = kind in ("remove", "same"), kind in ("add", "same")
            old, old_left = old + in_old, old_left - in_old
            new, new_left = new + in_new, new_left - in_new
        elif line.startswith(("--- ", "+++ ")):
            is_name = names_files and line[4:] != "/dev/null"
            row = _row("file", "", re.sub(r"^[ab]/", "", line[4:]))
            rows += [row] if is_name and rows[-1:] != [row] else []
        elif not line.startswith(("diff --git", "index ")):
            rows.append(_row("note", "", line))
    if len(lines) > MAX_DIFF_LINES:
        rows.append(_row("note", "", f"{len(lines) - MAX_DIFF_LINES:,} more lines"))
    return Markup('<div class="diff" tabindex="0">%s</div>') % Markup("").join(rows)


def diff_counts(text: str) -> tuple[int, int]:
    """Lines added, and lines removed."""
    signs = [line[:1] for line in text.split("\n") if not line.startswith(("+++ ", "--- "))]
    return signs.count("+"), signs.count("-")


def _row(kind: str, number: str, text: str) -> Markup:
    return Markup('<div class="diff-%s"><i>%s</i><span>%s</span></div>') % (kind, number, text)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802 - the library's name
        """Any other stays as it was written."""
        return _LINKABLE.match(url) is not None


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
    rules = {"fence": _code, "code_block": _code, "image": _image, "link_open": _link}
    for name, rule in (rules | {"th_open": _cell, "td_open": _cell}).items():
        parser.add_render_rule(name, rule)
    return parser


def _code(_renderer: Any, tokens: Sequence[Token], at: int, *_more: Any) -> str:
    language = (tokens[at].info.split() or [""])[0][:30]
    code = Markup(highlighted(tokens[at].content, language))
    bar = '<span>%s</span><button type="button" data-copy>Copy</button>'
    frame = f'<div class="code"><div class="code-bar">{bar}</div><pre tabindex="0">%s</pre></div>'
    return str(Markup(frame) % (language, code))


def _image(_renderer: Any, tokens: Sequence[Token], at: int, *_more: Any) -> str:
    """Loading one would tell its host what the model has put in the address."""
    return str(escape(f"[image: {tokens[at].content} {tokens[at].attrs['src']}]"))


def _link(_renderer: Any, tokens: Sequence[Token], at: int, *_more: Any) -> str:
    address = tokens[at].attrs["href"]
    opening = '<a href="%s" title="%s" target="_blank" rel="noopener noreferrer nofollow">'
    return str(Markup(opening) % (address, address))


def _cell(_renderer: Any, tokens: Sequence[Token], at: int, *_more: Any) -> str:
    """With a class, as the page allows no inline style."""
    side = str(tokens[at].attrs.get("style", "")).removeprefix("text-align:")
    return str(Markup('<%s class="%s">') % (tokens[at].tag, side))
