"""Writing in the terminal UI's prompt."""

import base64
import json
import os

from support.driver import require_program
from support.tmux import Terminal, held_at

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def test_editing_history_and_its_search(agent):
    agent.model.script("First.", "Second.")
    with Terminal(agent.project, columns=40) as terminal:
        terminal.ready()
        terminal.type("one\ntwo\\\rthree\x1b\rfour")
        terminal.prompt_is("one\ntwo\nthree\nfour")
        terminal.press("Enter")
        terminal.idle("First.")
        terminal.send("banana bread")
        terminal.idle("Second.")
        terminal.type("a" * 30 + " " + "b" * 10)
        terminal.press("Up")
        terminal.type("X")
        terminal.prompt_is("a" * 10 + "X" + "a" * 20 + "\n" + "b" * 10)
        terminal.press("C-c")
        terminal.prompt_is("")
        terminal.quit()
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.type("unsent")
        terminal.press("Up", "Up", "Up")
        terminal.prompt_is("one\ntwo\nthree\nfour")
        terminal.press("Down", "Down", "Down")
        terminal.prompt_is("unsent")
        terminal.press("C-r")
        terminal.asks("History")
        terminal.send("bnb")
        terminal.prompt_is("banana bread")


def test_completion_mentions_and_the_shell(agent):
    agent.write("src/shopping cart.py", "SECRET_SAUCE = 1\n")
    agent.model.script("Seen.")
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.type("/statu")
        terminal.expect("/status")
        terminal.press("Tab")
        terminal.prompt_is("/status")
        terminal.press("C-u")
        terminal.send("!echo $((6 * 7))th @src")
        terminal.idle("42th @src")
        terminal.type("explain @shcart")
        terminal.expect("src/shopping cart.py")
        terminal.press("Enter")
        terminal.prompt_is('explain @"src/shopping cart.py"')
        terminal.press("Enter")
        terminal.idle("Seen.")
    sent = json.dumps(agent.model.last.body)
    assert "SECRET_SAUCE" in sent
    assert "42th" in sent


def test_a_huge_paste_folds_stays_editable_and_is_sent_whole(agent):
    text = "".join(f"line {number:05} é{'x' * 36}\n" for number in range(4000)) + "end"
    agent.model.script("Read it.")
    with Terminal(agent.project) as terminal:
        terminal.ready()
        terminal.paste("/exit\n")
        terminal.prompt_is("/exit\n")
        terminal.press("C-c")
        terminal.paste(text)
        terminal.expect("[Pasted 4001 lines")
        terminal.press("C-o", "BSpace")
        terminal.type("D")
        terminal.expect("line 03999", "enD")
        assert agent.model.requests == []
        terminal.press("Enter")
        terminal.idle("Read it.")
    assert text[:-1] + "D" in agent.model.last.user_text


def test_images_are_dropped_or_taken_from_the_clipboard(agent, tmp_path):
    """A script stands in for xclip, since there is no desktop."""
    image = agent.write("my shot.png", PNG)
    broken = agent.write("broken.png", "not an image")
    script = f"#!/bin/sh\ntest -z $ANTHROPIC_API_KEY && cat '{image}'\n"
    agent.write(tmp_path / "bin/xclip", script).chmod(0o755)
    desktop = {"DISPLAY": ":none", "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    agent.model.script("Two dots.")
    with Terminal(agent.project, columns=160, environment=desktop) as terminal:
        terminal.ready()
        terminal.paste(str(broken))
        terminal.prompt_is(str(broken))
        terminal.press("C-u")
        terminal.paste(f"'{image}' ")
        terminal.press("C-v")
        terminal.prompt_is("[Image: my shot.png][Image: clipboard]")
        terminal.press("Enter")
        terminal.idle("Two dots.")
    assert [block["type"] for _, block in agent.model.last.blocks[2:]].count("image") == 2


def test_the_editor_gets_the_draft_and_gives_it_back(agent):
    require_program("vim")
    image = agent.write("shot.png", PNG)
    agent.model.script("Seen.")
    with Terminal(agent.project, environment={"VISUAL": "vim -u NONE -N -n"}) as terminal:
        terminal.ready()
        terminal.paste(str(image))
        terminal.type(" draft")
        terminal.press("C-g")
        terminal.expect("prompt.md")
        terminal.type("A by vim\x1b:wq\r")
        terminal.prompt_is("[Image: shot.png] draft by vim")
        terminal.press("C-g")
        terminal.expect("prompt.md")
        terminal.type("dd:w\r:cq\r")
        terminal.expect("exited with 1")
        terminal.type("!")
        terminal.prompt_is("[Image: shot.png] draft by vim!")
        terminal.press("Enter")
        terminal.idle("Seen.")
    assert "image" in [block["type"] for _, block in agent.model.last.blocks[2:]]


def test_commands_that_load_late_are_still_offered(agent, tmp_path):
    held, gate = held_at("ketch.features.audit.commands", tmp_path)
    with Terminal(agent.project, environment=held) as terminal:
        terminal.ready()
        terminal.type("/audi")
        terminal.prompt_is("/audi")
        gate.write_text("")
        terminal.expect("List the latest calls")
