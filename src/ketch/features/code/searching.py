"""Find definitions by name."""

import re

from ketch.errors import ToolError
from ketch.features.code import database
from ketch.features.code.index import Index, Symbol
from ketch.features.code.languages import BY_SUFFIX, key_of, suffix_of
from ketch.text import did_you_mean

# The definitions of more names than this are not worth ranking.
MAX_NAMES = 500


def split_name(written: str) -> tuple[list[str], str]:
    """`Cart::total()` as its qualifiers and its name."""
    text = written.strip().strip("`")
    text = text if text.endswith("operator()") else text.removesuffix("()")
    if found := re.fullmatch(r"(\S+\.\w+):{1,2}(\w.*)", text):  # as in cart.py:total
        is_file = suffix_of(found[1]) in BY_SUFFIX
        text = f"{found[1].rpartition('.')[0]}.{found[2]}" if is_file else text
    *qualifiers, name = re.split(
        r"(?<=[\w)>])(?:\.|::|#|->|%|/(?=\w))(?=.)", text.removeprefix("./")
    )
    return [qualifier.strip("(*)") for qualifier in qualifiers], name


def definitions_of(index: Index, written: str, scope: bytes) -> list[Symbol]:
    """Best first. Another letter case counts only if the one that was written is not defined."""
    qualifiers, name = split_name(written)
    found = [s for s in index.named(name) if s.file.lies_in(scope) and _fits(s, qualifiers)]
    exact = [s for s in found if s.key == key_of(name, s.file.family)]
    return sorted(exact or found, key=Symbol.rank)


def required_definitions(index: Index, written: str, scope: bytes) -> list[Symbol]:
    if found := definitions_of(index, written, scope):
        return found
    name = split_name(written)[1]
    if elsewhere := index.named(name):
        names = ", ".join(sorted({each.full_name for each in elsewhere})[:5])
        raise ToolError(f"{written} is not defined there. Elsewhere: {names}. Try search.")
    raise ToolError(f"No definition of {written} is indexed.{suggestion(index, name)}")


def suggestion(index: Index, name: str) -> str:
    import difflib

    near = [each for each in _all_names(index).split("\n") if abs(len(each) - len(name)) <= 2]
    # Comparing is slow, and a slip seldom changes both ends.
    near = [each for each in near if each[:1] == name[:1].lower() or each[-2:] == name[-2:].lower()]
    nearest = difflib.get_close_matches(name.lower(), near, n=3)
    return did_you_mean(name, [symbol.name for each in nearest for symbol in index.named(each)])


def search(index: Index, written: str, scope: bytes) -> tuple[list[Symbol], bool]:
    """Definitions whose names hold each word, and whether there are too many names to give all."""
    qualifiers, name = split_name(written)
    words = [word for word in re.split(r"[\s*]+", name.lower()) if word]
    names = _names_holding(_all_names(index), words)
    if not names and len(parts := _parts(name)) > 1:  # loadConfig finds load_config
        words, names = parts, _names_holding(_all_names(index), parts)
    joined = "".join(words)
    found: list[Symbol] = []
    taken = 0
    for each in sorted(names, key=lambda each: (_closeness(each, joined), len(each), each)):
        if taken == MAX_NAMES:
            break
        fitting = [s for s in index.named(each) if s.file.lies_in(scope) and _fits(s, qualifiers)]
        found += fitting
        taken += bool(fitting)

    def rank(symbol: Symbol) -> tuple[object, ...]:
        closeness = _closeness(symbol.name.lower(), joined)
        is_test, is_minor, is_value, *place = symbol.rank()
        spelling = (len(symbol.name), symbol.name != name)
        return closeness > 0, is_test, is_minor, closeness, is_value, *spelling, *place

    return sorted(found, key=rank), taken == MAX_NAMES


def _all_names(index: Index) -> str:
    """One text, since searching that is many times faster than a scan of the table."""

    def join() -> str:
        rows = index.connection.execute("SELECT DISTINCT folded FROM symbols")
        return "".join(f"{name}\n" for (name,) in rows)

    return database.remembered(index.connection, b"names", str, join)


def _names_holding(all_names: str, words: list[str]) -> list[str]:
    longest = max(words, key=len, default="")
    found = []
    at = all_names.find(longest)
    while 0 <= at < len(all_names):
        end = all_names.index("\n", at)
        name = all_names[all_names.rfind("\n", 0, at) + 1 : end]
        if all(word in name for word in words):
            found.append(name)
        at = all_names.find(longest, end + 1)
    return found


def _parts(name: str) -> list[str]:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[_*-]", " ", name).lower().split()


def _closeness(name: str, wanted: str) -> int:
    name, wanted = name.replace("_", ""), wanted.replace("_", "")
    if name == wanted:
        return 0
    return 1 if name.startswith(wanted) or name.endswith(wanted) else 2


def _fits(symbol: Symbol, qualifiers: list[str]) -> bool:
    """Qualifiers may name folders, the file and containers, in that order."""
    if not qualifiers:
        return True
    path = symbol.file.path.decode("utf-8", "replace").rpartition(".")[0]
    steps = iter(re.split(r"[/.]", f"{path}.{symbol.container}".lower()))
    return all(qualifier.lower() in steps for qualifier in qualifiers)
