"""What a long session is billed with each saving on and off, and what a step takes as it grows.

    python bench/context.py bill [VARIANT...]   300 steps over click's source, from PyPI
    python bench/context.py step                a step at 20 and at 2,000 messages

The model is scripted. The tools, git and the package's tests are real.
"""

import asyncio
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec
from click_source import PACKAGE, TEST_ENVIRON, change, fetch, git

import ketch
from ketch.events import ReplyFinished, ToolFinished

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.counting import CountingModel
from support.model import KEY, Call, Reply, ScriptedModel, call

# Kept between runs, since finding them takes minutes.
FOUND_BUGS = Path(__file__).parents[1] / ".tools" / f"bugs-in-{PACKAGE}.json"
MODEL = "claude-sonnet-5-5"
WINDOW = 200_000
TASKS = 20
MOST_FAILURES = 20
CACHED, STORED, WRITTEN = 0.1, 1.25, 5
SUMMARY_TOKENS = 2000
FLIPS = {" is None": " is not None", " == ": " != ", "if not ": "if "}
ALL_OFF = {"outputFilter": False, "shortRereads": False, "clearResults": False}
VARIANTS = {
    "all-off": ALL_OFF | {"autoCompact": False},
    "defaults": {},
    "no-filters": {"outputFilter": False},
    "no-rereads": {"shortRereads": False},
    "no-clearing": {"clearResults": False},
    "code-minimal": {"codeFilterLevel": "minimal"},
    "code-aggressive": {"codeFilterLevel": "aggressive"},
}


@dataclass
class Bug:
    path: str
    line: int
    right: str
    wrong: str
    function: str
    failing_test: str = ""


def candidates(project: Path) -> Iterator[Bug]:
    for file in sorted(project.glob("src/click/*.py")):
        text, function = file.read_text(), ""
        for number, line in enumerate(text.splitlines(), 1):
            if found := re.match(r"\s*def (\w+)", line):
                function = found[1]
            flip = next((flip for flip in FLIPS if flip in line), None)
            if flip and function and line.lstrip().startswith("if ") and text.count(line) == 1:
                wrong = line.replace(flip, FLIPS[flip], 1)
                if wrong not in text:
                    yield Bug(str(file.relative_to(project)), number, line, wrong, function)


def failing_tests(project: Path) -> set[str]:
    command = ["pytest", "-q", "--tb=no", "--timeout=5", f"--maxfail={2 * MOST_FAILURES}"]
    done = subprocess.run(
        command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return set(re.findall(r"(?m)^FAILED (\S+)", done.stdout))


def find_bugs(project: Path) -> list[Bug]:
    """Conditions that, turned round, fail a few of the package's own tests."""
    bugs, pool, already = [], list(candidates(project)), failing_tests(project)
    random.Random(0).shuffle(pool)
    while len(bugs) < TASKS:
        bug = pool.pop()
        change(project, bug.path, bug.right, bug.wrong)
        failing = failing_tests(project) - already
        git(project, "checkout", ".")
        if 0 < len(failing) <= MOST_FAILURES:
            bug.failing_test = min(failing).partition("[")[0]
            bugs.append(bug)
    return bugs


def steps_for(bug: Bug, number: int, neighbour: str) -> list[Reply]:
    """Fifteen steps: reproduce, look around, probe, mend, check and commit."""

    def bash(command: str) -> Call:
        return call("Bash", command=command)

    def edit(old: str, new: str) -> Call:
        return call("Edit", file_path=bug.path, old_string=old, new_string=new)

    tests, name = bug.failing_test.split("::")[0], bug.failing_test.split("::")[-1]
    probed = f"{bug.wrong}  # is this the right way round?"
    calls = [
        bash("pytest"),
        call("Grep", pattern=f"def {name}\\b", path=tests, output_mode="content", **{"-A": 30}),
        call("Grep", pattern=f"def {bug.function}\\b", path="src", output_mode="content"),
        call("Read", file_path=bug.path),
        call("Read", file_path=neighbour),
        bash(f"git log --oneline -5 -- {bug.path}"),
        call("Read", file_path=bug.path, offset=max(1, bug.line - 40), limit=80),
        edit(bug.wrong, probed),
        bash(f"pytest -x {bug.failing_test}"),
        edit(probed, bug.right),
        call("Read", file_path=bug.path) if number % 3 == 0 else bash("git status"),
        bash(f"pytest -v {tests}"),
        bash("git diff"),
        bash(f"git -c user.name=b -c user.email=b@example.com commit -am 'Mend {bug.function}'"),
    ]
    remark = "That narrows it down. I will check the next thing that could explain the failure."
    closing_words = f"The condition in `{bug.function}` was the wrong way round. It is mended."
    return [*(Reply(remark, [each]) for each in calls), Reply(closing_words)]


@contextmanager
def serving(model: ScriptedModel, home: Path) -> Iterator[None]:
    os.environ.update(KETCH_HOME=str(home), ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY=KEY)
    with closing(model):
        yield
    assert not model.refusals, model.refusals


def session_in(project: Path, settings: dict) -> ketch.Session:
    return ketch.Session(
        cwd=project, model=MODEL, permission_mode="bypassPermissions", settings=settings
    )


async def episode(project: Path, bugs: list[Bug], model: CountingModel, settings: dict) -> int:
    """Returns how often the first test run showed the model the failing test."""
    chance, sightings = random.Random(0), 0
    modules = sorted({bug.path for bug in bugs})
    settings = settings | {"autoMemoryExtract": False}  # the script has no answer for it
    settings |= {"models": {MODEL: {"contextWindow": WINDOW}}}
    async with session_in(project, settings) as session:
        for number, bug in enumerate(bugs):
            change(project, bug.path, bug.right, bug.wrong)
            git(project, "commit", "-qam", f"Rework {bug.function}")
            neighbour = chance.choice([each for each in modules if each != bug.path])
            model.script(*steps_for(bug, number, neighbour))
            events = [event async for event in session.prompt("A test broke. Mend and commit.")]
            assert events[-1].outcome == "done", events[-1].error
            first, *results = [event for event in events if isinstance(event, ToolFinished)]
            sightings += bug.failing_test.split("::")[-1] in first.text
            assert not results[-1].is_error, results[-1].text
            model.requests.clear()
    return sightings


def bill(folder: Path, names: list[str]) -> None:
    tools = Path(sys.executable).parent
    os.environ.update(PATH=f"{tools}:{os.environ['PATH']}", PYTHONDONTWRITEBYTECODE="1")
    source = fetch(folder)
    os.environ.update(TEST_ENVIRON)
    if not FOUND_BUGS.exists():
        FOUND_BUGS.parent.mkdir(exist_ok=True)
        FOUND_BUGS.write_bytes(msgspec.json.encode(find_bugs(source)))
    bugs, first = msgspec.json.decode(FOUND_BUGS.read_bytes(), type=list[Bug]), 0.0
    print(
        "| Variant | Billed tokens | To the first | Largest request | Summaries | Failure shown |"
    )
    for name in names:
        project = shutil.copytree(source, folder / name / "click")
        model = CountingModel()
        model.window, model.summaries = WINDOW, ["note" * SUMMARY_TOKENS] * 100
        with serving(model, folder / name / "home"):
            sightings = asyncio.run(episode(project, bugs, model, VARIANTS[name]))
        summaries = sum(each.is_summary for each in model.bills)
        billed = sum(CACHED * b.cached + STORED * (b.tokens - b.cached) for b in model.bills)
        billed += WRITTEN * SUMMARY_TOKENS * summaries
        first, largest = first or billed, max(each.tokens for each in model.bills)
        row = f"| {name} | {billed:,.0f} | {billed / first:.2f}x | {largest:,} | {summaries} |"
        print(row, f"{sightings} of {TASKS} |", flush=True)


class InstantModel(ScriptedModel):
    """It skips the checks, whose time grows with the history."""

    def answer(self, request):
        return self.next_step(request)


async def timed_steps(project: Path, model: ScriptedModel, messages: int) -> float:
    """The median time of 40 whole steps, each with a command. The model's own time is in it."""
    filler = [Reply("Next.", [call("Glob", pattern=f"*{n}")]) for n in range(messages // 2)]
    timed = [call("Bash", command=f"echo {number}") for number in range(40)]
    model.script(*filler, "filled", *timed, "done")
    async with session_in(project, {"maxTurns": 10_000}) as session:
        assert (await session.run("Fill.")).outcome == "done"
        events = session.prompt("Go.")
        ends = [time.perf_counter() async for event in events if isinstance(event, ReplyFinished)]
    return statistics.median(later - earlier for earlier, later in pairwise(ends))


def step(folder: Path) -> None:
    git(folder, "init", "-q")
    times = {}
    for messages in (20, 2000):
        model = InstantModel()
        with serving(model, folder / ".git" / "home"):
            times[messages] = asyncio.run(timed_steps(folder, model, messages))
        print(f"{messages:,} messages: {times[messages] * 1000:.1f} ms a step")
    print(f"{times[2000] / times[20]:.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if sys.argv[1:2] == ["bill"]:
            bill(Path(temporary), sys.argv[2:] or list(VARIANTS))
        elif sys.argv[1:] == ["step"]:
            step(Path(temporary))
        else:
            sys.exit(__doc__)
