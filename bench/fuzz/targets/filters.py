"""Filters: a bad file is only reported, and no rule or command line loses an error line.

The input is a command line, its output and a filter file, with a line of %% between them.
"""

from pathlib import Path

from ketch.engine.tools import RawOutput
from ketch.features.filters import lines
from ketch.features.filters.catalog import Catalog
from ketch.features.filters.shortening import Outcome, shorten
from ketch.text import byte_length, printable
from targets import text_of

ROOM = 30_000
# Without noise to remove, an output is left alone.
NOISE = "⠋ working\n" * 12
KNOWN_ERROR = "src/a.c:3:1: error: expected ';'"
OUTPUT = "step 1\nstep 1\nstep 1\n\x1b[31mFAILED a.py::b\x1b[0m\n  why\n[===> ] 5%\rdone\n"
RULES = "[filters.a]\nmatch_command = '^tool'\n"
SEEDS = [
    "cd a && A=1 timeout 5 uv run python -m pytest -q 2>&1\n%%\n== FAILURES ==\nE  a\n1 failed",
    "npm test; git -C a push 'b c' | tee d\n%%\n ✓ a\nnpm ERR! b\nWriting objects: 5% (1/2)",
    "docker compose up; make check; cargo build\n%%\n   Compiling a v1\nerror: b\n --> a.rs:1:2",
    f"tool\n%%\n{OUTPUT}\n%%\n{RULES}strip_lines_matching = ['^s\\w+', '.{{2,3}}']\nmax_lines = 1",
    f"tool\n%%\n{OUTPUT}\n%%\n{RULES}replace = [{{pattern = '(a)', replacement = '$1b'}}]",
    f"tool\n%%\n{OUTPUT}\n%%\n{RULES}headings = [{{pattern = 'e', until = 'd'}}]\ntail_lines = 1",
    f"tool\n%%\n{OUTPUT}\n%%\n{RULES}strip_within = [{{after = 's', until = 'x'}}]",
    f"tool\n%%\nok\n%%\n{RULES}on_empty = 'a'\n[[match_output]]\npattern = 'ok'\nmessage = 'b'",
]
WORDS = [
    *("(?i)", "(?a)", "(?L)", "(?u)", "(?V1)", "(?V0)", "(?R)", "(?r)", "(?P<n>", "(?#", "(?x)"),
    *("\\", "\\1", "\\K", "\\g<", "\\N{", "\\p{", "\\ud800", "${n}", "{e<=1}", "{99}", "[[:"),
    *"()[]{}*+?|^$'\"\r\n ",
    *("error", "0 errors", "\x1b[", "\x1b]", "truncate_lines_at", "keep_lines_matching", "inf"),
    *("mvn", "gradle", "go test", "tsc", "pip", "helm", "env ", "ssh ", "tar ", "gzip ", "-1"),
]
_built_in = Catalog()


def fields_of(data: bytes) -> list[str]:
    return [*text_of(data).split("\n%%\n", 2), "", ""][:3]


def shortened(command: str, output: str, file: str, exit_code: int) -> Outcome:
    catalog = Catalog(file, "f") if file else _built_in
    return shorten(RawOutput(command, NOISE + output, exit_code), catalog, Path("raw"), ROOM)


def parse(data: bytes) -> Outcome:
    return shortened(*fields_of(data), exit_code=0)


def check(data: bytes) -> None:
    command, output, file = fields_of(data)
    for exit_code, whole in ((0, output), (1, f"{output}\n{KNOWN_ERROR}\n{output}")):
        text = shortened(command, whole, file, exit_code).text
        if text is None:
            continue
        assert len(text.encode()) < byte_length(NOISE + whole), "filtering made it longer"
        assert exit_code == 0 or KNOWN_ERROR in text, "the compiler's error is lost"
        for line in whole.replace("\r", "\n").split("\n"):
            shown = printable(line).rstrip()
            assert not lines.is_vital(shown) or lines.says_as_much(text, shown), f"lost {shown!r}"
