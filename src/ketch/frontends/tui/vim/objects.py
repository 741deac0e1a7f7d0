"""Text objects by name: `i` or `a`, then a character."""

from ketch.frontends.tui.vim.brackets import OBJECT_PAIRS, bracket_object
from ketch.frontends.tui.vim.paragraphs import paragraph_object
from ketch.frontends.tui.vim.quotes import QUOTES, quote_object
from ketch.frontends.tui.vim.regions import Reach, Selection
from ketch.frontends.tui.vim.words import word_object, words_of


def text_object(
    text: str, cursor: int, selection: Selection | None, count: int, around: bool, name: str
) -> Reach:
    if name in ("w", "W"):
        return word_object(words_of(text, name == "W"), cursor, selection, count, around)
    if name == "p":
        return paragraph_object(text, cursor, selection, count, around)
    if name in QUOTES:
        return quote_object(text, cursor, selection, count, around, name)
    if name in OBJECT_PAIRS:
        return bracket_object(text, cursor, selection, count, around, OBJECT_PAIRS[name])
    return Reach(cursor, failed=True)
