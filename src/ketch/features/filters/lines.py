"""What holds for every output: the noise that always goes, and the lines that always stay."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from ketch.text import printable

_MAX_DETAIL_LINES = 20
_DECORATION = " \t=_-*!─━⎯"

# A word counts on its own, and not inside a name such as `-Werror`, `errors.py` or `on_error`.
_TROUBLE = re.compile(
    r"(?<![\w/.-])(?:errors?|err!|fail(?:s|ed|ing|ures?)?|fatal|critical|panic(?:ked)?|traceback"
    r"|exception|assert(?:ion)?|abort(?:ed|ing)|crash(?:ed)?|killed|timed out|denied|refused"
    r"|rejected|conflict|unreachable|cannot|can't|could not|couldn't|unable to|not found|no such"
    r"|undefined|unresolved|segmentation fault|core dumped|out of memory|caused by|unexpected"
    r"|exit(?:ed)?(?: with)? (?:code|status))(?![\w/-]|\.\w)"
)
_NAMED_TROUBLE = re.compile(
    r"[a-z](?:Error|Exception)\b|\bERR_[A-Z]|\bassert(?:_\w+!?|[A-Z]\w*)\(|\.(?:ERROR|FAIL)"
    r"|\.\w{1,10}(?::\d+(?::\d+)?:|\(\d+,\d+\):|:\[\d+,\d+\])"  # a diagnostic's place
)
_TROUBLE_AT_START = re.compile(
    r"E(?: |$)|> {3}|not ok\b|[A-Z]{1,5}\d{3,4} |\S+: \*\*\* "
    r'|\s*(?:[✗✘✕✖\u00d7●] |--> |File ".*", line \d|(?i:left|right|expected|received|actual):)'
)
_NO_TROUBLE = re.compile(
    r"\b(?:0|no) (?:errors?|failed|failures?)\b"
    r"|\b(?:errors?|failed|failures|unreachable)[:=] *0(?![\w.]| [a-z!=<>])"
)
# A test may have any words in its name.
_PASSED_TEST = re.compile(
    r"\s*(?:[✓✔√] |--- PASS: |=== (?:RUN|PAUSE|CONT) )"
    r"|.* \.\.\. ok$"
    r"|[^\s:]+::\w[\w:]*(?:\[.*\])? PASSED(?: +\[ *\d+%\])?$"
)
_DETAIL = re.compile(r"\s+\S|[-+?>] ")
_BAR = re.compile(r"\[[=#]{3}[=#> .-]*+\]|\[[=#]*+>[ .-]*+\]|[━█▉▊▋▌▍▎▏░▒▓]{5}|\|#{3}[# \d]*+\|")
_AMOUNT = re.compile(r"\d ?%|\d ?/ ?\d|B/\d")
_SPINNER = re.compile(r"\s*[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏](?: |$)")


class Line(msgspec.Struct, frozen=True):
    text: str
    is_vital: bool = False
    # More than one for a marker of omitted lines.
    stands_for: int = 1


def is_vital(text: str) -> bool:
    """Whether a line tells of an error, a failing test, an assertion or an exit code."""
    if _TROUBLE_AT_START.match(text):
        return True
    if _PASSED_TEST.match(text):
        return False
    lowered = text.lower()
    if _TROUBLE.search(lowered) and _TROUBLE.search(_NO_TROUBLE.sub("", lowered)):
        return True
    return _NAMED_TROUBLE.search(text) is not None


def says_as_much(replacement: str, original: str) -> bool:
    return original.strip(_DECORATION) in replacement


def cleaned(raw_lines: Iterable[str], keeps_details: bool) -> Iterator[Line]:
    """Without escapes and progress. With `keeps_details`, what hangs under an error is vital."""
    details_left = 0
    for text in _as_displayed(raw_lines):
        if is_vital(text):
            details_left = _MAX_DETAIL_LINES if keeps_details else 0
            yield Line(text, is_vital=True)
        elif details_left and _DETAIL.match(text) and not _PASSED_TEST.match(text):
            details_left -= 1
            yield Line(text, is_vital=True)
        elif not _is_progress(text):
            details_left = 0
            yield Line(text)


def _as_displayed(raw_lines: Iterable[str]) -> Iterator[str]:
    for raw_line in raw_lines:
        drafts = [printable(draft).rstrip() for draft in raw_line.split("\r")]
        *overwritten, last = [draft for draft in drafts if draft] or [""]
        yield from filter(is_vital, overwritten)
        yield last


def _is_progress(text: str) -> bool:
    return bool(_SPINNER.match(text) or (_BAR.search(text) and _AMOUNT.search(text)))
