"""The memory panel."""

from support.memories import keep
from support.tmux import Terminal


def test_it_searches_edits_deletes_adds_and_shows_rules(agent):
    ports = keep(agent, "ports", "Postgres is on 5433.")
    style = keep(agent, "style", "Indent with tabs.")
    agent.write(".ketch/rules/sql.md", "Name each column.")
    with Terminal(agent.project, environment={"EDITOR": "sed -i s/5433/6000/"}) as terminal:
        terminal.ready()
        terminal.send("/memory")
        terminal.expect("[Memories]", "2/2")
        terminal.type("postgres")
        terminal.expect("1/2")
        terminal.press("Enter")
        terminal.expect("Postgres is on 6000.")
        terminal.press("C-d")
        terminal.asks("Delete ports?")
        terminal.type("y")
        terminal.expect("0/1")
        terminal.press("C-u", "C-a")
        terminal.asks("Remember")
        terminal.send("Deploy on Fridays")
        terminal.asks("Where does it hold?")
        terminal.type("e")
        terminal.expect("deploy-fridays", "2/2")
        terminal.press("Tab")
        terminal.expect("[Rules]", "sql.md", "Name each column.")
    assert (ports.exists(), style.exists()) == (False, True)
    assert "Deploy on Fridays" in (agent.home / "memory/deploy-fridays.md").read_text()
