"""Hold typed text to the rules that restrict Bash.

Keystrokes are no command line that could be parsed, so this errs towards asking.
"""

import glob
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from ketch.config.paths import absolute
from ketch.config.rules import Rule
from ketch.engine.tools import Decision
from ketch.engine.workspace import Workspace
from ketch.features.terminal.keeper import Process

_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "nu", "pwsh"}
# Each may have a shell behind it that is out of sight.
_RELAYS = {"ssh", "mosh", "su", "sudo", "doas", "docker", "podman", "kubectl", "tmux", "screen"}
_INDIRECT = {"eval", "alias", "source", "fc", "xargs", "hash", "bind", *_SHELLS}
# Expansions, history, and the keys that edit or complete a line.
_UNKNOWABLE = re.compile(r"[$`\\*?\[{!^\x00-\x09\x0b-\x1f\x7f]")
_SEPARATORS = re.compile(r"[;&|(){}`!\x00-\x08\x0a-\x1f]")
_QUOTING = re.compile(r"\\\n|['\"\\]")


def holds_shell(processes: list[Process]) -> bool:
    """Whether a shell may read what is typed, now or once its current command has ended."""
    for process in processes:
        name = Path(process.words[0]).name.lstrip("-")
        options = [word for word in process.words[1:3] if word != "--norc"]
        if name in _RELAYS or (name in _SHELLS and options[:1] != ["-c"]):
            return True
    return False


def judge(typed: str, rules: list[Rule], in_shell: bool) -> Decision | None:
    """`rules` deny or ask. None means that they have nothing against the text."""
    plain = _QUOTING.sub("", typed.replace("\r\n", "\n"))
    pieces = {*plain.splitlines(), *_SEPARATORS.split(plain)}
    commands = [" ".join(piece.split()) for piece in pieces]
    for rule in sorted(rules, key=lambda each: each.behavior != "deny"):
        if _matches(rule, commands, at_any_word=in_shell):
            return Decision(rule.behavior, "rule", f"the typed text matches the rule {rule}")
    if not in_shell:
        return None
    words = {word.rpartition("/")[2] for command in commands for word in command.split()}
    is_unknowable = _UNKNOWABLE.search(typed) or words & _INDIRECT
    for rule in rules:
        if is_unknowable or _resembles(rule, plain):
            reason = f"what the shell will make of this is not known, so the rule {rule} may apply"
            return Decision("ask", "rule", reason)
    return None


def of_hidden_paths(typed: str, workdir: Path, workspace: Workspace) -> Decision | None:
    """It blocks."""
    plain = _SEPARATORS.sub(" ", _QUOTING.sub("", typed))
    for word in set(re.findall(r"[^\s<>=]+", plain)) if workspace.hidden else ():
        path = absolute(word, workdir)
        if os.path.lexists(path) and (rule := workspace.hidden_by(path)):
            return Decision("deny", "rule", f"{word} matches the rule {rule}")
    return None


def _pattern(rule: Rule) -> str:
    return re.sub(r":\*$", " *", " ".join((rule.pattern or "*").split()))


def _matches(rule: Rule, commands: list[str], at_any_word: bool) -> bool:
    pattern = _pattern(rule)
    starts = ("", "* ", "*/") if at_any_word else ("",)
    for reading in {pattern, pattern.removesuffix(" *")}:
        pieces = [_QUOTING.sub("", piece) for piece in re.split(r"(?<!\\)\*", reading)]
        wildcard = "*".join(map(glob.escape, pieces))
        if any(fnmatchcase(each, start + wildcard) for each in commands for start in starts):
            return True
    return False


def _resembles(rule: Rule, text: str) -> bool:
    """The rule's words come in order, as those of `git push` do in `git -C app push`."""
    words = _pattern(rule).replace("*", " ").split()
    return fnmatchcase(text, "*".join(["", *map(glob.escape, words), ""]))
