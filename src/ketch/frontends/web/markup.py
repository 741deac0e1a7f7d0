"""Markdown, code and diffs as HTML, in which the text that went in is only ever text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from ketch.frontends import diffs

MAX_HIGHLIGHTED = 50_000
MAX_FORMATTED = 500_000
MAX_DIFF_LINES = 2000
_LINKABLE = re.compile(r"(?i)https?://|mailto:")
_DIFF_KINDS = {"+": "add", "-": "remove", " ": "same"}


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
    shown = text.rstrip("\n").split("\n")
    rows = list(_diff_rows(diffs.parse("\n".join(shown[:MAX_DIFF_LINES])), names_files))
    if len(shown) > MAX_DIFF_LINES:
        rows.append(_row("note", "", f"{len(shown) - MAX_DIFF_LINES:,} more lines"))
    return Markup('<div class="diff" tabindex="0">%s</div>') % Markup("").join(rows)


def _diff_rows(parts: list[diffs.Part], names_files: bool) -> Iterator[Markup]:
    for before, part in pairwise([None, *parts]):
        match part:
            case diffs.File() if names_files:
                yield _row("file", "", part.name)
            case diffs.Remark():
                yield _row("note", "", part.text)
            case diffs.Hunk():
                if isinstance(before, diffs.Hunk):
                    yield _row("gap", "", "")
                for line in part.lines:
                    yield _row(_DIFF_KINDS[line.sign], str(line.number), line.sign + line.text)
                    if not line.has_newline:
                        yield _row("note", "", "No newline at the end")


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
