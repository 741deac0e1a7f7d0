"""Find keys and tokens in text. A pattern is tried only where its cheap hint is present."""

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]
PRIVATE_KEY_MARK = "PRIVATE KEY-----"
_MAX_KEY_CHARACTERS = 16_000
_KEY_LINE = r"(?<!\\)[A-Za-z0-9+/=]{16,}"

# By a hint in lower case. Each is the whole of a token that its issuer marks with a prefix.
_ISSUED = {
    "sk-": r"sk-(?=[\w-]*\d)(?=[\w-]*[A-Z]|[0-9a-f]{32}|ant-|or-|proj-)[\w-]{20,}",
    "k_live_": r"[sr]k_live_[A-Za-z0-9]{16,}",
    "akia": r"AKIA[A-Z0-9]{16}\b",
    "asia": r"ASIA[A-Z0-9]{16}\b",
    "gh": r"gh[pousr]_[A-Za-z0-9]{30,}",
    "github_pat_": r"github_pat_\w{30,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "xox": r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    "aiza": r"AIza[\w-]{35}",
    "npm_": r"npm_[A-Za-z0-9]{36}\b",
    "pypi-": r"pypi-Ag[\w-]{50,}",
    "hf_": r"hf_[A-Za-z0-9]{34,}",
    "gsk_": r"gsk_[A-Za-z0-9]{40,}",
    "xai-": r"xai-[A-Za-z0-9]{40,}",
    ".eyj": r"eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
}
_VALUE = r"[\w+/=.~-]{16,4000}+"
_ASSIGNED = rf"""\\?["']?[ \t]{{0,40}}(?:=>|:=|[=:])[ \t]{{0,40}}\\?["']?({_VALUE})(?![(\[])"""
_KEY_KINDS = ("api", "access", "private", "auth", "account")
# Looking behind, since a pattern that starts with plain text is many times faster.
_AFTER_KEY_KIND = "|".join(f"(?<={kind}key)|(?<={kind}[_-]key)" for kind in _KEY_KINDS)
# Matched in lower case. The group is the secret, if it looks random.
_LABELLED = {
    "secret": rf"secret(?:_?key(?:_base)?)?{_ASSIGNED}",
    "token": rf"token{_ASSIGNED}",
    "passw": rf"passw(?:or)?d{_ASSIGNED}",
    "key": rf"key(?:{_AFTER_KEY_KIND}){_ASSIGNED}",
    "bearer ": rf"bearer ({_VALUE})",
    "basic ": rf"authorization: basic ({_VALUE})",
}
_URL_PASSWORD = r"://[^\s/:@\"'\[]{0,200}+:([^\s/@\"'${<%*\[][^\s/@\"']{3,200}+)@"
_STAND_INS = ("pass", "passwd", "password", "mypassword", "secret", "token")
# As in a .env file, where even a weak password is a real one.
_WEAK_VALUE = r"""=["']?([^\s"'$<{(\[%*/~`\\][^\s"'(`]{7,400}+)(?!\()"""
_PASSWORD_NAMES = ("PASSWORD", "PASSWD", "_PASS", "PASSPHRASE", "SECRET", "SECRET_KEY")
_KEY_VALUE = r"""=["']?([\w+-][\w+/=.:|~-]{11,4000}+)(?![(\[])"""
_KEY_NAMES = ("_KEY", "APIKEY", "TOKEN")
_HASH_OR_UUID = r"(?i)(sha\d+[:-].*|[0-9a-f]{32,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_WORDS = r"(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+(?![a-z])|[vV])\d{0,4}+|[_./-]\d{0,4}+)++"


def find(text: str) -> Iterator[Span]:
    """Where the secrets are. Spans may overlap."""
    # str.lower would change the length of some text.
    lowered = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    for hint, pattern in _ISSUED.items():
        if hint in lowered:
            found = re.finditer(pattern, text, re.ASCII)
            yield from (each.span() for each in found if _starts_word(text, each.start()))
    for hint, pattern in _LABELLED.items():
        if hint in lowered:
            for each in re.finditer(pattern, lowered):
                if _looks_random(text[each.start(1) : each.end(1)]):
                    yield each.span(1)
    if "@" in text:
        found = re.finditer(_URL_PASSWORD, text)
        yield from (each.span(1) for each in found if each[1].lower() not in _STAND_INS)
    yield from _variable_values(text)
    if PRIVATE_KEY_MARK in text:
        yield from _private_key_lines(text)


def is_distinctive(secret: str) -> bool:
    """Whether it can be looked for without its label, and not be found in ordinary text."""
    if len(secret) < 8 or re.fullmatch(r"[a-z_.-]+|[A-Z_.-]+|\w+(\.[A-Za-z_]+)+", secret):
        return False
    return len(secret) >= 12 or _is_mixed(secret)


def _variable_values(text: str) -> Iterator[Span]:
    """In NAME=value, which source code seldom writes without spaces, less is taken for a secret."""
    if "=" not in text:
        return
    for name in _PASSWORD_NAMES:
        yield from (each.span(1) for each in re.finditer(name + _WEAK_VALUE, text))
    for name in _KEY_NAMES:
        for each in re.finditer(name + _KEY_VALUE, text):
            is_public = text.endswith(("PUBLIC", "PUB", "GPG"), 0, each.start())
            if not is_public and _could_be_key(each[1]):
                yield each.span(1)


def _could_be_key(value: str) -> bool:
    if re.fullmatch(_HASH_OR_UUID, value):
        return False  # under a name that is surely a secret's, _LABELLED finds it
    has_mixed_run = any(map(_is_mixed, re.findall(r"[A-Za-z0-9]{12,}", value)))
    return has_mixed_run or (len(value) >= 16 and _looks_random(value))


def _starts_word(text: str, offset: int) -> bool:
    before = text[max(0, offset - 24) : offset]
    # An escape such as \n, or a colour code, ends in a letter too.
    follows_word = before[-1:].isascii() and before[-1:].isalnum()
    return not follows_word or bool(re.search(r"(\\[nrt]|\[[\d;]*m|%\w\w)\Z", before))


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))


def _looks_random(value: str) -> bool:
    if not _is_mixed(value) or value.startswith(("./", "~/")):
        return False
    if value.endswith(("Key", "Token", "Secret")):
        return False  # a type, such as ed25519.Ed25519PrivateKey
    # A name has a number or two in it, as Sha256Rsa2048 does.
    has_many_numbers = value.isalnum() and len(re.findall(r"\d+", value)) > 2
    return has_many_numbers or not re.fullmatch(_WORDS, value)


def _private_key_lines(text: str) -> Iterator[Span]:
    """Each line apart, so that line numbers stay true."""
    marks = list(re.finditer(rf"(BEGIN|END) [A-Z ]{{0,20}}{PRIVATE_KEY_MARK}", text))
    for before, after in pairwise([None, *marks, None]):
        start = before.end() if before else 0
        end = after.start() if after else len(text)
        has_header = before is not None and before[1] == "BEGIN"
        has_footer = after is not None and after[1] == "END"
        if has_header and has_footer and end - start < _MAX_KEY_CHARACTERS:
            yield from (each.span() for each in re.compile(_KEY_LINE).finditer(text, start, end))
        elif has_header:
            yield from _full_key_lines(text, start, min(end, start + _MAX_KEY_CHARACTERS))
        elif has_footer:
            yield from _full_key_lines(text, max(start, end - _MAX_KEY_CHARACTERS), end)


def _full_key_lines(text: str, start: int, end: int) -> Iterator[Span]:
    """One mark alone may be a key that `head` or `tail` has cut, or code that only names it."""
    for each in re.compile(_KEY_LINE).finditer(text, start, end):
        is_last = text[each.end() : each.end() + 12].lstrip().startswith("-----END")
        if (len(each[0]) >= 60 or is_last) and not re.fullmatch(_HASH_OR_UUID, each[0]):
            yield each.span()
