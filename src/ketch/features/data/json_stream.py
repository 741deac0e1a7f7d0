"""Stream JSON in bounded memory, with numbers as written and a position for every fault.

The standard decoder takes each value that fits in a window. One that does not fit, or that
holds a fault, becomes a `Branch`, whose children are tried in the same way.
"""

import json
import re
from collections.abc import Iterator
from typing import NoReturn, cast

from ketch.features.data.json_nodes import Branch, Node, Number, finish
from ketch.features.data.problems import Position, RefusalError, RefusalKind
from ketch.features.data.showing import Clipped
from ketch.features.data.source import Source, line_breaks

WINDOW = 128 * 1024
MAX_DEPTH = 200
_MAX_COMPARED_KEYS = 500_000
_KEPT_OF_STRING = 32_000
_SPACE = re.compile(r"[ \t\r\n]*")
_SPACE_IN_LINE = re.compile(r"[ \t]*")
_TRIAL = json.JSONDecoder(parse_int=len, parse_float=len)
_BREAK = re.compile(r"[\r\n]")
_NOT_A_NUMBER = re.compile(r"NaN|-?Infinity")
_STRING_PART = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_HINTS = {"/": " JSON has no comments.", "'": " JSON needs double quotes."}


def _distinct_members(members: list[tuple[str, Node]]) -> Node:
    if len(dict(members)) < len(members):
        raise ValueError("a repeated key, whose position the slow way will find")
    return tuple(members)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name}, whose position the slow way will find")


class Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._chunks = source.chunks()
        self._text = ""
        self._at = 0
        self._has_more = True
        # Where the text that is held starts in the file.
        self._line, self._column = 1, 0
        self._is_line_bound = False
        self.compared_all_keys = True
        self.good_records = 0
        self._decode = json.JSONDecoder(
            parse_int=Number,
            parse_float=Number,
            parse_constant=_no_constant,
            object_pairs_hook=_distinct_members,
        ).raw_decode

    def document(self) -> Node:
        return self._value(0)

    def require_end(self) -> None:
        if self._peek(_SPACE):
            reason = "more follows the value. For one value a line, pass format=jsonl."
            raise self._refusal("trailing_data", reason)

    def records(self, skips_bad: bool = False) -> Iterator[tuple[int, Node]]:
        """Of JSON Lines. After a refusal, `skip_line` and a new call go on with the next."""
        # What jq prints is a series of values too, each over several lines.
        self._is_line_bound = not re.match(r"\s*[\[{][ \t]*[\r\n]\s", self._source.head)
        while self._peek(_SPACE):
            if skips_bad and self.good_records and self._is_line_bound and self._is_bad_line():
                flaw = self._source.flaws["bad_line"]
                flaw.add(Position(self._position().line) if flaw.wants_place else None)
                self.skip_line()
                continue
            record = self._value(0)
            yield self.good_records, record
            finish(record)
            if self._peek(_SPACE_IN_LINE) not in ("", "\r", "\n"):
                raise self._unexpected("the end of the line")
            self.good_records += 1

    def _is_bad_line(self) -> bool:
        """One that is too long or too deep to try first is read as usual, and refused if bad."""
        found = _BREAK.search(self._text, self._at)
        if found is None and self._has_more:
            return False
        try:
            _TRIAL.decode(self._text[self._at : found.start() if found else None])
        except RecursionError:
            return False
        except ValueError:
            return True
        return False

    def skip_line(self) -> bool:
        """False if lines do not part the records, so that there is nowhere to go on from."""
        while not (found := _BREAK.search(self._text, self._at)) and self._has_more:
            self._at = len(self._text)
            self._fill()
        self._at = found.start() if found else len(self._text)
        return self._is_line_bound

    def _fill(self) -> None:
        while self._has_more and len(self._text) - self._at < WINDOW:
            chunk = next(self._chunks, None)
            self._has_more = chunk is not None
            # A CRLF must not be cut in two, or it would count as two lines.
            cut = self._at - self._text.endswith("\r", 0, self._at)
            self._line, self._column = self._place(cut)
            self._text = self._text[cut:] + (chunk or "")
            self._at -= cut

    def _place(self, at: int) -> tuple[int, int]:
        passed = self._text[:at]
        line_start = max(passed.rfind("\n"), passed.rfind("\r")) + 1
        column = at - line_start if line_start else self._column + at
        return self._line + line_breaks(passed), column

    def _position(self) -> Position:
        line, column = self._place(self._at)
        return Position(line, column + 1)

    def _peek(self, space: re.Pattern[str] | None = None) -> str:
        """The next character that is not space, with a window of text behind it."""
        space = space or (_SPACE_IN_LINE if self._is_line_bound else _SPACE)
        while True:
            self._pass(space)
            if not self._has_more or len(self._text) - self._at >= WINDOW:
                return self._text[self._at : self._at + 1]
            self._fill()

    def _pass(self, pattern: re.Pattern[str]) -> None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()

    def _value(self, depth: int) -> Node:
        first = self._peek()
        if first == '"':
            return self._string()
        try:
            value, end = self._decode(self._text, self._at)
        except RecursionError as error:
            raise self._too_deep() from error
        except ValueError:
            return self._slowly(first, depth)
        if self._is_line_bound and _BREAK.search(self._text, self._at, end):
            return self._slowly(first, depth)
        if isinstance(value, Number) and len(value) > WINDOW // 2:
            raise self._refusal("too_long", f"a number has over {WINDOW // 2} digits.")
        self._at = end
        return cast("Node", value)

    def _slowly(self, first: str, depth: int) -> Node:
        if first in ("[", "{"):
            if depth >= MAX_DEPTH:
                raise self._too_deep()
            self._source.check_stop()
            self._at += 1
            return Branch(first == "{", self._children(first == "{", depth + 1))
        if found := _NOT_A_NUMBER.match(self._text, self._at):
            flaw = self._source.flaws["not_a_number"]
            flaw.add(self._position() if flaw.wants_place else None)
            self._at = found.end()
            return Number(found[0])
        raise self._unexpected("a value")

    def _children(self, is_object: bool, depth: int) -> Iterator[tuple[str | int, Node]]:
        closer = "}" if is_object else "]"
        key_hashes: set[int] = set()
        index = 0
        while (following := self._peek()) != closer:
            if index:
                if following != ",":
                    raise self._unexpected(f"a comma or {closer}")
                self._at += 1
                if self._peek() == closer:
                    raise self._refusal("bad_json", f"JSON allows no comma before {closer}.")
            key = self._key(key_hashes, depth) if is_object else index
            child = self._value(depth)
            yield key, child
            finish(child)
            index += 1
        self._at += 1

    def _key(self, hashes: set[int], depth: int) -> str:
        if self._peek() != '"':
            raise self._unexpected("a key in double quotes")
        key = self._string()
        if hash(key) in hashes and not isinstance(key, Clipped):
            flaw = self._source.flaws["duplicate_key"]
            flaw.add(self._position() if flaw.wants_place else None)
        elif len(hashes) < _MAX_COMPARED_KEYS // depth:  # each open object holds its own
            hashes.add(hash(key))
        else:
            self.compared_all_keys = False
        if self._peek() != ":":
            raise self._unexpected("a colon")
        self._at += 1
        return key

    def _string(self) -> str:
        try:
            whole, self._at = self._decode(self._text, self._at)
        except ValueError:
            return self._long_or_broken_string()
        return cast("str", whole)

    def _long_or_broken_string(self) -> str:
        opened_at = self._position()
        self._at += 1
        kept, length = "", 0
        while True:
            start = self._at
            self._pass(_STRING_PART)
            part = json.loads(f'"{self._text[start : self._at]}"')
            kept, length = (kept + part)[:_KEPT_OF_STRING], length + len(part)
            # The window may end inside an escape.
            if not self._has_more or len(self._text) - self._at > len(r"\u0000"):
                break
            self._fill()
        stopper = self._text[self._at : self._at + 1]
        if not stopper:
            raise RefusalError("truncated", "the file ends inside this string.", opened_at)
        if stopper in "\r\n":
            raise RefusalError("bad_json", "this string is not closed on its line.", opened_at)
        if stopper != '"':
            what = "an unknown escape" if stopper == "\\" else f"a raw {stopper!r}"
            raise self._refusal("bad_json", f"a string holds {what}.")
        self._at += 1
        clipped = Clipped(kept)
        clipped.length = length
        return clipped

    def _refusal(self, kind: RefusalKind, reason: str) -> RefusalError:
        return RefusalError(kind, reason, self._position())

    def _too_deep(self) -> RefusalError:
        return self._refusal("too_deep", f"it is nested over {MAX_DEPTH} levels deep.")

    def _unexpected(self, wanted: str) -> RefusalError:
        found = self._text[self._at : self._at + 1]
        if not found:
            return self._refusal("truncated", f"the file ends where {wanted} should be.")
        what = "the end of the line" if found in "\r\n" else repr(found)
        return self._refusal("bad_json", f"expected {wanted}, not {what}.{_HINTS.get(found, '')}")
