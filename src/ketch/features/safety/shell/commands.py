"""Judge one simple command, and the commands that it runs in turn."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from ketch.features.safety.shell import gitsettings, table
from ketch.features.safety.shell.model import Part, Risk, Word
from ketch.features.safety.shell.scripts import sed_only_prints
from ketch.features.safety.shell.table import Entry, Wrapper
from ketch.text import one_line

MAX_WRAPPERS = 12
_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")
_VERSIONED = re.compile(r"(python|pip)[\d.]*|(mkfs)\.\w+")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_SHELL_FLAG = re.compile(r"[-+]|pipefail$")
_INTERPRETERS = ("python", "node", "ruby", "perl", "php")
_ANSWERS_VERSION = {"rustc", "gcc", "g++", "clang", "make", "curl", *_INTERPRETERS, *_SHELLS}
# These hand over to a version that the project names.
_VERSION_RUNS_PROJECT = {"yarn", "pnpm", "gradle", "gradlew", "mvn", "mvnw", "pytest", "py.test"}
_HARMLESS_VARIABLE = re.compile(
    r"(LC_\w+|LANG|TZ|NO_COLOR|FORCE_COLOR|CI|COLUMNS|NODE_ENV|RUST_BACKTRACE|RUST_LOG"
    r"|PYTHONDONTWRITEBYTECODE|PYTHONUNBUFFERED)=.*|(GIT_)?PAGER=(cat)?|IFS="
)
_KEYWORDS = ("!", "{", "if", "then", "elif", "else", "while", "until", "do", "case", "coproc")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_GIT_SWITCHES = ("--no-pager", "-P", "--no-optional-locks")
_GIT_VALUE_FLAGS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_FD_ACTIONS = ("-x", "-X", "--exec", "--exec-batch")
_LISTED = Word("{}", is_known=False, is_listing=True)


class Place(msgspec.Struct, frozen=True):
    """What a command is judged in."""

    cwds: set[Path]
    # Judges a string as a script of its own, and gives its parts.
    parse: Callable[[str], list[Part]]
    # The text of its here-document, if it has one.
    stdin: str | None = None
    stdin_is_listing: bool = False
    # How many commands it is run through, as `ls` is through two in `sudo env ls`.
    depth: int = 0


def is_harmless_assignment(assignment: str) -> bool:
    return _HARMLESS_VARIABLE.fullmatch(assignment) is not None


def judge(words: list[Word], place: Place) -> list[Part]:
    if place.depth > MAX_WRAPPERS:
        written = " ".join(word.text for word in words)
        return [Part(written, Risk.UNKNOWN, "it is too tangled to judge", may_run_anything=True)]
    place = msgspec.structs.replace(place, depth=place.depth + 1)
    assignments = []
    while words and _ASSIGNMENT.match(words[0].text):
        assignments.append(words[0].text)
        words = words[1:]
    risky = " ".join(each for each in assignments if not is_harmless_assignment(each))
    parts = _judge_program(words, place) if words else [Part("env", Risk.SAFE)]
    if risky:
        _put_behind(parts, risky, Risk.CAUTION, f"it sets {risky.partition('=')[0]}")
    return parts


def _judge_program(words: list[Word], place: Place) -> list[Part]:
    written = " ".join(word.text for word in words)
    if not words[0].is_known:
        return [Part(written, Risk.UNKNOWN, _not_known(words[0]), may_run_anything=True)]
    if words[0].text in _KEYWORDS:
        # The grammar takes these for programs in places, as in `time { rm x; }`.
        unread = Part(
            written, Risk.UNKNOWN, "it cannot be read with certainty", may_run_anything=True
        )
        return [unread, *judge(words[1:], place)]
    folder, _, name = words[0].text.rpartition("/")
    parts = _judge_named([Word(name), *words[1:]], place)
    if "/" in words[0].text and folder not in _SYSTEM_FOLDERS:
        # Any program can be called ls. A test runner is the project's code wherever it is.
        for part in parts:
            is_projects = part.risk is Risk.PROJECT and not re.match(r"/|.*\.\.", folder)
            part.raise_to(
                Risk.PROJECT if is_projects else Risk.CAUTION,
                "it is not one of the system's programs",
            )
            part.aliases.append(part.text)
            part.text, part.kind = f"{folder}/{part.text}", f"{folder}/{part.kind}"
    parts[0].aliases.append(written)
    return parts


def _judge_named(words: list[Word], place: Place) -> list[Part]:
    name = words[0].text
    texts = [word.text for word in words]
    versioned = _VERSIONED.fullmatch(name)
    program = (versioned[1] or versioned[2]) if versioned else name
    if texts[1:] == ["--version"] and _only_tells_version(program):
        return [Part(" ".join(texts), Risk.SAFE)]
    if name in (*_SHELLS, "eval", "trap"):
        return _judge_shell(words, place)
    if name == "git":
        return [_judge_git(words, place)]
    if name == "find" and any(text in _FIND_ACTIONS for text in texts):
        return _judge_find(words, place)
    if name in ("fd", "fdfind") and any(text in _FD_ACTIONS for text in texts):
        return _judge_fd(words, place)
    row, length = table.find([program, *texts[1:]])
    if isinstance(row, Wrapper):
        return _judge_wrapper(row, words[:length], words[length:], place)
    part = _judge_entry(row, words, length, place.cwds)
    has_script = any(not text.startswith("-") for text in texts[1:])
    part.obeys_input = place.stdin is not None or (program in _INTERPRETERS and not has_script)
    if row is None and program in table.programs_with_subcommands():
        _look_past_flags(part, program, words)
    if name == "sed" and not sed_only_prints(texts[1:]):
        part.raise_to(Risk.CAUTION, "its script may write or run something")
    if name in ("source", ".") and re.fullmatch(r"\S+ [\w.-]+/bin/activate", part.text):
        part.risk, part.reason = Risk.PROJECT, "it runs the project's code"
    return [part]


def _only_tells_version(program: str) -> bool:
    row, _ = table.find([program])
    if program in _VERSION_RUNS_PROJECT or (row is not None and row.risk == "destructive"):
        return False
    return program in _ANSWERS_VERSION or program in table.programs()


def _judge_entry(entry: Entry | None, words: list[Word], length: int, cwds: set[Path]) -> Part:
    texts = [word.text for word in words]
    kind = " ".join(texts[:length])
    arguments = words[length:]
    unknown = [word for word in arguments if not word.is_known]
    part = Part(" ".join(texts), Risk.SAFE, kind=kind, has_unknown_words=bool(unknown))
    if entry is None or entry.takes_paths:
        part.paths = _possible_paths(arguments, cwds)
    if entry is None:
        if texts[0] in table.programs_with_subcommands():
            part.kind = " ".join(texts[:2])
        part.raise_to(Risk.CAUTION, "it may change things")
        return part
    risk, cause = entry.judge([word.text for word in arguments if word.is_known])
    reasons = {
        Risk.PROJECT: "it runs the project's code",
        Risk.DESTRUCTIVE: "it is destructive",
        Risk.UNKNOWN: "it changes what later commands mean",
    }
    part.raise_to(risk, reasons.get(risk, "it may change things") + (cause and f" ({cause})"))
    part.sees_processes = entry.sees_processes
    lists_files = entry.lists_files or any(w.text in entry.lists_files_with for w in arguments[:1])
    part.lists_files = lists_files and not re.search(r"printf|--format", part.text)
    if unknown:
        _weigh_unknown_words(part, entry, unknown)
    return part


def _weigh_unknown_words(part: Part, entry: Entry, unknown: list[Word]) -> None:
    are_names = not entry.takes_paths or all(word.is_listing for word in unknown)
    if not (entry.ignores_arguments and are_names):
        risk = Risk.UNKNOWN if entry.can_be_destructive else Risk.CAUTION
        part.raise_to(risk, _not_known(unknown[0]))


def _not_known(word: Word) -> str:
    if word.text == "{}":
        return "its arguments are not known until it runs"
    return f"{one_line(word.text, 40)} is not known until it runs"


def _look_past_flags(part: Part, program: str, words: list[Word]) -> None:
    """Flags may come before a subcommand, as in `kubectl -n x delete`. That lowers nothing."""
    texts = [word.text for word in words]
    if len(words) > 1 and not words[1].is_known:
        part.raise_to(Risk.UNKNOWN, _not_known(words[1]))
    if len(words) > 1 and texts[1].startswith("-"):
        for start in range(2, min(len(texts), 8)):
            row, length = table.find([program, *texts[start:]])
            if isinstance(row, Entry) and length > 1 and row.risk == "destructive":
                part.raise_to(Risk.DESTRUCTIVE, "it is destructive")


def _possible_paths(arguments: list[Word], cwds: set[Path]) -> list[Path]:
    names = set()
    for word in arguments:
        if not word.is_known or not word.text or len(word.text) > 4096 or "\0" in word.text:
            continue
        text = word.text
        if "=" in text:
            names.add(text.partition("=")[2])
        if not text.startswith("-"):
            names.add(text.removeprefix("@"))
        elif not text.startswith("--") and (attached := re.search(r"[./~].*", text)):
            names.add(attached[0])
    return [resolved(cwd, name) for name in names if name for cwd in cwds]


def resolved(cwd: Path, name: str) -> Path:
    """The real path. `cwd` is real already, so only the rest needs looking at."""
    if not name.startswith("/") and ".." not in name:
        path = str(cwd)
        for step in name.split("/"):
            path = f"{path}/{step}"
            if os.path.islink(path):  # noqa: PTH114
                break
        else:
            return Path(path)
    return Path(os.path.realpath(cwd / name))


def _judge_git(words: list[Word], place: Place) -> Part:
    rest, cwds, risky = words[1:], place.cwds, ""
    while rest and rest[0].text.startswith("-"):
        flag, *value = rest[: 2 if rest[0].text in _GIT_VALUE_FLAGS else 1]
        rest = rest[1 + len(value) :]
        if flag.text == "-C" and value and value[0].is_known:
            cwds = {resolved(cwd, value[0].text) for cwd in cwds}
        elif flag.text not in _GIT_SWITCHES:
            risky = flag.text
    plain = [words[0], *rest]
    row, length = table.find([word.text for word in plain])
    part = _judge_entry(row if isinstance(row, Entry) else None, plain, length, cwds)
    part.paths += cwds
    if rest and not rest[0].is_known:
        part.raise_to(Risk.UNKNOWN, _not_known(rest[0]))
    # `HEAD:.env` reads that file as well as its name does.
    in_commits = [Word(w.text.partition(":")[2]) for w in rest if w.is_known and ":" in w.text]
    if part.risk is Risk.SAFE:
        part.paths += _possible_paths(in_commits, cwds)
    if part.risk is Risk.SAFE and any(gitsettings.runs_programs(cwd) for cwd in cwds):
        part.raise_to(Risk.PROJECT, "this repository's git settings run programs")
        part.reads_if_trusted = True
    if risky:
        part.raise_to(Risk.CAUTION, f"{risky} can make git run anything")
        part.aliases.append(part.text)
        part.text, part.kind = " ".join(word.text for word in words), ""
    return part


def _judge_find(words: list[Word], place: Place) -> list[Part]:
    own: list[Word] = []
    inner: list[Part] = []
    remaining = iter(words)
    for word in remaining:
        if word.text not in _FIND_ACTIONS:
            own.append(word)
            continue
        command: list[Word] = []
        for each in remaining:
            if each.text == ";" or (each.text == "+" and command[-1:] == [_LISTED]):
                break
            command.append(_with_placeholder(each, "{}", is_listing=True))
        inner += judge(command, place)
    (part,) = _judge_named(own, place)
    part.lists_files = False
    return [part, *inner]


def _judge_fd(words: list[Word], place: Place) -> list[Part]:
    at = next(at for at, word in enumerate(words) if word.text in _FD_ACTIONS)
    own = _judge_entry(None, words, 1, place.cwds)
    return [own, *judge([*words[at + 1 :], _LISTED], place)]


def _with_placeholder(word: Word, placeholder: str, is_listing: bool) -> Word:
    if placeholder not in word.text:
        return word
    return Word(word.text, is_known=False, is_listing=is_listing and word.text == placeholder)


def _past_options(row: Wrapper, rest: list[Word]) -> tuple[list[Word], dict[str, str], str]:
    """The wrapped command, the values of the wrapper's flags, and a word that is not understood."""
    values: dict[str, str] = {}
    strange = ""
    while rest and rest[0].text.startswith("-"):
        flag, rest = rest[0].text, rest[1:]
        if flag == "--":
            break
        if flag in row.value_flags and rest:
            strange = strange if rest[0].is_known else rest[0].text
            values[flag], rest = rest[0].text, rest[1:]
        elif flag[:2] in row.value_flags or flag.partition("=")[0] in row.value_flags:
            values[flag[:2]] = flag[2:]
        elif flag not in row.switches:
            strange = flag
    strange = next((word.text for word in rest[: row.operands] if not word.is_known), strange)
    rest = rest[row.operands :]
    if rest and re.match(r"-|[^=]*\s", rest[0].text):
        strange = rest[0].text  # no program's name, as in `flock f -c 'rm x'`
    return rest, values, strange


def _judge_wrapper(row: Wrapper, name: list[Word], rest: list[Word], place: Place) -> list[Part]:
    written = [*name, *rest]
    kind = " ".join(word.text for word in name)
    rest, values, strange = _past_options(row, rest)
    prefix = " ".join(word.text for word in written[: len(written) - len(rest)])
    if kind == "xargs":
        rest = _with_xargs_input(
            rest, values.get("-I"), place.stdin_is_listing and "-d" not in values
        )
    parts = judge(rest, place) if rest else [Part(prefix, Risk.SAFE)]
    risk = Risk[row.risk.upper()]
    parts[0].may_run_anything |= bool(strange) or risk is Risk.UNKNOWN
    if strange:
        _put_behind(parts, prefix, Risk.UNKNOWN, f"it is not known what {kind} {strange} does")
    elif risk > Risk.SAFE:
        _put_behind(parts, prefix if rest else "", risk, f"it runs through {kind}")
    if rest and rest[0].text == "cd":
        parts[0].raise_to(Risk.UNKNOWN, "the directory after it is not known")
    return parts


def _with_xargs_input(words: list[Word], placeholder: str | None, is_listing: bool) -> list[Word]:
    if placeholder:
        return [_with_placeholder(word, placeholder, is_listing) for word in words]
    return [*(words or [Word("echo")]), Word("{}", is_known=False, is_listing=is_listing)]


def _put_behind(parts: list[Part], prefix: str, risk: Risk, reason: str) -> None:
    """A rule that allows a command does not also allow it behind this prefix."""
    for part in parts:
        part.raise_to(risk, reason)
        part.aliases.append(part.text)
        part.text, part.kind = f"{prefix} {part.text}".strip(), f"{prefix} {part.kind}".strip()


def _judge_shell(words: list[Word], place: Place) -> list[Part]:
    name, arguments = words[0].text, words[1:]
    part = _judge_entry(None, words, 1, place.cwds)
    part.kind = ""
    operands = [word for word in arguments if not _SHELL_FLAG.match(word.text)]
    flags = [word.text for word in arguments if _SHELL_FLAG.match(word.text)]
    takes_string = any(re.fullmatch(r"-[a-z]*c[a-z]*", flag) for flag in flags)
    if name == "eval":
        script: Word | None = Word(" ".join(word.text for word in arguments))
    elif takes_string or name == "trap":
        script = operands[0] if operands else None
    elif operands and "-s" not in flags:
        return [part]  # a script file, like any other program
    else:
        script = None if place.stdin is None else Word(place.stdin)
    inner = (
        place.parse(script.text if script.is_known else script.text.strip("\"'")) if script else []
    )
    is_plain = name in ("sh", "bash") and all(re.fullmatch(r"-[ceux]+", flag) for flag in flags)
    if script and script.is_known and is_plain and takes_string and inner:
        return inner
    is_known = script is not None and script.is_known and takes_string
    if is_known:
        part.raise_to(Risk.CAUTION, "it starts a shell with its own settings")
    else:
        part.raise_to(Risk.UNKNOWN, "it runs code that is not known in advance")
        part.may_run_anything = True
    return [part, *inner]
