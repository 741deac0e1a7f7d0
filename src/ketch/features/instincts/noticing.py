"""Tell a lesson from what happened, and when one applies. No model is asked."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from ketch.engine import words
from ketch.engine.runtime import Lesson
from ketch.text import one_line

MAX_COMMAND_CHARACTERS = 200
_MAX_CORRECTION_CHARACTERS = 600
_LOOKED_AT_CHARACTERS = 20_000
_STEM = 6
_SAID = "The user said: "
_PATTERN_WORDS = 8
_OPENING = r"(?:(?:no|nope|wrong|stop|please|actually|and|but|remember)\W+)*(?:(?:we|you must) )?"
# An order, and no remark such as "Never seen that" or "Always fails".
_RULE = (
    rf"(?i){_OPENING}(?:(?:always|never) (?!mind|seen|been|had|\w+ed\b|\w*[^s\W]s\b)|from now on"
    r"|(?:don'?t|do not) ever|use \S.{0,60}?(?:,? not| instead of) )"
)
# These lay down a rule only in a prompt that opens with an objection.
_OBJECTION = r"(?i)\s*(no|nope|wrong|stop)[,.!:]"
_WEAKER_RULE = rf"(?i){_OPENING}(?:use (?!th[eia]|an? |it\b)|don'?t |do not )"
_FOR_THIS_TASK = (
    r"(?i)\?$|this time|for now|\byet\b|th(is|at) (one|file|line)|don'?t .* (here|it)\W*$"
)
# Words that say nothing of what a rule or a request is about.
_GENERAL = """
actually add always change check code create dont error errors ever failed failure file files fix
help here instead look make never new nope now passed please project remember repo run show stop
update write wrong
"""
_OF_ANY_RULE = frozenset(_GENERAL.split())
_NARROWS = r"skip|ignore|select|exclude|verify|help|version|dry|only|list|filter|last"
_EDITS = (
    r"\b(sed|perl|patch|tee)\b|\bgit (checkout|restore|stash|apply|reset|revert)|>|--fix|--write"
)
_SIGN = r"(?i)error|fail|fatal|not found|no such|no module|cannot|denied|refused|unknown|missing"


def from_correction(prompt: str, earlier_prompt: Callable[[], str]) -> Lesson | None:
    if len(prompt) > _MAX_CORRECTION_CHARACTERS:
        return None
    sentences = [
        each.strip() for each in re.split(r"(?<=[.!?])\s+|\n", prompt.replace("\u2019", "'"))
    ]
    forms = [_RULE, _WEAKER_RULE] if re.match(_OBJECTION, prompt) else [_RULE]
    lasting = (each for each in sentences if not re.search(_FOR_THIS_TASK, each))
    rule = next((each for each in lasting if any(re.match(form, each) for form in forms)), "")
    own = [word for word in words.telling(rule) if word not in _OF_ANY_RULE and len(word) > 1]
    if not own:
        return None
    # The request that went wrong is the likeliest to come again.
    opening = words.telling(earlier_prompt()[:200])[:1]
    request = [word for word in opening if word not in _OF_ANY_RULE]
    pattern = " | ".join(dict.fromkeys([*own[:_PATTERN_WORDS], *request]))
    return Lesson(pattern, _SAID + one_line(rule, 300), "convention")


def error_pattern(output: str) -> str:
    """The words of the line that says what went wrong, less what differs from run to run."""
    lines = [line for line in output[-_LOOKED_AT_CHARACTERS:].split("\n") if line[:1] != "["]
    causes = [line for line in lines if not re.search(r"\d+ (failed|passed|errors?)\b", line)]
    line = next((each for each in reversed(causes) if re.search(_SIGN, each)), "")
    steady = re.sub(r"\S*/|\S*\d\S*|^bash:|\bline\b", " ", line[:300])
    telling = words.telling(steady)[:_PATTERN_WORDS]
    return " ".join(telling) if len(telling) > 1 and set(telling) - _OF_ANY_RULE else ""


def from_fix(pattern: str, failed: str, between: Sequence[str], passed: str) -> Lesson | None:
    """The response holds only the agent's own commands, and nothing that a tool printed."""
    if passed == failed and between:
        steps = " and ".join(f"`{command}`" for command in between[-2:])
        return Lesson(
            pattern, f"When `{failed}` failed like this, it passed after {steps}.", "debugging"
        )
    if passed != failed and is_retry(failed, passed):
        return Lesson(
            pattern, f"When `{failed}` failed like this, `{passed}` worked.", "workaround"
        )
    return None


def is_retry(failed: str, later: str) -> bool:
    """The same job done another way: behind a launcher or a variable, or by a like program."""
    before, after = failed.split(), later.split()
    if not (before and after):
        return False
    if re.search(r"\|\||\| *(head|tail|grep)|; *(true|echo)", later) and later != failed:
        return False  # its exit code says nothing
    extras = after[len(before) :] if after[: len(before)] == before else [""]
    has_more_flags = all(each[:2] == "--" and not re.search(_NARROWS, each) for each in extras)
    is_launched = after[-len(before) :] == before and after[0] not in ("echo", "which", "type")
    is_renamed = (
        before[1:] == after[1:] and SequenceMatcher(None, before[0], after[0]).ratio() > 0.7
    )
    return has_more_flags or is_launched or is_renamed


def is_edit(command: str) -> bool:
    return re.search(_EDITS, re.sub(r"\d?> ?(&\d|/dev/null)", "", command)) is not None


def overrules(newer: str, older: str) -> bool:
    """Of two things that the person said about the same, the later one holds."""
    if not (newer.startswith(_SAID) and older.startswith(_SAID)):
        return False
    new, old = (set(words.telling(each[len(_SAID) :])) - _OF_ANY_RULE for each in (newer, older))
    return len(new & old) * 3 >= len(new | old) * 2


def stems_of(text: str) -> set[str]:
    half = _LOOKED_AT_CHARACTERS // 2
    looked_at = text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}"
    return {word.removesuffix("s")[:_STEM] for word in words.of(looked_at)}


def matches(pattern: str, stems: set[str]) -> bool:
    """Parts are parted by |, and one matches if all its words are there."""
    parts = (stems_of(part) for part in pattern.split("|"))
    return any(part and part <= stems for part in parts)
