"""Find keys and tokens in text. A pattern is tried only where its cheap hint is present."""

import re
from collections.abc import Iterator

Span = tuple[int, int]
PRIVATE_KEY_START = "PRIVATE KEY-----"
_MAX_KEY_CHARACTERS = 16_000

# By a hint in lower case. Each is the whole of a token that its issuer marks with a prefix.
_ISSUED = {
    "sk-": r"sk-(?=[\w-]*\d)(?=[\w-]*[A-Z]|[0-9a-f]{32}|ant-|or-|proj-)[\w-]{20,}",
    "k_live_": r"[sr]k_live_[A-Za-z0-9]{16,}",
    "akia": r"AKIA[A-Z0-9]{16}\b",
    "asia": r"ASIA[A-Z0-9]{16}\b",
    **{f"gh{kind}_": rf"gh{kind}_[A-Za-z0-9]{{30,}}" for kind in "pous"},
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
# Matched in lower case. The group is the secret, if it looks random.
_LABELLED = {
    "secret": rf"secret(?:_?key(?:_base)?)?{_ASSIGNED}",
    "token": rf"token{_ASSIGNED}",
    "passw": rf"passw(?:or)?d{_ASSIGNED}",
    "key": rf"(?:api|access|private|auth|account)[_-]?key{_ASSIGNED}",
    "bearer ": rf"bearer ({_VALUE})",
    "basic ": rf"authorization: basic ({_VALUE})",
}
_URL_PASSWORD = r"://[^\s/:@\"'\[]{0,200}+:([^\s/@\"'${<%*\[][^\s/@\"']{3,200}+)@"
# As in a .env file, where even a weak password is a real one.
_ENVIRONMENT = (
    r"""(?:PASSWORD|PASSWD|SECRET|SECRET_KEY)=["']?([^\s"'$<{(\[%*][^\s"'(]{7,400}+)(?!\()"""
)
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
        yield from (each.span(1) for each in re.finditer(_URL_PASSWORD, text))
    if "PASSW" in text or "SECRET" in text:
        yield from (each.span(1) for each in re.finditer(_ENVIRONMENT, text))
    if PRIVATE_KEY_START in text:
        yield from _private_key_lines(text)


def _starts_word(text: str, offset: int) -> bool:
    before = text[max(0, offset - 8) : offset]
    # An escape such as \n, or a colour code, ends in a letter too.
    return re.search(r"[A-Za-z0-9]$", re.sub(r"(\\[nrt]|\[[\d;]*m|%\w\w)$", " ", before)) is None


def _looks_random(value: str) -> bool:
    is_mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(is_mixed) and not re.fullmatch(_WORDS, value) and not value.startswith(("./", "~/"))


def _private_key_lines(text: str) -> Iterator[Span]:
    """Each line apart, so that line numbers stay true."""
    for header in re.finditer(rf"BEGIN [A-Z ]{{0,20}}{PRIVATE_KEY_START}", text):
        limit = header.end() + _MAX_KEY_CHARACTERS
        footer = text.find("-----END", header.end(), limit)
        # Without a footer it may be code that only names the header.
        line = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{%d,}" % (16 if footer > 0 else 60))  # noqa: UP031
        for each in line.finditer(text, header.end(), footer if footer > 0 else limit):
            yield each.span()
