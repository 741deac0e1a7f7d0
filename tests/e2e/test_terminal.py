import signal

from support.lines import END_OF_INPUT, in_terminal, without_provider
from support.model import Reply, call


def test_a_chat_asks_for_approval_and_goes_on_after_an_interrupt(agent, model):
    writes = [call("Write", file_path=name, content="x") for name in ("yes", "no", "open")]
    model.script(writes, Reply("Safe\x1b]0;title\x07 answer. Really.", fault="stall"), "Bye.")
    with in_terminal(agent) as terminal:
        terminal.answer("you: ", "write\n")
        assert "+x" in terminal.answer("say why not: ", "y\n")
        assert terminal.answer("say why not: ", "\n").count("+x") == 1  # the next file's alone
        terminal.expect("say why not: ")
        terminal.process.send_signal(signal.SIGINT)
        assert "--continue" not in terminal.answer("you: ", "talk\n")
        assert "\x1b]" not in terminal.expect("Really.")
        terminal.process.send_signal(signal.SIGINT)
        terminal.answer("you: ", "again\n")
        assert "Bye." in terminal.answer("you: ", END_OF_INPUT)
        assert terminal.process.wait() == 0

    assert {path.name for path in agent.project.iterdir()} == {".git", "yes"}


def test_resume_without_an_id_offers_a_list(agent, model):
    agent.turn("ok", prompt="older")
    agent.turn("ok", prompt="newer")
    model.script("ok")
    with in_terminal(agent, "go", "-r") as terminal:
        assert "older" in terminal.answer("Resume which? [1] ", "2\n")
        assert terminal.process.wait() == 0
    assert model.last.user_text.endswith("older\ngo")


def test_without_a_provider_a_terminal_is_offered_a_local_model_or_a_key(agent, monkeypatch):
    without_provider(monkeypatch)
    with in_terminal(agent, "go") as terminal:
        offer = terminal.answer("(enter to leave): ", "2\n")
        terminal.answer("Key for openai: ", END_OF_INPUT)
        terminal.expect("--model local")
        assert terminal.process.wait() == 2
    assert "small, runs here" in offer
