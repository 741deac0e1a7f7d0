import json

import pytest
from support.model import call

LEAN = {"model": "gpt-4.1", "settings": {"models": {"gpt-4.1": {"lean": True}}}}


@pytest.fixture(autouse=True)
def source(agent):
    return agent.write("a.py", "x = 1\n")


def test_a_call_written_as_text_runs_and_a_guess_after_it_does_not(agent, model, source):
    read = json.dumps({"name": "Read", "arguments": {"file_path": "a.py"}})
    guess = json.dumps({"name": "Write", "arguments": {"file_path": "b.py", "content": ""}})

    results = agent.tools(f"{read}\n{guess}", **LEAN)

    assert [result.text for result in results] == ["x = 1\n"]
    assert not (agent.project / "b.py").exists()


def test_a_claim_without_a_call_is_sent_back_and_so_is_an_unchecked_edit(agent, model, source):
    edit = call("Edit", file_path="a.py", old_string="1", new_string="2")

    steps = ["Fixed it.", edit, "Fixed.", call("Bash", command="true"), "Ran."]

    events = agent.turn(*steps, prompt="Make x two, then run the tests.", **LEAN)

    assert events[-1].result == "Ran."
    assert model.last.user_text.count("Call Edit or Write now") == 1
    assert model.last.user_text.count("Call Bash now") == 1


def test_a_question_is_not_taken_for_an_order(agent):
    events = agent.turn("It sets x.", prompt="What did the last change fix?", **LEAN)

    assert (events[-1].result, events[-1].num_turns) == ("It sets x.", 1)


def test_results_are_small(agent, model):
    agent.write("long.txt", "some words\n" * 2000)

    (result,) = agent.tools(call("Read", file_path="long.txt"), **LEAN)

    assert len(result.text) < 2500
    assert "offset=" in result.text


def test_instructions_are_cut_to_fit(agent, model):
    agent.write("KETCH.md", "Keep it short. " * 500)

    agent.turn("Hello.", **LEAN)

    assert "Keep it short." in model.last.system
    assert len(json.dumps(model.last.body)) < 800 * 4
