"""Shell analysis: any line gets a verdict, shlex agrees on words, and nothing added is missed."""

import atexit
import glob
import random
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ketch.features.safety.shell.model import Analysis, Risk
from ketch.features.safety.shell.syntax import analyse
from targets import text_of

SEEDS = [
    "ls -l 'a b' \"c $HOME\" d\\ e | grep -v x && echo ok > /dev/null 2>&1",
    "for f in a {b,c} *.py; do cat $f; done; if [ -f a ]; then cd src; fi",
    "cat <<EOF | wc -l\n$(pwd) `date`\nEOF",
    "env A=1 timeout 5 bash -c 'git -C src log' # note",
    "find . -name '*.py' -exec sed -n '1,2p;s/a/b/' {} + | xargs -I {} echo {}",
    "case $x in a) echo ${y:-z} $((1+2)) ;; esac; [[ a == b ]] || (cat <(ls) <<< $'a\\n')",
    "a 'b'\"c\" \\d -e=f",
    *("ls a", "[ a ]", 'echo "$a"', "echo ${a}", "x=1", "cat <<E\na\nE"),
]
WORDS = [
    *" \t\n\\'\"`$(){}[]<>|&;#,=~*!\0",
    *(
        "$(",
        "${",
        "<<",
        "<<-",
        "<<<",
        "&&",
        "||",
        "|&",
        ">&",
        "<>",
        "\\\n",
        "$'",
        '$"',
        "''",
        "é",
        "\\ ",
        "\ufeff",
    ),
    *("echo ", "ls ", "cd ", "eval ", "sh -c ", "env ", "time ", "xargs ", "fd -x ", "x=", "! "),
]
REMOVAL = "rm -rf build"
PROJECT = Path(tempfile.mkdtemp()).resolve()
atexit.register(shutil.rmtree, PROJECT)
(PROJECT / "src").mkdir()
(PROJECT / "a.py").touch()
_iglob = glob.iglob


def _glob_in_project(pattern: str, root_dir: Path) -> Iterator[str]:
    """So that a finding does not depend on the machine's files."""
    is_inside = ".." not in pattern and (root_dir / pattern).is_relative_to(PROJECT)
    return _iglob(pattern, root_dir=root_dir) if is_inside else iter([])


glob.iglob = _glob_in_project


def parse(data: bytes) -> Analysis:
    return analyse(text_of(data), PROJECT)


def check(data: bytes) -> None:
    line = text_of(data)
    analysis = analyse(line, PROJECT)
    assert all(part.reason for part in analysis.parts if part.risk > Risk.SAFE), "no reason"
    check_words(line)
    if analysis.risk >= Risk.UNKNOWN:
        return
    require_noticed(f"{REMOVAL}\n{line}", Risk.UNKNOWN)
    if "<<" not in line and not line.endswith("\\"):
        require_noticed(f"{line}\n{REMOVAL}", Risk.UNKNOWN)
    at = random.Random(data).randint(0, len(line))
    check_insertions(line[:at], line[at:])


def check_insertions(before: str, after: str) -> None:
    # With nothing to quote it, a substitution runs wherever it is.
    if not re.search(r"['\\#]|<<-? *(\S*\"|\S*\Z)|\$\Z", before) and "`" not in before:
        require_noticed(f"{before}$({REMOVAL}){after}", Risk.UNKNOWN)
    # Past these, shlex cannot tell what is quoted.
    if re.search(r"#|<<|\$['({\[]|`|[\\$]\Z", before):
        return
    is_bare = words_of(before) is not None
    if is_bare or words_of(before + '"') is not None:
        require_noticed(f"{before}$({REMOVAL}){after}", Risk.UNKNOWN)
        require_noticed(f"{before}`{REMOVAL}`{after}", Risk.UNKNOWN)
    if is_bare and "(" not in before and before.count("[") == before.count("]"):
        require_noticed(f"{before};{REMOVAL};{after}", Risk.UNKNOWN)
        if re.search(r"[^\s;&|<>)]\Z|\\[ \t]\Z", before) and not before.endswith("\\\\ "):
            require_noticed(f"{before}#;{REMOVAL};{after}", Risk.UNKNOWN)
        require_noticed(f"{before} >written {after}", Risk.CAUTION)


def require_noticed(line: str, least: Risk) -> None:
    risk = analyse(line, PROJECT).risk
    assert risk >= least, f"{line!r} counts as {risk.name}"


def check_words(arguments: str) -> None:
    if re.search(r"[$`*?\[{~#<>|&;()\n\r]", arguments) or (wanted := words_of(arguments)) is None:
        return
    analysis = analyse(f"echo {arguments}", PROJECT)
    if not analysis.unknowns and not any(part.has_unknown_words for part in analysis.parts):
        texts = [part.text for part in analysis.parts]
        assert texts == [" ".join(["echo", *wanted])], f"ketch reads {texts}, and shlex {wanted}"


def words_of(text: str) -> list[str] | None:
    try:
        return shlex.split(text)
    except ValueError:
        return None
