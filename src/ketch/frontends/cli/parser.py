"""Command-line arguments."""

import argparse
import math
import os
from typing import Any, NamedTuple, NoReturn, get_args

from ketch import __version__
from ketch.config import rules
from ketch.config.settings import Effort, PermissionMode, TeammateMode
from ketch.errors import UsageError


class Subcommand(NamedTuple):
    module: str
    summary: str


SUBCOMMANDS = {
    "run": Subcommand("run", "run one turn and exit"),
    "web": Subcommand("web_command", "use ketch in a browser"),
    "serve": Subcommand("serve_command", "serve the HTTP API"),
    "acp": Subcommand("acp_command", "serve an editor, by the Agent Client Protocol"),
    "config": Subcommand("config_command", "show or change settings"),
    "session": Subcommand("session_command", "list, show, diff, undo, export or delete sessions"),
    "models": Subcommand("models_command", "list the models within reach, with their prices"),
    "auth": Subcommand("auth_command", "log in to providers, or show which keys are in use"),
    "usage": Subcommand("usage_command", "show tokens and cost by day, model or project"),
    "agents": Subcommand("agents_command", "list the agents"),
    "team": Subcommand("team_command", "list, show, follow, compare or clean up teams"),
    "launch": Subcommand("launch_command", "start an agent, ketch's own or another vendor's"),
    "ps": Subcommand("ps_command", "list the sessions that are running"),
    "send": Subcommand("send_command", "send a message to a running session"),
    "attach": Subcommand("attach_command", "return to a detached session"),
    "cron": Subcommand("cron_command", "run prompts on a schedule"),
    "batch": Subcommand("batch_command", "run many prompts, each on a branch of its own"),
    "fleet": Subcommand("fleet_command", "run jobs on many machines"),
    "harness": Subcommand("harness_command", "list, check or run harnesses"),
    "analyze": Subcommand("analyze_command", "answer a question about inputs of any size"),
    "skills": Subcommand("skills_command", "list the skills, or install some"),
    "memory": Subcommand("memory_command", "list, show, search or delete memories"),
    "mcp": Subcommand("mcp_command", "add, list or remove MCP servers, or be one"),
    "code": Subcommand("code_command", "search the code's symbols, references and calls"),
    "screenshot": Subcommand("screenshot_command", "save a login for the Screenshot tool"),
    "import": Subcommand("import_command", "bring settings over from another agent"),
    "permissions": Subcommand("permissions_command", "list the rules, or explain a verdict"),
    "trust": Subcommand("trust_command", "let this project's settings apply"),
    "audit": Subcommand("audit_command", "list tool calls, and who allowed each"),
    "gain": Subcommand("gain_command", "show what output filters have saved"),
    "init": Subcommand("init_command", "add ketch's files to this project"),
    "doctor": Subcommand("doctor_command", "check the installation and the settings"),
    "completion": Subcommand("completion_command", "print completions for bash, zsh or fish"),
    "gc": Subcommand("gc_command", "delete old stored outputs and checkpoints"),
}
_SHARED_SWITCHES = ("-v", "--verbose", "--trust", "--bare")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # Left to itself, argparse imports shutil for this on every run.
        columns = os.get_terminal_size(1).columns if os.isatty(1) else 0
        super().__init__(prog, width=(columns or 80) - 2)


class HelpWanted(BaseException):
    """Raised in place of printing, so that completions are made from the same parsers."""

    def __init__(self, parser: "Parser") -> None:
        self.parser = parser


class _Actions(argparse._SubParsersAction):  # type: ignore[type-arg]
    def add_parser(self, name: str, **options: Any) -> Any:
        """An action's own help starts with what the list of actions says of it."""
        if summary := options.get("help"):
            options.setdefault("description", f"{summary[:1].upper()}{summary[1:]}.")
        return super().add_parser(name, **options)


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str = "", epilog: str = "", **_more: object) -> None:
        super().__init__(
            prog=prog,
            description=description,
            epilog=epilog,
            allow_abbrev=False,  # or each new flag could break a script
            formatter_class=_Formatter,
        )
        self.register("action", "parsers", _Actions)

    def error(self, message: str) -> NoReturn:
        actions = next((each.choices for each in self._actions if each.metavar == "ACTION"), None)
        if actions and message.endswith("required: ACTION"):
            message = f"name an action: {', '.join(actions)}"
        raise UsageError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")

    def print_help(self, file: object = None) -> NoReturn:
        raise HelpWanted(self)

    def add_shared(self) -> None:
        add = self.add_argument
        add("--cwd", metavar="DIR", help="work in this folder")
        add("--trust", action="store_true", help="trust the project, for this run")
        add("--bare", action="store_true", help="ignore the settings and extensions in home")
        add("-v", "--verbose", action="store_true", help="show more, and log tracebacks")

    def add_permissions(self) -> None:
        add = self.add_argument
        modes = get_args(PermissionMode)
        add("--permission-mode", choices=modes, metavar="MODE", help=", ".join(modes))
        add(
            *("--yolo", "--dangerously-skip-permissions"),
            dest="permission_mode",
            action="store_const",
            const="bypassPermissions",
            help="run every call without asking",
        )
        for verb, flag in (("allow", "allowed"), ("refuse", "disallowed")):
            add(
                *(f"--{flag}-tools", f"--{flag}Tools"),
                action="extend",
                type=rules.split_short_forms,
                default=[],
                metavar="RULES",
                help=f'{verb} calls that match, as in "Edit,Bash(git *)"',
            )


def permission_settings(options: argparse.Namespace) -> dict[str, object]:
    lists = {"allow": options.allowed_tools, "deny": options.disallowed_tools}
    named = {
        "permissionMode": options.permission_mode,
        "permissions": any(lists.values()) and lists,
    }
    return {key: value for key, value in named.items() if value}


def split_subcommand(arguments: list[str]) -> tuple[str, list[str]]:
    """The subcommand and its arguments. Shared flags that come before it are moved behind."""
    if arguments[:1] == ["help"] and set(arguments[1:2]) <= SUBCOMMANDS.keys():
        arguments = [*arguments[1:], "--help"]
    flags = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if "--headless" in flags:
        return "serve", [word for word in arguments if word not in ("--headless", "serve")]
    at = 0
    while at < len(arguments):
        word = arguments[at]
        if word == "run":
            return word, ["--print", *arguments[:at], *arguments[at + 1 :]]
        if word in SUBCOMMANDS:
            end = arguments.index("--") if "--" in arguments[at:] else len(arguments)
            return word, [*arguments[at + 1 : end], *arguments[:at], *arguments[end:]]
        if word != "--cwd" and word not in _SHARED_SWITCHES and not word.startswith("--cwd="):
            break
        at += 2 if word == "--cwd" else 1
    return "run", arguments


def run_options(arguments: list[str]) -> argparse.Namespace:
    # Split here, since parse_intermixed_args reads flags even after `--`.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = run_parser().parse_intermixed_args(arguments[:end])
    if options.prompt[:1] == ["run"] and not options.print:  # `ketch --yolo run "fix it"`
        options.prompt.pop(0)
        options.print = True
    if isinstance(options.resume, str) and len(options.resume.split()) > 1:
        options.prompt.insert(0, options.resume)  # `ketch -r "fix it"` names no session
        options.resume = True
    if options.team and len(options.team.split()) > 1:  # nor does `ketch --team "fix it"` a team
        options.prompt.insert(0, options.team)
        options.team = ""
    options.prompt = [*options.prompt, *arguments[end + 1 :]]
    return options


def run_parser() -> Parser:
    listing = "\n".join(f"  {name:<13}{each.summary}" for name, each in SUBCOMMANDS.items())
    parser = Parser(
        "ketch",
        "A coding agent. With a prompt it runs one turn and exits; without one it is interactive.",
        f"subcommands:\n{listing}",
    )
    parser.usage = "ketch [options] [prompt]\n       ketch SUBCOMMAND ..."
    add = parser.add_argument
    add("prompt", nargs="*", help="piped text is appended to it; - waits for the pipe")
    add("-p", "--print", action="store_true", help="run one turn and exit")
    add("--model", help="a tier (sonnet), an id, provider/model, or local")
    add("--agent", metavar="NAME", help="let this agent lead, such as plan or review")
    add("--team", nargs="?", const="", metavar="TEMPLATE", help="lead a team of agents")
    where = get_args(TeammateMode)
    add("--teammate-mode", choices=where, metavar="MODE", help=", ".join(where))
    add("--effort", choices=get_args(Effort), metavar="LEVEL", help=", ".join(get_args(Effort)))
    add("-r", "--resume", nargs="?", const=True, metavar="ID", help="resume by id or prefix")
    add("-c", "--continue", dest="latest", action="store_true", help="resume the latest session")
    add("--new", action="store_true", help="start a new session, despite -c or -r")
    add("--fork", action="store_true", help="work on a copy of the resumed session")
    parser.add_permissions()
    add("--max-turns", type=_count, metavar="N", help="stop after N model calls")
    add("--budget", type=dollars, metavar="USD", help="stop once this much is spent")
    add("--timeout", type=_seconds, metavar="TIME", help="stop after 90, 90s, 5m or 1h")
    add("--until", metavar="COMMAND", help="keep working until this command passes")
    add("--mcp-config", action="append", default=[], metavar="FILE", help="more MCP servers")
    add("--add-dir", action="append", default=[], metavar="DIR", help="also work in DIR")
    add("--context", metavar="NAME", help="dev, review, research, or a file")
    add("--append-system-prompt", metavar="TEXT", help="add to the system prompt")
    formats = ("text", "json", "stream-json")
    add(
        "--output-format",
        choices=formats,
        default="text",
        metavar="FORMAT",
        help=", ".join(formats),
    )
    add("--json-schema", metavar="FILE", help="the answer must fit this schema: a file, or JSON")
    add("--detach", action="store_true", help="leave it running without a terminal")
    add("--headless", action="store_true", help="serve the HTTP API, as `ketch serve` does")
    add("--version", action="version", version=f"ketch {__version__}")
    parser.add_shared()
    return parser


def _positive(text: str, expected: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number <= 1e9:
        raise argparse.ArgumentTypeError(f"expected {expected} above 0")
    return number


def _count(text: str) -> int:
    return int(_positive(text if text.isdecimal() else "", "a whole number"))


def dollars(text: str) -> float:
    return _positive(text.removeprefix("$"), "an amount")


def _seconds(text: str) -> float:
    scale = {"s": 1, "m": 60, "h": 3600}.get(text[-1:])
    return _positive(text[:-1] if scale else text, "a time, such as 90 or 5m,") * (scale or 1)
