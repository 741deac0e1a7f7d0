import json
import re
from base64 import b64encode

import pytest
from support.filling import context, reads
from support.model import KEY, call
from support.pictures import PNG
from support.slash import play


def answer(agent, **arguments):
    return agent.tools(context(**arguments))[0]


def test_workspace_is_a_git_snapshot_even_before_the_first_commit(agent):
    agent.write("new.txt", "")
    result = answer(agent, scope="workspace")
    assert ("?? new.txt" in result.text, result.is_error) == (True, False)


def test_workspace_needs_no_approval(agent):
    assert not agent.tools(context(scope="workspace"), permission_mode="default")[0].is_error


def test_settings_have_their_origin_and_no_secret(agent):
    provider = {"type": "openai", "apiBase": "http://127.0.0.1:9/v1", "apiKey": "hunter2-plain"}
    agent.settings(compactKeepN=3, providers={"mine": provider})
    text = answer(agent, scope="settings").text
    assert re.search(r"compactKeepN = 3 \(\w+\)", text)
    assert "hunter2" not in text
    assert KEY not in text


def test_docs_finds_a_section_of_the_manual(agent):
    assert "PreToolUse" in answer(agent, scope="docs", query="hook events").text


def test_budget_tells_what_is_left(agent, window):
    window(50_000, maxBudget=2)
    text = answer(agent, scope="budget").text
    assert re.search(r"4\d,\d+ of 50,000 left", text)
    assert "of this run's $2.00 is left" in text


@pytest.mark.parametrize(
    ("arguments", "cause"), [({}, "needs a ref or a query"), ({"ref": 9999}, "nothing at ref 9999")]
)
def test_a_bad_recall_names_its_cause(agent, arguments, cause):
    result = answer(agent, scope="recall", **arguments)
    assert result.is_error
    assert cause in result.text


def test_what_was_undone_cannot_be_recalled(agent, model):
    model.script("one", *reads(agent, 1), "two", context(scope="recall", query="file0.txt"), "end")
    play(agent, "first", "second", "/undo", "third")
    assert model.last.results[0].startswith("Nothing")


def recall_first_hit(request):
    return context(scope="recall", ref=int(re.match(r"ref (\d+)", request.results[-1])[1]))


def test_an_image_that_a_summary_replaced_can_be_recalled(agent, model):
    agent.write("shot.png", PNG)
    model.script(call("Read", file_path="shot.png"), "one")
    model.script(context(scope="recall", query="[An image]"), recall_first_hit, "two")

    play(agent, "first", "/compact", "second", settings={"compactKeepN": 0})

    has_it = [b64encode(PNG) in request.raw_body for request in model.requests[-2:]]
    assert has_it == [False, True]


def test_neither_a_summary_nor_a_recall_brings_a_secret_back(agent, model):
    agent.write("notes.txt", f"the vault opens with {KEY}\n" + "and more\n" * 100)
    model.script(call("Read", file_path="notes.txt"), "one")
    model.script(context(scope="recall", query="vault opens"), recall_first_hit, "two")

    play(agent, "first", "/compact", "second", settings={"compactKeepN": 0})

    assert "the vault opens with [secret:" in model.last.results[-1]
    assert not any(KEY in json.dumps(request.body) for request in model.requests)


def test_the_context_panel_adds_up_to_what_the_provider_counted(agent, model):
    model.script(*reads(agent, 5), "one")
    empty, _, panel = play(agent, "/context", "go", "/context")
    rows = re.findall(r"\| (.+) \| ([\d,]+) \|", panel.text)
    assert empty.text == "The window is empty."
    assert rows[0][0] == "Results of Read"
    total = sum(int(tokens.replace(",", "")) for _, tokens in rows)
    assert total == pytest.approx(model.bills[-1].tokens, rel=0.02)
