"""Find the programs that a command line really runs.

This only picks filters, and never decides what may run, so a rough reading of the shell will do.
What it cannot read counts as exact, and is left alone.
"""

import re
from collections.abc import Iterator

import msgspec

_MAX_CHARACTERS = 10_000
_TOKEN = re.compile(
    r"(?P<space>[ \t]+|\\\n|\#[^\n]*)"
    r"|(?P<unreadable><<)"
    r"|(?P<redirect>(?:\d*[<>]|&>)[>&|]?(?!\())"
    r"|(?P<operator>[;&|()`\n<>])"
    r"""|(?P<word>(?:[^\s;&|()`<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")++)""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"\w+=")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_EXACT_PROGRAMS = _names(
    "cat tac bat zcat head tail less more nl sed awk gawk grep egrep fgrep zgrep rg ag ack jq yq "
    "diff cmp comm cut sort uniq tr paste column fold od xxd hexdump strings base64 ls tree find "
    "fd curl man printenv sqlite3 psql mysql xzcat bzcat zstdcat iconv xmllint json.tool"
)
_EXACT_GIT = _names(
    "diff show log blame grep cat-file format-patch diff-tree diff-index diff-files range-diff "
    "ls-files ls-tree stash config reflog"
)
_EXACT_OPTION = re.compile(
    r" (?:--(?:json|diff|help|version|porcelain|patch|dry-run|just-print|show-?[cC]onfig)\b"
    r"|-json\b|(?:-o|-f|--[\w-]*(?:format|output|reporter))[= ]?(?:json|yaml|xml|sarif|csv))"
)
# Subcommands that print a document.
_EXACT_SUBCOMMAND = re.compile(
    r"(?:helm (?:template|get|show)|(?:tofu|terraform) (?:output|show|state|console)"
    r"|(?:docker|podman)(?: \w+)? inspect|docker[ -]compose\b.* config|systemctl\b.* (?:cat|show)"
    r"|gh (?:api|pr diff)|(?:hg|svn|jj|kubectl) (?:diff|cat)|go doc|ollama run)(?: |$)"
)
# Options that send a file's content to the output.
_PRINTS_FILE = re.compile(
    r"(?:gzip|gunzip|xz|bzip2|zstd)\b.* (?:-[a-z]*c|--stdout)|unzip\b.* -[a-z]*[pc]"
    r"|tar\b.* (?:-[a-zA-Z]*O|--to-stdout)|wget\b.* -[a-z]*O ?-(?: |$)"
)
# They run a command that is somewhere in their arguments.
_CARRIERS = _names(
    "ssh docker docker-compose podman kubectl gcloud mise xargs parallel watch sh bash zsh dash "
    "eval su"
)
# They print nothing, or nothing that a filter would take for noise.
_BYSTANDERS = _names(
    "cd pushd popd export unset set source . true false : echo printf sleep tee mkdir rm touch "
    "nproc pwd exit for done fi } [ [[ test"
)
_KEYWORDS = _names("if then else elif while until do ! {")
# For each, its options that take a value.
_WRAPPERS = {
    "timeout": _names("-s -k --signal --kill-after"),
    "env": _names("-u -C --unset --chdir"),
    "sudo": _names("-u -g"),
    "nice": _names("-n"),
    "time": _names("-f -o"),
    "stdbuf": _names("-i -o -e"),
    "npx": _names("-p --package"),
    "npm exec": _names("-p --package -w --workspace"),
    "uvx": _names("--from --with -p --python"),
    "uv run": _names(
        "--with --with-requirements -p --python --project --directory --package --group --extra "
        "--env-file --only-group --no-group"
    ),
    **dict.fromkeys(("command", "exec", "nohup", "bunx", "pnpx", "busybox"), _names("")),
    **dict.fromkeys(("poetry run", "pdm run", "pipenv run", "pipx run", "hatch run"), _names("")),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "bundle exec"), _names("")),
}
# `yarn jest` and `pnpm tsc` run the package's own program.
_NODE_PROGRAMS = _names("jest vitest eslint tsc biome oxlint nx turbo markdownlint")
_NODE_RUNNERS = _names("npm pnpm yarn nx turbo")
_TASK_RUNNERS = _names("make gmake just task mise")
_TEST_TASK = re.compile(r"(?:^|[ :_=-])(?:tests?|jest|vitest|check|coverage)\b|^t$")
_PYTHON_VALUED = _names("-W -X")
_GIT_VALUED = _names("-C -c --git-dir --work-tree")
_HAS_SUBCOMMANDS = _names("git go cargo npm pnpm yarn pip uv poetry docker kubectl dotnet helm gh")


class Command(msgspec.Struct, frozen=True):
    program: str
    arguments: list[str]
    # With its folder and the programs that wrap it.
    typed: str = ""

    @property
    def text(self) -> str:
        return " ".join([self.program, *self.arguments]).replace("\n", " ")

    @property
    def label(self) -> str:
        first = "".join(self.arguments[:1])
        is_subcommand = self.program in _HAS_SUBCOMMANDS and first.isalpha()
        return f"{self.program} {first}" if is_subcommand else self.program

    @property
    def is_exact(self) -> bool:
        if self.program in _EXACT_PROGRAMS or _EXACT_OPTION.search(self.text):
            return True
        if _EXACT_SUBCOMMAND.match(self.text) or _PRINTS_FILE.match(self.text):
            return True
        if self.program == "git":
            return not _EXACT_GIT.isdisjoint(self.arguments[:1])
        if self.program in ("make", "just"):
            return "-n" in self.arguments
        return self.program in _CARRIERS and _mentions_exact(" ".join(self.arguments))

    @property
    def likely_test_runners(self) -> list["Command"]:
        """What `npm test` or `make check` may be running. Only the project's files could tell."""
        if not _TEST_TASK.search(" ".join(self.arguments)):
            return []
        for_node = [Command("jest", []), Command("vitest", [])]
        if self.program in _TASK_RUNNERS:
            others = [Command("pytest", []), Command("go", ["test"]), Command("cargo", ["test"])]
            return for_node + others
        return for_node if self.program in _NODE_RUNNERS else []


class CommandLine(msgspec.Struct, frozen=True):
    commands: list[Command]
    # The point of its output is the exact text.
    is_exact: bool

    @property
    def label(self) -> str:
        labels = dict.fromkeys(command.label for command in self.commands)
        return ", ".join(labels)[:60] or "shell"


def parse(line: str) -> CommandLine:
    try:
        parts = list(_simple_commands(line))
    except ValueError:
        return CommandLine([], is_exact=True)
    found = [command for words in parts if (command := _real_command(words))]
    commands = [command for command in found if command.program not in _BYSTANDERS]
    quoted = [word for words in parts for word in words if "$(" in word or "`" in word]
    is_exact = any(each.is_exact for each in commands) or any(map(_mentions_exact, quoted))
    return CommandLine(commands, is_exact or not commands)


def _simple_commands(line: str) -> Iterator[list[str]]:
    words: list[str] = []
    is_target = False
    at = 0
    while at < len(line):
        token = _TOKEN.match(line, at)
        if token is None or token.lastgroup == "unreadable" or len(line) > _MAX_CHARACTERS:
            raise ValueError(line)
        at = token.end()
        if token.lastgroup == "operator":
            yield words
            words = []
        elif token.lastgroup == "word" and not is_target:
            words.append(re.sub(r"""['"\\]""", "", token.group()))
        if token.lastgroup != "space":
            is_target = token.lastgroup == "redirect"
    yield words


def _real_command(words: list[str]) -> Command | None:
    typed = " ".join(words).replace("\n", " ")
    while words:
        program, rest = _program(words[0]), words[1:]
        pair = " ".join([program, *rest[:1]])
        if (
            _ASSIGNMENT.match(words[0])
            or program in _KEYWORDS
            or (program in ("yarn", "pnpm") and not _NODE_PROGRAMS.isdisjoint(rest[:1]))
        ):
            words = rest
        elif pair in _WRAPPERS:
            words = _after_options(rest[1:], _WRAPPERS[pair])
        elif program in _WRAPPERS:
            words = _after_options(rest, _WRAPPERS[program])
            if program == "timeout":
                words = words[1:]
        elif program == "python" and (module := _module(rest)):
            words = module
        else:
            arguments = _after_options(rest, _GIT_VALUED) if program == "git" else rest
            return Command(program, arguments, typed)
    return None


def _program(word: str) -> str:
    name = word.rpartition("/")[2]
    name = name.partition("@")[0] or name  # `npx eslint@9`
    versioned = re.fullmatch(r"(python|pip)[\d.]+", name)
    return versioned[1] if versioned else name


def _after_options(words: list[str], valued: frozenset[str]) -> list[str]:
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in valued else 1
    return words[at:]


def _module(arguments: list[str]) -> list[str]:
    """What follows Python's own -m."""
    rest = _after_options(arguments, _PYTHON_VALUED)
    options = arguments[: len(arguments) - len(rest)]
    return rest if options[-1:] == ["-m"] else []


def _mentions_exact(text: str) -> bool:
    words = {_program(word) for word in re.findall(r"[\w./-]+", text)}
    return bool(words & _EXACT_PROGRAMS or ("git" in words and words & _EXACT_GIT))
