"""Mail, the lines above the prompt, and @ words, each by itself."""

import asyncio
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.color import Color

from ketch import events
from ketch.config import layers
from ketch.config.paths import Paths
from ketch.frontends import typed
from ketch.frontends.completion.mentions import Mentions
from ketch.frontends.completion.offers import Word
from ketch.frontends.tui.draw import palette
from ketch.frontends.tui.reader import Reader
from ketch.frontends.tui.team import strip
from ketch.frontends.tui.team.roster import Roster
from ketch.frontends.tui.timeline import Timeline

DARK = palette.named("dark")
HOSTILE = "\x1b]52;c;AAAA\a\x1b[2J[bold]日本語\r\n\u202e" * 20


def member(name, status="working", **more):
    fields = {"session_id": name, "id": f"{name}@t", "name": name, "team": "t", "type": "qa"}
    fields |= {"model": "m", "colour": "green", "status": status, "detail": "", "depth": 1}
    fields |= {"backend": "", "cost_usd": 0.0, "worktree": None, "branch": None}
    return events.AgentStatus(**fields | {"has_unmerged_work": False, "receipt": None} | more)


def task(number, status="pending", **more):
    fields = {"id": str(number), "subject": f"Task {number}", "description": "", "active_form": ""}
    fields |= {"status": status, "owner": None, "team": None, "blocked_by": [], "metadata": {}}
    return events.TaskStatus(**fields | more)


def roster_of(agents=(), tasks=()):
    roster = Roster()
    roster.update(list(agents), list(tasks))
    return roster


def of(name, event):
    return events.AgentEvent(name, event, agent=name)


def texts(rows):
    return [" ".join(row.text.split()) for row in rows]


def transcript(timeline):
    return Reader(timeline.items).draw(80, 1000, DARK, ())[1:]


def timeline_of(happened, colours=None):
    timeline = Timeline(colours)
    for event in happened:
        timeline.take(event)
    return timeline


def test_mail_is_a_line_that_unfolds_and_takes_its_colour_when_that_is_known():
    roster = Roster()
    woken = events.TurnStarted("s", "m", "")
    first = events.MailReceived("ann", "message", "In short", "At\x1b[2J length")
    timeline = timeline_of(
        [woken, first, events.MailReceived("bob", "result", "", "Hi")], roster.colours
    )
    assert texts(transcript(timeline)) == ["▸ ann In short", "▸ bob Hi"]

    roster.update([member("ann")], [])
    timeline.items[0].toggle()

    rows = transcript(timeline)
    assert texts(rows) == ["▾ ann In short", "At length", "▸ bob Hi"]
    assert rows[0].spans[2].style == DARK.of_agents["green"]


def test_of_another_agent_only_warnings_show_and_the_same_one_once():
    warning = events.Notice("No sandbox.", "warning")
    unseen = [events.Notice("Compacted."), events.TextDelta("Hi"), events.TurnStarted("", "", "go")]
    timeline = timeline_of(
        [*(of("ann", e) for e in unseen), of("ann", warning), of("bob", warning)]
    )
    assert texts(transcript(timeline)) == ["! ann, bob: No sandbox."]


def test_each_running_agent_call_shows_the_latest_calls_of_its_own_agents():
    def delegating(prompt):
        return events.ToolStarted(prompt, "Agent", {"prompt": f"{prompt}\n"}, prompt)

    timeline = timeline_of(
        [
            *(delegating(prompt) for prompt in ("one", "two")),
            of("bob", events.TurnStarted("", "", "two")),
            of("ann", events.TurnStarted("", "", "one")),
            *(of("ann", events.ToolStarted(n, "Read", {}, n)) for n in "abc"),
            of("ann", delegating("three")),
            of("deep", events.TurnStarted("", "", "three")),
            of("deep", events.ToolStarted("d", "Grep", {}, "d")),
            of("stranger", events.ToolStarted("e", "Grep", {}, "e")),
        ]
    )
    steps = ["ann Read c", "ann Agent three", "deep Grep d"]
    assert texts(transcript(timeline)) == [
        "• Agent one",
        *steps,
        "",
        "• Agent two",
        "bob has started",
    ]

    timeline.take(events.ToolFinished("one", "Agent", "Found.", False))

    assert texts(transcript(timeline))[:2] == ["✓ Agent one Found.", ""]


def test_a_merge_names_its_files_and_its_checks():
    diff = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -0,0 +1 @@\n+x\n"
    started = events.ToolStarted("1", "MergeWork", {}, "ann")
    timeline = timeline_of([started, events.ToolFinished("1", "", "Passed: tests.", False, diff)])
    assert texts(transcript(timeline))[1:] == ["a.py", "1 + x", "Passed: tests."]


def test_the_strip_has_open_tasks_and_active_agents_and_folds_the_rest():
    done = events.Receipt(outcome="done")
    agents = [
        member("ann", detail="Parsing", cost_usd=0.254),
        member("bob", "waiting", detail="for your answer"),
        member("new", "idle"),
        member("cy", "idle", receipt=done, has_unmerged_work=True),
        member("gone", "shut down"),
        member("helper", "complete", team=None),
    ]
    tasks = [
        task(1, "completed"),
        task(2, blocked_by=["3"]),
        task(3, "in_progress", active_form="Parsing", owner="ann"),
    ]
    roster = roster_of(agents, tasks)
    assert texts(strip.draw(roster, 80, 10, DARK)) == [
        "■ 3 Parsing ann 1 of 3 done",
        "□ 2 Task 2 after 3",
        "",
        "● ann working Parsing $0.25",
        "◐ bob waiting for your answer",
        "○ not merged: cy · not started: new",
    ]

    roster.take(of("ann", events.ToolStarted("1", "Bash", {}, "make")))
    assert "● ann working Bash make $0.25" in texts(strip.draw(roster, 80, 10, DARK))
    roster.take(of("ann", events.Retrying(2, 1, "overloaded")))
    assert "● ann working Retry 2: overloaded $0.25" in texts(strip.draw(roster, 80, 10, DARK))


def test_the_strip_is_absent_once_all_is_done():
    agents = [member("gone", "shut down"), member("helper", "complete", team=None)]
    assert strip.draw(roster_of(agents, [task(1, "completed")]), 80, 10, DARK) == []


def test_a_large_team_is_counted_and_a_failure_keeps_its_line():
    agents = [*(member(f"worker-{n}") for n in range(15)), member("last", "failed", detail="Why")]
    roster = roster_of(agents, map(task, range(1, 1001)))
    assert texts(strip.draw(roster, 80, 6, DARK))[2:] == [
        "… 998 more · 0 of 1,000 done",
        "● worker-0 working",
        "✗ last failed Why",
        "… 14 working",
    ]


@given(
    st.lists(st.sampled_from(["working", "waiting", "idle", "failed", "complete"]), max_size=20),
    st.integers(0, 30),
    st.integers(8, 300),
    st.integers(-2, 40),
)
def test_the_strip_keeps_within_its_room_and_holds_only_text(states, tasks, width, height):
    agents = [member(f"a{n}", s, detail=HOSTILE, cost_usd=n) for n, s in enumerate(states)]
    board = [task(n, subject=HOSTILE, owner="a0", blocked_by=["1"] * n) for n in range(tasks)]
    roster = roster_of(agents, board)
    roster.take(of("a0", events.ToolStarted("1", HOSTILE, {}, HOSTILE)))
    drawn = strip.draw(roster, width, height, DARK)
    assert len(drawn) <= max(0, min(height, strip.MAX_ROWS))
    assert all(cell_len(row.text) <= width and row.text.isprintable() for row in drawn)


@pytest.mark.parametrize("name", sorted(set(palette.names()) - {palette.TERMINAL_THEME}))
def test_agents_colours_differ_and_are_readable_in_every_theme(name):
    colours = palette.named(name)
    background = Color.from_rich_color(colours.base.bgcolor)
    own = {Color.from_rich_color(style.color) for style in colours.of_agents.values()}
    assert len(own) == 6
    assert min(palette.contrast(each, background) for each in own) >= 4.5


@pytest.fixture
def config(agent):
    return layers.load(Paths.discover(agent.project, os.environ), os.environ, {})


def test_offers_have_agents_beside_files_and_a_file_wins_its_name(agent, config):
    for name in ["explore", *(f"src/back{n}.py" for n in range(20))]:
        agent.write(name, "")

    def offered(text):
        word = Word(0, len(text), text)
        offers = asyncio.run(Mentions(config).offers(word, agent.project, {"bob": "idle"}))
        return [each.label for each in offers]

    first_rows = offered("@back")[:8]
    assert [label[0] == "@" for label in first_rows] == [False] * 5 + [True] * 3
    assert offered("@b")[:2] == ["@bob", "src/back0.py"]
    assert offered("@explore") == ["explore"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("@explore the parser", "explore"),
        ("Ask (@Explore), then @review. And @explore!", "explore and review"),
        ("@mine does it", "mine"),
        ("@plan is a file, @qa a member, @nobody nobody, and me@explore an address", None),
    ],
)
def test_a_named_type_of_agent_is_handed_the_work(agent, config, text, named):
    agent.write("plan", "")
    agent.write(agent.home / "agents/mine.md", "Be mine.")
    added = typed.handover(text, agent.project, config, ["qa"])
    assert added.endswith(f"subagent_type {named}.") if named else added == ""


def test_a_one_shot_prompt_hands_over_too_but_not_for_what_is_piped_in(agent, model):
    model.script("Done.")
    agent.run("Ask @explore.", stdin="@review")
    assert model.last.user_text.endswith("with the Agent tool, to subagent_type explore.")


def test_a_prompt_that_names_only_files_loads_no_agents(agent):
    agent.write("a", "")
    code = (
        "import sys, pathlib; from ketch.frontends import typed;"
        "typed.handover('see @a.', pathlib.Path(), None, []);"
        "assert 'ketch.features.guides.agents' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=agent.project, check=True)
