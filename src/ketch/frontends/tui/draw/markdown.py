"""Markdown as rows."""

from collections.abc import Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.segment import Segment
from rich.style import Style

from ketch.frontends.tui.draw import code, rows, tables
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import BLANK, Row

_MAX_NESTING = 40
_MAX_TABLE_CELLS = 4000
# With less room than this left, nesting indents no further.
_NARROWEST = 6
_EMPHASIS = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True)}


@cache
def _parser() -> MarkdownIt:
    options = {"html": False, "maxNesting": _MAX_NESTING}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    # A link's definition may be in another chunk than the link, so both show as written.
    return parser.disable("reference")


def draw(text: str, width: int, palette: Palette) -> list[Row]:
    """What is too deep or too large to be laid out is shown as it was written."""
    text = rows.clean(text)
    nodes = _parsed(text)
    if nodes is None:
        return rows.paragraph(text.rstrip("\n"), width)
    return _Drawer(palette).blocks(nodes, width)


def _parsed(text: str) -> Sequence[Node] | None:
    lines = text.split("\n")
    # The parser fills short rows up, so a wide heading makes every row wide.
    if len(lines) * max(line.count("|") for line in lines) > _MAX_TABLE_CELLS:
        return None
    tokens = _parser().parse(text)
    # The parser drops blocks that lie deeper than its limit, and has none for emphasis.
    levels = (each.level for token in tokens for each in (token, *(token.children or ())))
    if any(level >= _MAX_NESTING - 2 for level in levels):
        return None
    return Node(tokens).children


class _Drawer:
    def __init__(self, palette: Palette) -> None:
        self._palette = palette

    def blocks(self, nodes: Sequence[Node], width: int, is_tight: bool = False) -> list[Row]:
        drawn: list[Row] = []
        for node in nodes:
            own = self._block(node, width)
            drawn += [BLANK, *own] if drawn and own and not is_tight else own
        return drawn

    def _block(self, node: Node, width: int) -> list[Row]:
        palette = self._palette
        match node.type:
            case "heading":
                style = palette.bold + (palette.primary if node.tag in ("h1", "h2") else None)
                return rows.wrap(list(self._inline(node, style)), width)
            case "fence" | "code_block":
                language = "".join(node.info.split()[:1])
                return code.draw(node.content, language, width, palette)
            case "blockquote" if width - 2 < _NARROWEST:
                return self.blocks(node.children, width)
            case "blockquote":
                bar = Segment("│ ", palette.faint)
                return rows.indented(self.blocks(node.children, width - 2) or [BLANK], bar, bar)
            case "bullet_list" | "ordered_list":
                return self._list(node, width)
            case "table":
                return self._table(node, width)
            case "hr":
                return [Row([Segment("─" * width, palette.faint)])]
        return rows.wrap(list(self._inline(node, Style())), width)

    def _list(self, node: Node, width: int) -> list[Row]:
        paragraphs = [each for item in node.children for each in item.children]
        is_tight = all(each.hidden for each in paragraphs if each.type == "paragraph")
        drawn: list[Row] = []
        for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
            marker = f"{number}. " if node.type == "ordered_list" else "- "
            if drawn and not is_tight:
                drawn.append(BLANK)
            drawn += self._item(item, Segment(marker, self._palette.primary), width, is_tight)
        return drawn

    def _item(self, item: Node, marker: Segment, width: int, is_tight: bool) -> list[Row]:
        room = width - len(marker.text)
        if room < _NARROWEST:
            return [*rows.wrap([marker], width), *self.blocks(item.children, width, is_tight)]
        own = self.blocks(item.children, room, is_tight) or [BLANK]
        return rows.indented(own, marker, is_copied=True)

    def _table(self, node: Node, width: int) -> list[Row]:
        lines = [line.children for section in node.children for line in section.children]
        table = [
            [list(self._inline(cell, Style(bold=cell.type == "th"))) for cell in line]
            for line in lines
        ]
        to_right = [cell.attrs.get("style") == "text-align:right" for cell in lines[0]]
        return tables.draw(table, to_right, width, self._palette)

    def _inline(self, node: Node, style: Style) -> Iterator[Segment]:
        palette = self._palette
        for child in node.children:
            match child.type:
                case "text":
                    yield rows.span(child.content, style)  # an entity may be a control character
                case "code_inline":
                    yield rows.span(child.content, style + palette.accent)
                case "softbreak" | "hardbreak":
                    yield Segment("\n")
                case "link" | "image":
                    yield from self._link(child, style)
                case _:
                    yield from self._inline(child, style + _EMPHASIS.get(child.type))

    def _link(self, node: Node, style: Style) -> Iterator[Segment]:
        """The address is always shown, so that a label cannot pass for another."""
        label = list(self._inline(node, style + Style(underline=True)))
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        yield from label
        if address and address != "".join(each.text for each in label):
            yield rows.span(f" ({address})", style + self._palette.muted)
