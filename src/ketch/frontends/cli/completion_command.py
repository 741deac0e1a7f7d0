"""`ketch completion`."""

from collections.abc import Iterator
from pathlib import Path

from ketch.frontends.cli import console, outline
from ketch.frontends.cli.parser import Parser

_SCRIPTS = Path(__file__).parent / "completions"
_BRANCHES = {
    "bash": "    '{key}') echo '{words}' ;;",
    "zsh": "    '{key}') print -r -- '{words}' ;;",
    "fish": "        case '{key}'; string split -n ' ' -- '{words}'",
}
_HOW = """to load them:
  bash  ketch completion bash > ~/.local/share/bash-completion/completions/ketch
  zsh   ketch completion zsh > "${fpath[1]}/_ketch"
  fish  ketch completion fish > ~/.config/fish/completions/ketch.fish"""


def main(arguments: list[str]) -> int:
    parser = Parser("ketch completion", "Print a script that completes ketch's arguments.", _HOW)
    parser.add_argument("shell", choices=_BRANCHES)
    shell = parser.parse_args(arguments).shell
    table = [_BRANCHES[shell].format(key=key, words=" ".join(words)) for key, words in _offers()]
    script = (_SCRIPTS / f"ketch.{shell}").read_text(encoding="utf-8")
    console.say(script.replace("#TABLE", "\n".join(table)).rstrip())
    return 0


def _offers() -> Iterator[tuple[str, list[str]]]:
    """What may follow each command, and each of its flags that has choices."""
    for command in outline.commands():
        yield command.line, [*command.actions, *(n for flag in command.flags for n in flag.names)]
        for flag in command.flags:
            if flag.takes_value:
                yield from ((f"{command.line}:{name}", flag.choices) for name in flag.names)
