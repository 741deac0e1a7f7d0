"""Tell a lesson from what happened, and when one applies. No model is asked."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from ketch.engine import words
from ketch.engine.runtime import Lesson
from ketch.text import one_line

MAX_COMMAND_CHARACTERS = 200
_MAX_CORRECTION_CHARACTERS = 600
_LOOKED_AT_CHARACTERS = 20_000
_STEM = 6
_PATTERN_WORDS = 8
# A sentence that lays down a rule, and does not only describe something or redirect this task.
_RULE = (
    r"(?i)^(?:(?:no|nope|wrong|stop|please|actually|and|but|remember)\W+)*"
    r"(?:(?:we|you should|you must) )?"
    r"(?:always|never(?! ?mind)|from now on|(?:don'?t|do not) (?:ever|use)"
    r"|use \S.{0,60}?(?:,? not| instead of) )"
)
_OF_ANY_RULE = {"always", "never", "now", "ever", "instead", "please", "actually", "wrong", "stop"}
_OF_ANY_RULE |= {"nope", "remember", "here", "project", "repo", "dont"}
_SIGN = r"(?i)error|fail|fatal|not found|no such|no module|cannot|denied|refused|unknown|missing"


def from_correction(prompt: str, earlier_prompt: str) -> Lesson | None:
    if len(prompt) > _MAX_CORRECTION_CHARACTERS:
        return None
    sentences = [
        each.strip() for each in re.split(r"(?<=[.!?])\s+|\n", prompt.replace("\u2019", "'"))
    ]
    rule = next((each for each in sentences if re.match(_RULE, each) and each[-1] != "?"), "")
    own = [word for word in words.telling(rule) if word not in _OF_ANY_RULE and len(word) > 1]
    if not own:
        return None
    # The request that went wrong is the likeliest to come again.
    request = " ".join(words.telling(earlier_prompt[:200])[:1])
    pattern = " | ".join(dict.fromkeys(filter(None, [*own[:_PATTERN_WORDS], request])))
    return Lesson(pattern, f"The user said: {one_line(rule, 300)}", "convention")


def error_pattern(output: str) -> str:
    """The words of the line that says what went wrong, less what differs from run to run."""
    lines = [line for line in output[-_LOOKED_AT_CHARACTERS:].split("\n") if line[:1] != "["]
    line = next((each for each in reversed(lines) if re.search(_SIGN, each)), "")
    steady = re.sub(r"\S*/|\S*\d\S*|^bash:|\bline\b", " ", line[:300])
    telling = words.telling(steady)[:_PATTERN_WORDS]
    return " ".join(telling) if len(telling) > 1 else ""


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
    if re.search(r"\|\||\| *(head|tail|grep)|; *(true|echo)", later) and later != failed:
        return False  # its exit code says nothing
    has_all = set(before) <= set(after)
    is_renamed = (
        before[1:] == after[1:] and SequenceMatcher(None, before[0], after[0]).ratio() > 0.7
    )
    return has_all or is_renamed


def stems_of(text: str) -> set[str]:
    half = _LOOKED_AT_CHARACTERS // 2
    looked_at = text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}"
    return {word.removesuffix("s")[:_STEM] for word in words.of(looked_at)}


def matches(pattern: str, stems: set[str]) -> bool:
    """Parts are parted by |, and one matches if all its words are there."""
    parts = (stems_of(part) for part in pattern.split("|"))
    return any(part and part <= stems for part in parts)
