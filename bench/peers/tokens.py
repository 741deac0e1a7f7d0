"""What each agent is billed for the same session, in which two planted bugs are mended."""

import json
from dataclasses import dataclass
from itertools import takewhile

from click_source import change, git
from stage import Stage
from support.counting import BYTES_PER_TOKEN
from support.received import Request, without_cache_marks

CACHED, STORED = 0.1, 1.25


@dataclass
class Bug:
    path: str
    function: str
    right: str
    wrong: str
    tests: str
    failing_test: str
    neighbour: str


BUGS = [
    Bug(
        "src/click/formatting.py",
        "write_dl",
        "if not second:",
        "if second:",
        "tests/test_formatting.py",
        "test_basic_functionality",
        "src/click/exceptions.py",
    ),
    Bug(
        "src/click/utils.py",
        "make_default_short_help",
        "if not words:",
        "if words:",
        "tests/test_utils.py",
        "test_make_default_short_help",
        "src/click/parser.py",
    ),
]


def steps_for(bug: Bug, stage: Stage) -> list:
    """Fifteen steps: reproduce, look around, mend, check and commit."""
    shell, read = stage.agent.shell, lambda path: stage.agent.read(stage.project / path)
    return [
        shell("git status"),
        shell(f"pytest {bug.tests}"),
        shell(f"grep -n -A 30 'def {bug.failing_test}' {bug.tests}"),
        shell(f"grep -rn {bug.function} src --include=*.py"),
        read(bug.path),
        read(bug.neighbour),
        shell(f"git log --oneline -5 -- {bug.path}"),
        shell(f"pytest -x {bug.tests}::{bug.failing_test}"),
        shell(f"sed -i 's/{bug.wrong}/{bug.right}/' {bug.path}"),
        read(bug.path),
        shell(f"pytest -v {bug.tests}::{bug.failing_test}"),
        shell(f"pytest -v {bug.tests}"),
        shell("git diff"),
        shell(f"git -c user.name=b -c user.email=b@example.com commit -am 'Mend {bug.function}'"),
        shell("git show --stat"),
    ]


def parts_of(request: Request) -> list[str]:
    """In the order in which a provider caches them."""
    body = without_cache_marks(request.body)
    parts = [body["tools"], body.get("system") or body.get("instructions")]
    for message in body.get("messages") or body["input"]:
        content = message.get("content", [message])
        parts += [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in parts]


def tokens_in(parts: list[str]) -> float:
    return sum(len(part.encode()) for part in parts) / BYTES_PER_TOKEN


def billed(requests: list[list[str]]) -> float:
    """With an ideal cache, which holds the start of every earlier request."""
    total = 0.0
    for number, parts in enumerate(requests):
        cached = max((tokens_in(_shared(parts, old)) for old in requests[:number]), default=0)
        total += CACHED * cached + STORED * (tokens_in(parts) - cached)
    return total


def _shared(parts: list[str], others: list[str]) -> list[str]:
    pairs = zip(parts, others, strict=False)
    return [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def session(stage: Stage) -> dict[str, float]:
    for bug in BUGS:
        change(stage.project, bug.path, bug.right, bug.wrong)
    git(stage.project, "commit", "-qam", "Tidy the conditions")
    steps = [step for bug in BUGS for step in steps_for(bug, stage)]
    stage.play("Some tests broke. Mend and commit.", *steps, "Both are mended.")
    requests = [parts_of(request) for request in stage.model.requests]
    for first, bug in zip(range(0, len(steps), len(steps) // len(BUGS)), BUGS, strict=True):
        _require_shown(stage, bug.failing_test, requests[first + 1 : first + 3])
        _require_shown(stage, bug.wrong, requests[first + 4 : first + 6])
    return {
        "First request, tokens": tokens_in(requests[0]),
        f"A {len(steps)}-step session, billed tokens": billed(requests),
    }


def _require_shown(stage: Stage, text: str, around_step: list[list[str]]) -> None:
    """Fewer tokens count for nothing if the model did not see what it needed."""
    before, after = around_step
    if text not in "".join(after[len(before) :]):
        raise SystemExit(f"{stage.agent.name} did not show the model {text!r}.")
