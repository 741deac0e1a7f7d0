"""Which snippets apply to a file, and how the model is told of them."""

from collections.abc import Iterable
from pathlib import PurePath

from ketch.config.settings import Snippet
from ketch.engine.tools import prose

_MAX_TOLD_TEMPLATE_CHARACTERS = 8000
_ALIASES = {"golang": "go", "python": "py", "rust": "rs", "typescript": "ts", "javascript": "js"}
_RELATIVES = {
    **dict.fromkeys(("pyi", "pyw"), "py"),
    **dict.fromkeys(("tsx", "mts", "cts"), "ts"),
    **dict.fromkeys(("jsx", "mjs", "cjs"), "js"),
}


def language(snippet: Snippet) -> str:
    written = snippet.lang.strip().lower().removeprefix(".")
    return _ALIASES.get(written, written)


def languages_of(path: PurePath) -> list[str]:
    """Each `lang` that covers a file, from the widest to the narrowest."""
    extension = path.suffix.lower().removeprefix(".")
    return list(dict.fromkeys(["", _RELATIVES.get(extension, extension), extension]))


def for_file(snippets: list[Snippet], path: PurePath) -> dict[str, Snippet]:
    """By name. The narrower language wins, and then the later settings layer."""
    return {
        snippet.name: snippet
        for lang in languages_of(path)
        for snippet in snippets
        if language(snippet) == lang
    }


def signature(snippet: Snippet) -> str:
    return f"~{snippet.name}({', '.join(snippet.params)})"


def in_words(snippets: Iterable[Snippet]) -> str:
    latest = {(snippet.name, language(snippet)): snippet for snippet in snippets}
    parts = [prose(__file__, "usage.md")]
    room = _MAX_TOLD_TEMPLATE_CHARACTERS
    for (_name, lang), snippet in latest.items():
        heading = f"{signature(snippet)} in {f'.{lang} files' if lang else 'any file'}"
        if len(snippet.template) <= room:
            room -= len(snippet.template)
            heading += f":\n{snippet.template.rstrip()}"
        parts.append(heading)
    return "\n\n".join(parts)
