import pytest

import ketch

SCHEMA = {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]}


@pytest.mark.parametrize(
    "answer",
    [
        ' {"n": 1}\n',
        '```json\n{"n": 1}\n```',
        'Here:\r\n```JSON\r\n{"n": 1}\r\n```\r\nEnjoy.',
        'I ran\n```sh\nwc\n```\nand got\n```json\n{"n": 1}\n```',
    ],
)
def test_the_answer_is_the_bare_json(agent, model, answer):
    result = agent.turn(answer, json_schema=SCHEMA)[-1]
    assert (result.result, result.structured_output) == ('{"n": 1}', {"n": 1})
    assert '"required":["n"]' in model.last.user_text


@pytest.mark.parametrize(
    ("wrong", "problem"),
    [
        ("One.", "not JSON"),
        ('{"n": NaN}', "not JSON"),
        ('{"n": 1e999}', "not JSON"),
        ('{"n": 1, "s": "\\ud800"}', "not JSON"),
        ('{"n": "1"}', "at $.n"),
    ],
)
def test_a_wrong_answer_is_asked_for_again(agent, model, wrong, problem):
    assert agent.turn(wrong, '{"n": 2}', json_schema=SCHEMA)[-1].structured_output == {"n": 2}
    assert problem in model.last.user_text


def test_the_turn_fails_after_three_corrections(agent):
    result = agent.turn(*["{}"] * 5, json_schema=SCHEMA)[-1]
    assert (result.outcome, result.num_turns, result.structured_output) == ("failed", 4, None)


@pytest.mark.parametrize("schema", [{"type": "text"}, {"pattern": "("}, {"$schema": 7}])
def test_an_invalid_schema_costs_no_request(agent, schema):
    with pytest.raises(ketch.UsageError, match="Schema is invalid"):
        agent.turn(json_schema=schema)


def test_a_reference_is_never_fetched(agent, model):
    schema = {"$schema": f"{model.url}/dialect", "$ref": f"{model.url}/schema"}
    assert "is not in it" in agent.turn("{}", json_schema=schema)[-1].error
