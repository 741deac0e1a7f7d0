"""Starting and ending: nothing typed is lost, and the terminal is always restored."""

import os
import signal

import pytest
from support.driver import require_program
from support.model import Reply
from support.tmux import Terminal, held_at, with_hook

KEPT = "will be in the prompt next time"


def kept_draft(agent):
    [file] = agent.home.glob("**/drafts/*")
    return file.read_text()


def test_keys_and_pastes_are_kept_while_it_loads(agent, tmp_path):
    environment, gate = held_at("textual", tmp_path)
    agent.model.script("Early answer.")
    with Terminal(agent.project, environment=environment) as terminal:
        terminal.expect("›")
        terminal.type("first\rnexx\x7ft é")
        terminal.expect("› next é")
        terminal.until(lambda _: agent.model.requests, "a request before the screen")
        terminal.paste("a\nb")
        terminal.press("Left", "X")
        gate.write_text("")
        terminal.idle("Early answer.")
        terminal.prompt_is("next éa\nXb")
    assert len(agent.model.requests) == 1


def test_a_kept_draft_comes_back_but_never_joins_what_was_typed_blind(agent, tmp_path):
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.type("old thought")
        terminal.prompt_is("old thought")
    with Terminal(agent.project) as terminal:
        terminal.prompt_is("old thought")
    environment, gate = held_at("textual", tmp_path)
    with Terminal(agent.project, environment=environment) as terminal:
        terminal.type("new")
        terminal.expect("› new")
        gate.write_text("")
        terminal.expect("Up recalls it")
        terminal.prompt_is("new")
        terminal.press("Up")
        terminal.prompt_is("old thought")


@pytest.mark.parametrize("fault", ["settings", "session"])
def test_an_error_at_start_up_keeps_what_was_typed(agent, tmp_path, fault):
    if fault == "settings":
        agent.write(agent.home / "settings.json", "{broken")
    environment, gate = held_at("ketch.frontends.tui.launch", tmp_path)
    with Terminal(agent.project, "-r", "nosuch", environment=environment) as terminal:
        terminal.type("sent\rhalf")
        terminal.expect("› half")
        gate.write_text("")
        screen = terminal.expect("ketch: ", "exit code 2")
        assert terminal.is_restored()
    assert "sent\nhalf" in (screen if fault == "settings" else kept_draft(agent))


def test_ctrl_c_while_it_loads_restores_the_terminal(agent, tmp_path):
    environment, gate = held_at("ketch.frontends.tui.launch", tmp_path)
    # The gate opens once ketch has reached the import, and holds it there until it is closed.
    with Terminal(agent.project, environment=environment) as terminal, gate.open("w"):
        terminal.type("half")
        terminal.expect("› half")
        terminal.press("C-c")
        terminal.expect("half", "exit code 130")
        assert terminal.is_restored()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, None])
def test_a_signal_or_a_closed_window_keeps_session_and_draft(agent, number):
    agent.model.script(Reply("Half an answer", fault="stall"))
    with Terminal(agent.project) as terminal:
        terminal.send("long job")
        terminal.expect("Working")
        assert agent.model.stalled.wait(30)
        terminal.send("a steer")
        terminal.type("a draft")
        terminal.expect("queued: a steer", "a draft")
        if number is not None:
            os.kill(terminal.pid, number)
            terminal.expect(KEPT, "ketch -r", f"exit code {128 + number}")
            assert terminal.is_restored()
    assert kept_draft(agent) == "a draft"
    agent.turn("Back.", resume=True)
    assert "long job" in agent.model.last.user_text
    assert "a steer" in agent.model.last.user_text


def test_a_signal_while_the_editor_is_open(agent):
    require_program("vim")
    with Terminal(agent.project, environment={"VISUAL": "vim -u NONE -N -n"}) as terminal:
        terminal.ready()
        terminal.type("a draft\x07")
        terminal.expect("prompt.md")
        os.kill(terminal.pid, signal.SIGTERM)
        terminal.expect(KEPT, "exit code 143")
        assert terminal.is_restored()
    assert kept_draft(agent) == "a draft"


def test_ctrl_z_gives_the_shell_its_terminal_and_fg_takes_it_back(agent):
    with Terminal(agent.project, job_control=True) as terminal:
        terminal.ready()
        terminal.type("before\x1a")
        terminal.expect("stopped")
        assert terminal.is_restored()
        terminal.send("")
        terminal.prompt_is("before")
        terminal.type(" after")
        terminal.prompt_is("before after")
        terminal.press("C-c")
        terminal.quit()
        assert terminal.is_restored()


def test_a_crash_in_a_panel_closes_only_the_panel(agent, tmp_path):
    panel = "ketch.frontends.tui.settings_panel"
    environment = with_hook(tmp_path, panel, "module.SettingsPanel.draw = lambda *_: 1 / 0")
    agent.write(agent.home / "keybindings.json", '[{"keys": "f2", "action": "/config"}]')
    agent.model.script("Still here.")
    with Terminal(agent.project, environment=environment) as terminal:
        terminal.expects_fault = True
        terminal.ready()
        terminal.type("a draft")
        terminal.press("F2")
        terminal.expect("ZeroDivisionError")
        terminal.press("Enter")
        terminal.idle("Still here.")
    assert "a draft" in agent.model.last.user_text


def test_a_crash_of_the_whole_frame_ends_in_good_order(agent, tmp_path):
    fault = """
draw = module.draw
module.draw = lambda ui, *size: 1 / 0 if "!" in ui.tab.draft.text else draw(ui, *size)
"""
    environment = with_hook(tmp_path, "ketch.frontends.tui.frame", fault)
    with Terminal(agent.project, environment=environment) as terminal:
        terminal.expects_fault = True
        terminal.ready()
        terminal.type("a draft!")
        terminal.expect("ZeroDivisionError", KEPT, "exit code 1")
        assert terminal.is_restored()
    assert kept_draft(agent) == "a draft!"
