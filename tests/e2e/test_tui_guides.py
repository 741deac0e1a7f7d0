"""Agents and skills in the terminal UI."""

from support.tmux import Terminal


def test_tab_picks_an_agent_and_a_skill_written_meanwhile_is_offered_and_run(agent):
    agent.model.script("Shipped.")
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.press("Tab")
        terminal.expect("@build")
        agent.write(".ketch/skills/ship/SKILL.md", "---\ndescription: To the sea.\n---\nSail.")
        terminal.type("/shi")
        terminal.expect("To the sea.")
        terminal.press("Tab")
        terminal.send("now")
        terminal.idle("/ship now", "Shipped.")
    assert "Sail.\n\nArguments: now" in agent.model.last.user_text
    assert "deliver a change" in agent.model.last.system
