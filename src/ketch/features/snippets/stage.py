"""The stage that rewrites a Write or an Edit, before hooks and permissions see it."""

import asyncio
import logging
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import msgspec

from ketch.config.encoding import detect
from ketch.config.settings import Snippet
from ketch.engine import lines, syntax
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Invocation
from ketch.errors import ToolError
from ketch.features.snippets import calls, library
from ketch.features.snippets.expansion import Expansion, Site, expand

log = logging.getLogger(__name__)
MAX_PLACES = 20
_NOT_EXACT = "old_string is not in the file exactly as given"


async def expand_call(runtime: Runtime, call: Invocation, argument: str) -> tuple[str, ...]:
    """Returns what was expanded."""
    try:
        expansion = await asyncio.to_thread(_expansion, runtime, call, argument)
    except ToolError as error:
        raise ToolError(f"{error} Nothing was written. Fix that, or write the code out.") from error
    if expansion.used:
        runtime.tools.rewrite(call, call.input | {argument: expansion.text})
    return expansion.used


def _expansion(runtime: Runtime, call: Invocation, argument: str) -> Expansion:
    path, text = call.access.writes[0], getattr(call.arguments, argument)
    snippets = library.for_file(runtime.settings.snippets.snippets, path)
    grammar = syntax.grammar_of(path)
    if not calls.find(text, snippets, grammar.family if grammar else None):
        return Expansion(text)
    # Nothing has permitted the call yet, so even a failure must tell nothing of a hidden file.
    current = "" if runtime.workspace.hidden_by(path) else _current_text(path)
    site = Site(grammar, old_lines=frozenset(line.strip() for line in lines.split(current)))
    if call.tool.name == "Write" or not call.arguments.old_string:
        return expand(text, site, snippets)
    old = runtime.secrets.restore(call.arguments.old_string, current)
    pattern = lines.NEWLINE.join(map(re.escape, re.split(r"\r?\n", old)))
    most = MAX_PLACES + 1 if call.arguments.replace_all else 1
    return _in_places(text, site, list(islice(re.finditer(pattern, current), most)), snippets)


def _in_places(
    text: str, site: Site, places: list[re.Match[str]], snippets: Mapping[str, Snippet]
) -> Expansion:
    if not places:
        # Edit may yet match it loosely, and then indents the new text itself.
        return expand(text, msgspec.structs.replace(site, doubt=_NOT_EXACT), snippets)
    if len(places) > MAX_PLACES:
        raise ToolError(f"With a snippet, replace_all changes at most {MAX_PLACES} places.")
    expansions = set()
    for place in places:
        before, after = place.string[: place.start()], place.string[place.end() :]
        here = msgspec.structs.replace(site, before=before, after=after)
        expansions.add(expand(text, here, snippets))
    if len(expansions) > 1:
        raise ToolError("The snippet differs from place to place, so each needs its own Edit.")
    return expansions.pop()


def _current_text(path: Path) -> str:
    """Empty if there is none to be had. If that matters, the tool itself will say why."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            data = file.read(syntax.MAX_SOURCE_BYTES + 1)
    except OSError as error:
        log.info("Snippets are expanded without the file's text: %s", error)
        return ""
    if len(data) > syntax.MAX_SOURCE_BYTES:
        raise ToolError("Snippets cannot be used in this file: it is over 2 MB.")
    encoding = detect(data)
    return encoding.decode_for_reading(data) if encoding else ""
