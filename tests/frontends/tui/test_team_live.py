"""Agents and tasks in the whole UI, on a real session."""

import asyncio

import pytest
from support.cast import LEAD, Cast, Gate, Until, mail_in
from support.model import HttpError, Reply, call

from ketch.frontends.tui import bell
from ketch.frontends.tui.keys import actions, typist
from ketch.frontends.tui.prompt.draft import Image

STALL = Reply(fault="stall")
FINISHED = "\x1b]9;ketch has finished: go\a\a"
ASKS = "\x1b]9;ketch needs an answer: go\a\a"


@pytest.fixture
def model_type():
    return Cast


@pytest.fixture
def within(opened_window, monkeypatch):
    """Runs an async function of a window to its end, and returns the window."""
    monkeypatch.setattr(typist, "_PAUSE_SECONDS", 0)

    def run(steps, **options):
        async def main():
            async with opened_window(**options) as window:
                await steps(window)
            return window

        return asyncio.run(main())

    return run


def background(name):
    return call("Agent", prompt=name, name=name, run_in_background=True)


def write(name):
    return call("Write", file_path=name, content="new\n")


def test_the_panel_joins_a_reply_in_the_middle_and_follows_the_agent(agent, model, within):
    agent.write("a.txt", "alpha\n")
    gate = Gate()
    model.play(LEAD, background("ann"), background("bob"), then="Waiting.")
    model.play("ann", call("Read", file_path="a.txt"), Reply("Half of a thought", fault="stall"))
    model.play("bob", gate.holding(Reply("Looking.", [call("Glob", pattern="*.txt")])), "Found.")

    async def steps(window):
        window.send("go")
        await window.idle("2 agents working", "ann working Read a.txt")
        await window.until(lambda _: window.ui.tab.roster.activity_of(ann(window)).streamed)
        window.send("/agents")
        await window.expect("Agents · 1 of 2", "✓ Read a.txt", "Half of a thought")
        window.press("j")
        await window.expect("2 of 2", "› bob")
        gate.open()
        screen = await window.expect("Found.", "bob complete", "last run done")
        assert (screen.count("Looking."), screen.count("✓ Glob")) == (1, 1)
        window.press("o")
        await window.expect("✓ Glob *.txt\na.txt")

    def ann(window):
        return window.ui.tab.roster.agents[0]

    within(steps)


def test_a_call_that_waits_is_running_in_the_panel_which_tells_of_the_question(model, within):
    gate = Gate()
    model.play(LEAD, background("ann"), then="Waiting.")
    model.play("ann", gate.holding(write("a.txt")), "Written.")

    async def steps(window):
        window.send("go")
        await window.idle("1 agent working")
        window.send("/team status")
        await window.expect("Agents · 1 of 1", "› ann")
        gate.open()
        await window.expect("• Write a.txt", "for your answer", "ann needs an answer")
        window.press("j")  # which reads it from the ledger again
        assert "unknown" not in await window.expect("• Write a.txt")
        window.press("y", "escape")
        await window.expect("ann asks: Allow Write a.txt?", "enter chooses")
        window.press("y")
        await window.expect("▸ ann Written.")

    within(steps, permission_mode="default")


def test_the_panel_messages_and_stops_an_agent(model, within):
    model.play(LEAD, background("ann"), then="Waiting.")
    model.play("ann", "One.", STALL)

    async def steps(window):
        window.send("go")
        await window.idle("▸ ann One.")
        actions.perform(window.ui, "open_agents")
        await window.expect("Agents · 1 of 1")
        window.press("d")
        await window.expect("ann has no worktree.")
        window.send("msay so, quickly")  # in one burst, and full of the panel's own keys
        await window.expect("Sent to ann.", "▸ user say so, quickly")
        await asyncio.to_thread(model.stalled.wait)
        window.press("s")
        await window.expect("Stop ann?")
        window.press("enter")
        await window.expect("ann working", "m messages")
        window.press("s")
        await window.expect("Stop ann?")
        window.press("y")
        await window.expect("ann shut down", "A message starts it again.")

    within(steps)
    assert mail_in(model.of("ann")[-1]) == [("user", "message", "say so, quickly")]


def test_the_panel_outlasts_a_deleted_team_and_fits_any_window(model, within):
    gate = Gate()
    members = [{"name": f"m{n}", "subagent_type": "explore"} for n in range(16)]
    create = call("TeamCreate", name="big", members=members)
    task = call("TaskCreate", subject="Look", description="日本語 " * 500, owner="team-lead")
    model.play(LEAD, [create, task], gate.holding(call("TeamDelete", name="big")), "Gone.")

    def fits(window):
        for window.size in [(8, 1), (20, 3), (20, 6), (40, 10), (80, 24), (110, 5), (300, 80)]:
            assert "Internal error" not in window.screen()
            assert window.screen().count("\n") + 1 == window.size[1]
            assert window.ui.overlay is not None

    async def steps(window):
        window.send("go")
        await window.expect("not started: m0", "□ 1 Look")
        window.send("/tasks")
        await window.expect("Tasks · 0 of 1 done", "No background jobs.")
        fits(window)
        window.press("escape")
        window.send("/agents")
        await window.expect("Agents · 1 of 16", "Nothing yet.")
        fits(window)
        gate.open()
        await window.idle("m15@big shut down")
        window.press("k")
        await window.expect("Agents · 16 of 16")

    within(steps)


def test_without_agents_the_keys_and_commands_do_as_before(within):
    async def steps(window):
        window.send("/agents")
        await window.expect("tech-lead", "esc closes")
        window.press("escape")
        actions.perform(window.ui, "open_agents")
        await window.expect("Which agent?", "enter chooses")
        window.press("escape")
        window.send("/team status")
        await window.idle("There are no agents.")
        window.send("/tasks")
        await window.expect("No tasks.", "No background jobs.")

    within(steps)


def test_the_tasks_panel_is_live_and_has_the_jobs(model, within):
    gate = Gate()
    tasks = [
        call("TaskCreate", subject="Parse", activeForm="Parsing", description="By hand."),
        call("TaskCreate", subject="Print", description="In colour.", blockedBy=[1]),
        call("TaskUpdate", taskId="1", status="in_progress"),
    ]
    later = [
        call("TaskUpdate", taskId="1", status="completed"),
        call("Bash", command="tail -f /dev/null", run_in_background=True),
    ]
    model.play(LEAD, tasks, gate.holding(later), "Done.")

    async def steps(window):
        window.send("go")
        await window.expect("■ 1 Parsing 0 of 2 done", "□ 2 Print after 1")
        actions.perform(window.ui, "open_tasks")
        await window.expect("Tasks · 0 of 2 done", "By hand.", "No background jobs.")
        window.press("down")
        await window.expect("In colour.")
        gate.open()
        screen = await window.expect("✓ 1 Parse", "job1 is running: tail", "› □ 2 Print\n")
        assert "[pending" not in screen

    within(steps)


def test_the_bell_rings_for_an_agents_question_and_once_when_all_is_done(
    agent, model, within, monkeypatch
):
    monkeypatch.setattr(bell, "_WAKING_SECONDS", 0)
    agent.settings(notifications="desktop")
    first, second = Gate(), Gate()
    model.play(LEAD, [background("ann"), background("bob")], "Started.")
    model.play(LEAD, Until("Ann is done.", "One to go."), Until("Refused.", "All done."))
    model.play("ann", first.holding("Ann is done."))
    model.play("bob", second.holding(write("a.txt")), "Refused.")

    async def settled(window, text):
        ringer = window.ui.listeners[0].__self__
        await window.idle(text)
        await window.until(lambda _: not ringer._latest_results)

    async def steps(window):
        window.send("go")
        await settled(window, "Started.")
        first.open()
        await settled(window, "One to go.")
        assert window.controls == []
        second.open()
        await window.expect("bob asks: Allow Write a.txt?", "enter chooses")
        assert window.controls == [ASKS]
        window.press("escape")
        await settled(window, "All done.")
        assert window.controls == [ASKS, FINISHED]

    within(steps, permission_mode="default")
    assert not (agent.project / "a.txt").exists()


def test_a_failed_lead_rings_though_agents_work(agent, model, within):
    agent.settings(notifications="desktop")
    model.play(LEAD, background("ann"), HttpError(400))
    model.play("ann", STALL)

    async def steps(window):
        window.send("go")
        await window.until(lambda _: window.controls == [FINISHED])

    within(steps)


def test_esc_cancels_the_turn_only_for_the_question_of_an_agent_that_it_waits_for(model, within):
    gate = Gate()
    model.play(LEAD, [background("ann"), call("Agent", prompt="bob", name="bob")])
    model.play("ann", write("a.txt"), STALL)
    model.play("bob", gate.holding(write("b.txt")))

    async def steps(window):
        window.send("go")
        await window.expect("ann asks: Allow Write a.txt?", "enter chooses", "bob has started")
        window.press("escape")
        gate.open()
        await window.expect("bob asks: Allow Write b.txt?", "enter chooses", "bob Write b.txt")
        window.press("escape")
        assert "asks:" not in await window.idle("Interrupted.", "1 agent working")

    within(steps, permission_mode="default")


def test_agents_at_work_mark_their_session_and_warn_before_a_quit(model, within):
    model.play(LEAD, background("ann"), "Started.")
    model.play("ann", STALL)

    async def steps(window):
        window.send("go")
        await window.idle("Started.", "1 agent working")
        window.press("ctrl+d")
        await window.expect("Agents are working. /exit leaves anyway")
        window.press("ctrl+c")
        await window.expect("Ctrl+C again quits, though agents are working")
        assert not window.has_left
        actions.perform(window.ui, "new_session")
        await window.expect("── go •")
        window.press("ctrl+s")
        await window.expect("go working")

    assert "brings the team back: go" in within(steps).farewell[0]


def test_an_idle_team_keeps_its_tab_and_sets_no_timer(within):
    async def steps(window):
        window.send("/team backend-team")
        await window.idle("○ not started: senior, mid, junior, devops, qa, investigator")
        assert window.ui.listeners[-1].__self__._timer_pause is None
        actions.perform(window.ui, "new_session")
        await window.until(lambda screen: "not started" not in screen)
        assert len(window.ui.tabs) == 2

    (line,) = within(steps).farewell
    assert "brings the team back" in line


def test_a_prompt_that_starts_with_an_agents_name_goes_to_it(agent, model, within):
    model.play(LEAD, then="Noted.")
    model.play("qa", "Tested.")
    agent.write("mid", "a file\n")

    async def steps(window):
        window.send("/team backend-team")
        await window.idle("not started")
        window.press(*"@se")
        await window.expect("› @senior not started · backend-team", "@security agent ·")
        window.press("ctrl+u", *"@qa: look ")
        window.ui.tab.draft.attach(Image(b"", "a.png"))
        window.press("enter")
        await window.expect("qa takes only text.")
        window.press("backspace")
        window.send("at it")
        await window.idle("› @qa: look at it", "Sent to qa@backend-team.", "Noted.")
        window.send("@mid is for @qa and @explore too")
        await window.until(lambda _: "subagent_type explore." in model.of(LEAD)[-1].user_text)

    within(steps)
    assert mail_in(model.of("qa")[0]) == [("user", "message", "look at it")]
    assert "a file" in model.of(LEAD)[-1].user_text
    assert model.of("mid") == []
