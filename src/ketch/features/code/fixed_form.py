"""Rewrite fixed-form Fortran in the free form that the grammar reads. No line moves."""

import re

_COMMENT = re.compile(r"[cCdD*!]|(?! {5}!)\s*!|\s*$")
_CONTINUATION = re.compile(r" {5}[^\s0]|\t[1-9]")
# Fixed form allows only a label in the first five columns.
_FREE_FORM = re.compile(r"^(?:[abe-zABE-Z]| {1,4}[a-zA-Z])", re.MULTILINE)
_CODE_COLUMNS = 72
_CARD_NUMBER = re.compile(r"[\w ]{0,7}\d\s*")
_BEFORE_COMMENT = re.compile(r"""(?:[^!'"]|'[^']*'?|"[^"]*"?)*+""")


def to_free_form(text: str) -> str:
    if _FREE_FORM.search(text):
        return text
    lines: list[str] = []
    last_code = None
    for line in text.split("\n"):
        if _COMMENT.match(line):
            lines.append("")
            continue
        if line.startswith("#"):
            lines.append(line)
            continue
        if len(line.rstrip()) >= _CODE_COLUMNS + 7 and _CARD_NUMBER.fullmatch(line, _CODE_COLUMNS):
            line = line[:_CODE_COLUMNS]
        if (mark := _CONTINUATION.match(line)) and last_code is not None:
            lines[last_code] = _without_comment(lines[last_code]).rstrip(" &") + " &"
            line = "&" + line[mark.end() :]
        last_code = len(lines)
        lines.append(line)
    return "\n".join(lines)


def _without_comment(line: str) -> str:
    code = _BEFORE_COMMENT.match(line)
    return code[0] if code else line
