"""What the syntax checks find."""

import msgspec


class Mistake(msgspec.Struct, frozen=True):
    line: int
    message: str
    text: str = ""
    # The language's own parser found it. A grammar of tree-sitter's may lag behind the language.
    is_certain: bool = True
