"""Put arguments into a skill or a template."""

import re

from ketch.features.guides.skills import Skill

_FOLDER = r"\$\{(?:KETCH|CLAUDE)_SKILL_DIR\}"
_PLACE = re.compile(
    r"\$ARGUMENTS\[(?P<index>\d{1,2})\]|(?P<all>\$ARGUMENTS\b|\$\{ARGUMENTS\})"
    r"|(?<![\w\\])\$(?P<digit>\d)(?!\w|[.,]\d)|(?P<folder>" + _FOLDER + ")"
)
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_INLINE_COMMAND = re.compile(r"(?<!\S)!`([^`\n]+)`")
_RUN_THEM = "(Run each !`command` above with Bash first, and read its output in its place.)"


def filled(skill: Skill, arguments: str) -> str:
    """In one pass, so that an argument which looks like a placeholder stays as it is."""
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    # Some agents count from $0, and others from $1.
    first = 0 if any(found["digit"] == "0" for found in _PLACE.finditer(skill.body)) else 1
    has_used_them = False

    def value(found: re.Match[str]) -> str:
        nonlocal has_used_them
        if found["folder"]:
            return str(skill.path.parent)
        at = int(found["index"] or 0) if not found["digit"] else int(found["digit"]) - first
        if found["digit"] and (at >= len(words) or _is_in_script(skill.body, found.start())):
            return found[0]
        has_used_them = True
        return arguments if found["all"] else "".join(words[at : at + 1])

    parts = [_PLACE.sub(value, skill.body)]
    if arguments and not has_used_them:
        parts.append(f"Arguments: {arguments}")
    if _INLINE_COMMAND.search(skill.body):
        parts.append(_RUN_THEM)  # so that they are judged like any other command
    return "\n\n".join(parts)


def with_folder(skill: Skill, text: str) -> str:
    return re.sub(_FOLDER, lambda _found: str(skill.path.parent), text)


def inline_commands(skill: Skill) -> list[str]:
    """With * where an argument goes."""
    lines = [with_folder(skill, line) for line in _INLINE_COMMAND.findall(skill.body)]
    return [_PLACE.sub("*", line) for line in lines]


def _is_in_script(body: str, at: int) -> bool:
    """As in awk '{print $1}'."""
    line = body[body.rfind("\n", 0, at) + 1 : at]
    return line.count("{") > line.count("}") and "awk" in line
