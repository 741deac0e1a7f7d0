"""Find what is left open in C and C++: a bracket, a quote, a comment or an #if.

Unlike the grammar, these pair up whatever the macros mean.
"""

import re

import msgspec

from ketch.features.sensors.mistakes import Mistake

_Token = re.Match[str]
_COMMENT = r"//(?:\\\n|[^\n])*+|/\*(?s:.*?)\*/"
_QUOTED = r""""(?:\\(?s:.)|[^"\\\n])*+"|'(?:\\(?s:.)|[^'\\\n])*+'"""
# What is not closed takes the rest of its line or file, which is then not searched again.
_TOKENS = re.compile(
    rf"""
      ^[ \t]*+\#[ \t]*+(?P<directive>\w*+)
      (?P<rest>(?:\\\n|{_COMMENT}|{_QUOTED}|["'].*|/(?!\*)|[^\n/])*+)
    | \b(?:u8|[uUL])?R"(?P<mark>[^\s()\\]{{0,16}})\((?s:.*?)(?:\)(?P=mark)"|\Z)
    | \b\d(?:'?[\w.])*+  # a number may hold quotes
    | {_COMMENT} | {_QUOTED}
    | (?P<bracket>[][(){{}}]) | (?P<quote>["']).* | (?P<comment>/\*)(?s:.*)
    """,
    re.VERBOSE | re.MULTILINE,
)
_OPENER_OF = {")": "(", "]": "[", "}": "{"}
_NEVER = re.compile(r"\s*(0|false)\s*(/[/*]|$)")


class _UnpairedError(Exception):
    def __init__(self, token: _Token, message: str) -> None:
        super().__init__(message)
        self.line = token.string.count("\n", 0, token.start()) + 1


class _Branch(msgspec.Struct, frozen=True):
    directive: _Token
    tokens: list[_Token] = []


def first_unpaired(text: str) -> Mistake | None:
    tokens = [token for token in _TOKENS.finditer(text) if token.lastgroup not in (None, "mark")]
    try:
        # Each branch of an #if may open the same block, so only one can be read at a time.
        _check(_with_one_branch(tokens, 0))
        _check(_with_one_branch(tokens, -1))
    except _UnpairedError as error:
        return Mistake(error.line, str(error), is_certain=False)
    return None


def _with_one_branch(tokens: list[_Token], choice: int) -> list[_Token]:
    """Without the directives, and with the first or the last branch of each #if."""
    top: list[_Token] = []
    conditionals: list[list[_Branch]] = []

    def current() -> list[_Token]:
        return conditionals[-1][-1].tokens if conditionals else top

    for token in tokens:
        name = token["directive"]
        if token["comment"]:
            raise _UnpairedError(token, "/* is never closed")
        if name is None:
            current().append(token)
        elif name in ("if", "ifdef", "ifndef"):
            conditionals.append([_Branch(token)])
        elif name.startswith(("elif", "else", "endif")) and not conditionals:
            raise _UnpairedError(token, f"#{name} has no #if")
        elif name.startswith(("elif", "else")):
            conditionals[-1].append(_Branch(token))
        elif name == "endif":
            live = [each for each in conditionals.pop() if not _NEVER.match(each.directive["rest"])]
            current().extend(live[choice].tokens if live else [])
    if conditionals:
        raise _UnpairedError(conditionals[-1][0].directive, "no #endif follows")
    return top


def _check(tokens: list[_Token]) -> None:
    opened: list[_Token] = []
    for token in tokens:
        if quote := token["quote"]:
            raise _UnpairedError(token, f"{quote} is not closed on its line")
        innermost = opened[-1][0] if opened else ""
        if token[0] not in _OPENER_OF:
            opened.append(token)
        elif innermost == _OPENER_OF[token[0]]:
            opened.pop()
        elif innermost in ("(", "["):
            break
        else:
            raise _UnpairedError(token, f"{token[0]} closes nothing")
    if opened:
        raise _UnpairedError(opened[-1], f"{opened[-1][0]} is never closed")
