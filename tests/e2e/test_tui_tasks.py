"""Whole tasks in the terminal UI, and each of its dialogs."""

import json
import os
import re

from support.model import KEY, Reply, call
from support.tmux import Terminal, with_hook


def write(name):
    return call("Write", file_path=name, content="hello\n")


def test_a_task_with_an_approval_a_cancel_and_a_resume(agent):
    cart = agent.write("cart.py", "total = price + quantity\n")
    agent.model.script(
        call("Read", file_path="cart.py"),
        call("Edit", file_path="cart.py", old_string="+", new_string="*"),
        Reply("Now for the long story", fault="stall"),
        "It multiplies now.",
    )
    with Terminal(agent.project) as terminal:
        assert "/help" in terminal.ready()
        terminal.send("fix the total")
        terminal.asks("Allow Edit", "price + quantity", "price * quantity")
        assert "+" in cart.read_text()
        terminal.type("y")
        terminal.expect("esc cancels", "Working")
        assert agent.model.stalled.wait(30)
        terminal.press("Escape")
        terminal.idle("Interrupted.")
        session_id = re.search(r"ketch -r (\w+)", terminal.quit())[1]
        assert terminal.is_restored()
    assert cart.read_text() == "total = price * quantity\n"

    with Terminal(agent.project, "-r", session_id) as terminal:
        terminal.expect("fix the total", "cart.py")
        terminal.send("what changed?")
        terminal.idle("It multiplies now.")
    assert "fix the total" in agent.model.last.user_text
    assert len(agent.model.last.results) == 2


def test_approvals_deny_give_a_reason_and_last(agent):
    command = "python3 -c 'print(6 * 7)'"
    steps = [write("a.txt"), write("b.txt"), call("Bash", command=command)]
    agent.model.script(*steps, call("Bash", command=command), "All done.")
    agent.settings(sandbox="off")
    with Terminal(agent.project) as terminal:
        terminal.send("go")
        terminal.asks("Allow Write a.txt")
        terminal.type("rnot any yaml")
        terminal.expect("not any yaml")
        terminal.press("Enter")
        terminal.asks("Allow Write b.txt")
        terminal.type("n")
        terminal.asks("Allow Bash", command, "Always")
        terminal.type("a")
        terminal.idle("All done.")
    results = agent.model.last.results
    assert "not any yaml" in results[0]
    assert ["42" in result for result in results] == [False, False, True, True]
    assert not list(agent.project.glob("*.txt"))


def test_a_dialog_that_meets_a_draft_takes_no_keys_until_a_pause(agent, tmp_path):
    agent.model.script(write("a.txt"))
    endless = with_hook(tmp_path, "ketch.frontends.tui.keys.typist", "module._PAUSE_SECONDS = 600")
    with Terminal(agent.project, environment=endless) as terminal:
        terminal.type("go\rwh")
        terminal.expect("Allow Write", "once you stop typing")
        terminal.type("y a")
        terminal.prompt_is("why a")
        terminal.press("C-c")
        terminal.idle("Interrupted.", "why a")
    assert not (agent.project / "a.txt").exists()


def test_plans_and_questions(agent):
    colours = {"question": "Which colours?", "options": ["red", "green", "blue"]}
    agent.model.script(
        call("AskUser", **colours, multi_select=True),
        call("AskUser", question="Which name?", options=["Ann"]),
        call("ExitPlanMode", plan="# Paint\n\nFirst draft"),
        call("ExitPlanMode", plan="# Paint\n\nSecond draft"),
        write("a.txt"),
        "Painted.",
    )
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.press("BTab")
        terminal.expect("accept edits")
        terminal.press("BTab")
        terminal.expect("  plan  ")
        terminal.send("paint it")
        terminal.asks("Which colours?", "[ ] red")
        terminal.send("13")
        terminal.asks("Which name?", "Ann")
        terminal.send("Bo")
        terminal.asks("First draft")
        terminal.send("rshorter")
        terminal.asks("Second draft")
        terminal.type("a")
        terminal.idle("Painted.", "accept edits")
    expected = ["red; blue", "Bo", "shorter"]
    assert all(text in got for text, got in zip(expected, agent.model.last.results, strict=False))
    assert (agent.project / "a.txt").exists()


def test_the_cost_dialog_stops_a_turn_and_rings(agent):
    agent.settings(costConfirmThreshold=0.5, notifications="desktop")
    costly = [Reply(calls=[call("Glob", pattern=f"{n}*")], input_tokens=500_000) for n in "ab"]
    agent.model.script(*costly)
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.send("go")
        first = re.search(r"has cost \S+", terminal.asks("has cost"))[0]
        terminal.until(lambda _: b"\x1b]9;ketch needs an answer" in terminal.raw, "a notice")
        terminal.type("1")
        terminal.until(lambda screen: "has cost" in screen and first not in screen)
        terminal.type("2")
        terminal.idle("as you chose")
    assert len(agent.model.requests) == 2


def test_steering_taking_back_and_cancelling(agent):
    agent.model.script(call("Bash", command="cat gate"), Reply("thinking", fault="stall"))
    os.mkfifo(agent.project / "gate")
    with Terminal(agent.project, "--yolo") as terminal:
        terminal.send("go")
        terminal.expect("cat gate")
        terminal.send("use tabs")
        terminal.send("use spaces")
        terminal.expect("queued: use tabs", "queued: use spaces")
        terminal.press("Up")
        assert "queued: use spaces" not in terminal.prompt_is("use spaces")
        terminal.press("C-u")
        (agent.project / "gate").write_text("open")
        assert agent.model.stalled.wait(30)
        terminal.send("one")
        terminal.send("two")
        terminal.expect("queued: two")
        terminal.press("C-c")
        terminal.idle("Interrupted.")
        terminal.prompt_is("one\ntwo")
    assert "use tabs" in agent.model.last.user_text
    assert "use spaces" not in agent.model.last.user_text


def test_without_a_provider_it_leads_into_connect(agent, monkeypatch):
    for provider in ("ANTHROPIC", "OPENAI"):
        monkeypatch.delenv(f"{provider}_API_KEY")
        monkeypatch.delenv(f"{provider}_BASE_URL")
    # With no address set, a fault would send the request to the vendor. This keeps it here.
    monkeypatch.setenv("HTTPS_PROXY", agent.model.url)
    agent.model.script("Hello there.")
    agent.model.documents["/v1/models"] = {
        "data": [{"id": "claude-opus-5-5"}, {"id": "claude-sonnet-5-5"}]
    }
    with Terminal(agent.project) as terminal:
        terminal.asks("Connect a model", "small, runs here")
        terminal.escape()
        terminal.expect_gone("Connect a model")
        terminal.send("hello")
        terminal.expect("Use /connect")
        terminal.prompt_is("hello")
        terminal.press("C-u")
        terminal.send("/doctor")
        terminal.expect("No model is set up. Run")
        terminal.escape()
        terminal.expect_gone("Doctor")
        # Only now, since a provider with an address counts as set up.
        agent.settings(providers={"anthropic": {"apiBase": agent.model.url}})
        terminal.send("/connect")
        terminal.asks("Connect a model")
        terminal.press("Enter")
        terminal.asks("Key for anthropic")
        terminal.send("not a key")
        terminal.asks("That is no key")
        terminal.send("a-wrong-key-123456")
        terminal.asks("anthropic refused that key")
        terminal.paste(f"{KEY}\n")
        assert KEY not in terminal.expect("•••••")
        terminal.press("Enter")
        terminal.asks("Which model of anthropic?", "claude-opus-5-5", "$4 in, $20 out")
        terminal.send("opus")
        terminal.ready()
        terminal.send("hello")
        terminal.idle("Hello there.")
        terminal.send("/model")
        terminal.asks("Which model?", "in use")
        terminal.send("sonnet")
        terminal.idle("The model is anthropic/claude-sonnet-5-5.")
    assert agent.model.last.body["model"] == "claude-opus-5-5"
    assert KEY in (agent.home / "credentials.json").read_text()
    assert (
        json.loads((agent.home / "settings.json").read_text())["model"]
        == "anthropic/claude-opus-5-5"
    )


def test_trust_is_asked_until_it_is_given(agent):
    agent.write(".ketch/settings.json", {"permissionMode": "acceptEdits"})
    agent.model.script("Hello there.")
    with Terminal(agent.project) as terminal:
        terminal.send("hello")
        terminal.asks("Trust this project?", "acceptEdits")
        assert agent.model.requests == []
        terminal.press("Enter")
        terminal.idle("Hello there.", "  default  ")
    with Terminal(agent.project) as terminal:
        terminal.asks("Trust this project?")
        terminal.type("y")
        terminal.expect("accept edits")
