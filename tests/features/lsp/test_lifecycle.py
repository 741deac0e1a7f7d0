import asyncio

import pytest
from support.model import call

from ketch.events import Notice, ToolFinished
from ketch.features.lsp import edits, pool, server

WORDS = "fine crash huge malformed refuse busy hang panic linked\n"


def hover(symbol):
    return call("LSP", op="hover", path="a.x", line=1, symbol=symbol)


def write(content, path="b.x"):
    return call("Write", file_path=path, content=content)


def play(agent, *steps):
    """The results' texts, and the warnings."""
    agent.write("a.x", WORDS)
    events = agent.turn(*steps, "done")
    texts = [each.text for each in events if isinstance(each, ToolFinished)]
    return texts, [each.text for each in events if isinstance(each, Notice)]


async def eventually(condition):
    while not await asyncio.to_thread(condition):
        pass


def test_it_starts_on_first_use_and_ends_with_its_children(agent, small):
    small.configure("child")
    play(agent, write("BAD", "other.txt"))
    assert small.received("started") == []
    assert play(agent, hover("fine"), hover("fine")) == (["<fine>", "<fine>"], [])
    assert len(small.received("started")) == len(small.received("shutdown")) == 1
    assert small.survivors() == []


def test_an_idle_server_stops_and_comes_back(agent, small, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    small.configure()
    agent.write("a.x", WORDS)
    agent.model.script(hover("fine"), "done", hover("fine"), "done")

    async def two_turns():
        async with agent.session() as session:
            [event async for event in session.prompt("go")]
            await eventually(lambda: not small.survivors())
            return [event async for event in session.prompt("go")]

    events = asyncio.run(two_turns())
    assert [each.text for each in events if isinstance(each, ToolFinished | Notice)] == ["<fine>"]
    assert len(small.received("started")) == 2


def test_restarts_are_bounded_and_the_person_hears_once(agent, small):
    small.configure("child")
    crash = "The language server small exited with code 1: out of cheese."
    steps = [hover("crash"), hover("fine"), hover("crash"), hover("crash"), hover("fine")]
    texts, warnings = play(agent, *steps)
    assert texts[:4] == [crash, "<fine>", crash, crash]
    assert "keeps failing, so it is not restarted" in texts[4]
    assert warnings == [crash]
    assert small.survivors() == []


def test_a_backtrace_does_not_hide_the_cause(agent, small):
    small.configure()
    _, warnings = play(agent, hover("panic"))
    assert warnings == ["The language server small exited with code 1: error: no such component."]


def test_a_hovers_links_to_files_are_left_out(agent, small):
    small.configure()
    assert play(agent, hover("linked"))[0] == ["Go to int"]


def test_a_long_line_is_not_cut_inside_a_secret(agent, small, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", secret := "unmistakable" + "x7" * 20)
    small.configure()
    agent.write("b.x", f"{'word ' * 28}{secret}\n")
    (found,) = agent.tools(call("LSP", op="references", path="b.x", line=1, symbol="word"))
    assert "b.x:1: word word" in found.text
    assert "unmistakable" not in found.text


def test_bad_answers_are_named_and_noise_is_ignored(agent, small, capfd):
    small.configure("noisy")
    steps = [hover(word) for word in ("malformed", "refuse", "busy", "huge", "fine")]
    texts, _ = play(agent, *steps, call("LSP", op="symbols", path="a.x"))
    assert texts[0].startswith("The language server small sent a malformed answer: ")
    assert texts[1:] == [
        "The language server small answered: no luck.",
        "<busy>",
        "The language server small sent a message of over 50 MB.",
        "<fine>",
        "The language server small does not support that.",
    ]
    assert capfd.readouterr().err == ""


def test_a_server_that_hangs_twice_is_replaced(agent, small, monkeypatch):
    small.configure()

    def with_limit(seconds, step):
        return lambda _request: monkeypatch.setattr(server, "ANSWER_SECONDS", seconds) or step

    steps = [with_limit(0.01, hover("hang")), hover("hang"), with_limit(60, hover("fine"))]
    texts, _ = play(agent, hover("fine"), *steps)
    late = "The language server small did not answer within 0.01 seconds."
    assert texts == ["<fine>", late, late, "<fine>"]
    assert len(small.received("started")) == 2


def test_interrupting_a_call_cancels_its_request(agent, small):
    small.configure()
    agent.write("a.x", WORDS)
    agent.model.script(hover("hang"))

    async def interrupt():
        async def consume():
            return [event async for event in session.prompt("go")]

        async with agent.session() as session:
            turn = asyncio.create_task(consume())
            await eventually(lambda: small.received("textDocument/hover"))
            turn.cancel()
            await asyncio.wait([turn])

    asyncio.run(interrupt())
    (asked,), (cancelled,) = map(small.received, ("textDocument/hover", "$/cancelRequest"))
    assert cancelled["params"] == {"id": asked["id"]}


@pytest.mark.parametrize("fault", ["dead", "silent"])
def test_a_useless_server_neither_fails_nor_holds_an_edit(agent, small, monkeypatch, fault):
    monkeypatch.setattr(edits, "WAIT_SECONDS", 0.2 if fault == "silent" else 60)
    monkeypatch.setattr(edits, "LAST_WAIT_SECONDS", 0.2)
    small.configure(fault)
    texts, warnings = play(agent, *(write(f"BAD {number}") for number in range(5)))
    assert (agent.project / "b.x").read_text() == "BAD 4"
    assert not [text for text in texts if "diagnostics" in text or "server" in text]
    dead = ["The language server small exited with code 1: no licence."]
    assert warnings == (dead if fault == "dead" else [])
    assert len(small.received("started")) <= pool.MAX_FAILURES
    assert small.survivors() == []


def test_what_a_late_server_finds_comes_before_the_turn_ends(agent, small, monkeypatch):
    monkeypatch.setattr(edits, "WAIT_SECONDS", 0)
    monkeypatch.setattr(edits, "LAST_WAIT_SECONDS", 60)
    small.configure()
    result = agent.turn(write("fine"), write("BAD"), "Done.", "Seen.")[-1]
    assert result.result == "Seen."
    assert agent.model.last.user_text.count("came late:\nb.x:1") == 1


def test_the_servers_own_requests_are_answered(agent, small):
    definition = small.definition(settings={"small": {"depth": 3}}, initializationOptions={"a": 1})
    agent.write(agent.home / "plugins/small.lsp.json", {"small": definition})
    play(agent, hover("fine"))
    answers = {each["id"]: each for each in small.received(None)}
    assert answers["workspace/configuration"]["result"] == [3, None]
    assert answers["window/workDoneProgress/create"]["result"] is None
    assert answers["workspace/applyEdit"]["result"] == {"applied": False}
    assert answers["small/unheardOf"]["error"]["code"] == -32601
    assert small.received("initialize")[0]["params"]["initializationOptions"] == {"a": 1}
