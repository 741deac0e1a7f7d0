import pytest
from support.model import call


def forecast(city: str, days: int = 1):
    """The weather in a city."""
    return f"{city}: {days} of sun"


def gateway(agent, options=None, **arguments):
    (result,) = agent.tools(call("Gateway", **arguments), tools=[forecast], **options or {})
    return result


def test_unlisted_tools_are_only_named(agent, model):
    agent.turn("ok", tools=[forecast])
    listed = {tool["name"]: tool["description"] for tool in model.last.body["tools"]}

    assert {"Bash", "Read", "Write", "Edit", "Glob", "Grep", "Gateway"} <= set(listed)
    for name in ("TaskOutput", "TaskStop", "forecast"):
        assert name not in listed
        assert name in listed["Gateway"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"op": "find", "query": "Weather"}, "forecast: The weather in a city."),
        ({"op": "find"}, "TaskStop"),
        ({"op": "find", "query": "zzz"}, "Nothing matches"),
        ({"op": "describe", "name": "forecast"}, '"required":["city"]'),
        ({"op": "describe", "name": "forcast"}, "Did you mean forecast?"),
        ({"op": "call"}, "needs the tool's name"),
        ({"op": "call", "name": "forecast", "args": {"city": "Oslo"}}, "Oslo: 1 of sun"),
        ({"op": "call", "name": "forecast", "args": '{"city": "Rome"}'}, "Rome: 1 of sun"),
        ({"op": "call", "name": "forecast", "args": {"town": "Oslo"}}, '"required":["city"]'),
    ],
)
def test_each_operation_answers(agent, arguments, expected):
    assert expected in gateway(agent, **arguments).text


@pytest.mark.parametrize(
    "options", [{"permission_mode": "default"}, {"settings": {"denyTools": ["forecast"]}}]
)
def test_the_inner_tool_is_judged_under_its_own_name(agent, options):
    result = gateway(agent, options, op="call", name="forecast", args={"city": "Oslo"})
    assert result.tool == "forecast"
    assert result.text.startswith("Refused: forecast")


def test_a_later_arrival_is_announced_once_and_can_be_called_directly(agent, model):
    agent.turn("ok")
    agent.turn("ok", resume=True, tools=[forecast])
    (result,) = agent.tools(call("forecast", city="Oslo"), resume=True, tools=[forecast])

    assert result.text == "Oslo: 1 of sun"
    assert model.last.user_text.count("forecast: The weather in a city.") == 1
    model.assert_append_only()
