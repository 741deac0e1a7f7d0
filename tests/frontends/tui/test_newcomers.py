"""What a person who comes from another agent meets first."""

import asyncio
import sys

from support.model import call

from ketch.frontends.tui.keys import typist


def test_one_answer_accepts_the_sessions_edits_and_no_command(
    agent, model, opened_window, monkeypatch
):
    monkeypatch.setattr(typist, "_PAUSE_SECONDS", 0)
    writes = [call("Write", file_path=name, content="x") for name in "ab"]
    model.script(*writes, call("Bash", command="mv a c"), "Done.")

    async def steps():
        async with opened_window(permission_mode="default") as window:
            window.send("go")
            await window.expect("Allow Write a?", "e Yes, and accept edits in this session")
            window.press("e")
            assert "e Yes" not in await window.expect("Allow Bash?", "accept edits")
            window.press("n")
            await window.idle("Done.")

    asyncio.run(steps())
    assert sorted(path.name for path in agent.project.iterdir()) == [".git", "a", "b"]


def test_rules_that_await_an_import_are_mentioned(agent, opened_window):
    agent.write(".claude/settings.json", {"permissions": {"deny": ["Bash(curl *)"]}})

    async def steps():
        async with opened_window() as window:
            await window.expect("`ketch import claude` would bring 1 setting")

    asyncio.run(steps())


def test_a_filtered_report_shows_its_verdict(agent, model, opened_window):
    report = [f"test_a.py::test_{number} PASSED" for number in range(99)]
    script = f"#!{sys.executable} -IS\nprint(*{report}, '== 99 passed in 0.10s ==', sep='\\n')"
    agent.write("pytest", script).chmod(0o755)
    model.script(call("Bash", command="./pytest -v"), "Done.")

    async def steps():
        async with opened_window() as window:
            window.send("go")
            return await window.idle("Done.")

    screen = asyncio.run(steps())
    assert "[Filtered" in model.last.results[0]
    assert "99 passed" in screen.partition("✓ Bash ./pytest -v")[2].partition("\n")[0]
