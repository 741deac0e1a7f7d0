"""Moving about the terminal UI: vim's keys, the transcript, sessions, panels and looks."""

import json
import re

from support.model import call
from support.tmux import Terminal


def settings_in(folder):
    return json.loads((folder / "settings.json").read_text())


def test_vim_mode_and_leader_keys(agent):
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.send("/vim")
        terminal.expect("INSERT")
        terminal.type("one two")
        terminal.prompt_is("one two")
        terminal.type("\x1b0dw")
        assert "NORMAL" in terminal.prompt_is("two")
        terminal.type(" ")
        terminal.expect("b n  Next session", "i c  Settings")
        terminal.type("w")
        terminal.expect_gone("Next session")
        terminal.type("k")
        terminal.expect("TRANSCRIPT")
        terminal.type("i more")
        terminal.prompt_is("t morewo")
        terminal.escape()
        terminal.type(" ic")
        terminal.expect("Settings · saving")
    assert settings_in(agent.home)["vimMode"] is True


def test_transcript_mode_and_the_mouse(agent):
    story = "\n\n".join(f"Paragraph {number}." for number in range(40))
    agent.model.script(story)
    with Terminal(agent.project) as terminal:
        terminal.send("tell a story")
        terminal.idle("Paragraph 39.")
        terminal.type("\x1b[<64;5;5M" * 4)
        assert "Paragraph 39." not in terminal.expect("more below")
        terminal.press("C-t", "g")
        terminal.expect("TRANSCRIPT", "tell a story")
        terminal.type("jp")
        terminal.expect("◆")
        terminal.type("y")
        terminal.expect("Copied 12 characters")
        terminal.send("/graph 25")
        terminal.expect("Paragraph 25.")
        terminal.type("Gq")
        screen = terminal.until(lambda s: "TRANSCRIPT" not in s and "Paragraph 39." in s)
        row = 1 + next(at for at, line in enumerate(screen.split("\n")) if "Paragraph 39" in line)
        terminal.type(f"\x1b[<0;1;{row}M\x1b[<32;40;{row}M\x1b[<0;40;{row}m")
        terminal.until(lambda _: b"\x1b]52;c;UGFyYWdyYXBoIDM5Lg==" in terminal.raw, "the copy")


def test_pinned_messages_outlast_a_summary(agent):
    agent.settings(compactKeepN=2)
    replies = ["Noted: café.\n", "Forgettable. " * 300, "Last."]
    agent.model.script(*replies, "A summary.", "Still here.")
    with Terminal(agent.project) as terminal:
        for prompt, reply in (("the port is 8123", "Noted"), ("two", "Forget"), ("three", "Last.")):
            terminal.send(prompt)
            terminal.idle(reply)
        terminal.press("C-t", "g")
        terminal.type("jpjp")
        terminal.expect("◆› the port is 8123", "◆  Noted")
        terminal.send("q/compact")
        terminal.idle("Summarised")
        terminal.send("four")
        terminal.idle("Still here.")
    sent = agent.model.last.user_text
    assert all(text in sent for text in ("A summary.", "the port is 8123", "Noted: café."))
    assert "Forgettable" not in str(agent.model.last.body)


def test_sessions_run_out_of_sight_and_are_picked_forked_and_deleted(agent):
    agent.model.script(call("Write", file_path="a.txt", content="a"), "Pears it is.", "Written.")
    with Terminal(agent.project, columns=120) as terminal:
        terminal.send("apples")
        terminal.asks("Allow Write")
        terminal.press("C-p")
        terminal.asks("Commands")
        terminal.send("/new")
        terminal.expect("apples ?", "new session")
        terminal.send("pears")
        terminal.idle("Pears it is.", "── pears")
        terminal.press("C-s")
        terminal.asks("Sessions", "needs an answer")
        terminal.type("apl")
        terminal.until(lambda screen: re.search(r"│.*apples", screen), "the preview")
        terminal.press("Enter")
        terminal.asks("Allow Write")
        terminal.type("y")
        terminal.idle("Written.")
        terminal.send("/fork")
        terminal.until(lambda screen: screen.count("── apples") == 2, "the fork")
        terminal.press("C-t")
        terminal.type(" bp")
        terminal.expect("Pears it is.")
        terminal.press("C-t")
        terminal.type(" bk")
        terminal.asks("Delete this session?", "pears")
        terminal.type("y")
        assert "pears" not in terminal.expect("Deleted")
    listed = agent.run("session", "list").stdout
    assert (listed.count("apples"), listed.count("pears")) == (2, 0)


def test_the_settings_panel_saves_at_once_in_either_scope(agent):
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.send("/config")
        terminal.expect("saving to home")
        terminal.send("vimMode")
        terminal.until(lambda screen: re.search(r"vimMode +true +home", screen), "the origin")
        terminal.press("C-u", "Tab")
        terminal.send("maxRetries")
        terminal.asks("── maxRetries")
        terminal.press("C-u")
        terminal.send("many")
        terminal.expect("saving to this project", "Not saved")
        terminal.press("Enter")
        terminal.asks("── maxRetries")
        terminal.press("C-u")
        terminal.send("2")
        terminal.until(lambda screen: re.search(r"maxRetries +2 +project", screen), "the origin")
    assert settings_in(agent.home) == {"vimMode": True}
    assert settings_in(agent.project / ".ketch") == {"maxRetries": 2}


def test_rebound_keys_work_and_bad_entries_are_reported(agent):
    entries = [
        {"keys": "ctrl+x ctrl+t", "action": "/theme"},
        {"keys": "ctrl+c", "action": "submit"},
    ]
    agent.write(agent.home / "keybindings.json", json.dumps(entries))
    with Terminal(agent.project, columns=200) as terminal:
        terminal.ready()
        terminal.expect("ctrl+c cannot be rebound")

        def top_row():
            return terminal.screen(coloured=True).split("\n")[0]

        dark = top_row()
        terminal.press("C-x", "C-t")
        terminal.asks("Theme")
        terminal.type("light")
        terminal.until(lambda _: top_row() != dark, "the preview")
        terminal.escape()
        terminal.until(lambda _: top_row() == dark, "the old theme")
        terminal.send("/theme light")
        terminal.until(lambda _: (agent.home / "settings.json").exists(), "the saving")
        terminal.quit()
    assert settings_in(agent.home) == {"theme": "light"}


def test_an_approval_can_be_read_at_any_size_and_without_colour(agent):
    agent.settings(sandbox="off")
    agent.model.script(call("Bash", command="touch zebra"), "Done.")
    environment = {"NO_COLOR": "1", "COLUMNS": "50"}
    with Terminal(agent.project, environment=environment) as terminal:
        terminal.ready()
        terminal.send("go")
        terminal.asks("touch zebra")
        terminal.until(lambda _: b"\a" in terminal.raw, "the bell")
        for columns, lines in [(20, 30), (300, 8), (60, 5), (20, 10), (40, 3), (80, 24)]:
            terminal.resize(columns, lines)
            heading = rf"(?m)^(?=── Allow).{{{columns}}}$"
            terminal.until(lambda screen, wanted=heading: re.search(wanted, screen), heading)
            terminal.expect("touch zebra", "Yes, once")
        assert not re.search(r"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d)[;m]", terminal.screen(True))
        terminal.type("y")
        terminal.idle("Done.")
        terminal.type("still here")
        for lines in (2, 1):
            terminal.resize(20, lines)
            terminal.expect("still here")
