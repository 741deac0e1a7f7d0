import functools
import threading
from dataclasses import dataclass

import pytest
from support.model import call

import ketch


@dataclass
class Point:
    x: int
    y: int


def test_arguments_arrive_typed_and_a_value_returns_as_json(agent):
    async def shift(point: Point, by: int = 1):
        return Point(point.x + by, point.y)

    results = agent.tools(call("shift", point='{"x": 1, "y": 2}', by="4"), tools=[shift])
    assert results[0].text == '{"x":5,"y":2}'


def test_an_explicit_null_survives_a_slip_in_another_argument(agent):
    def page(size: int, limit: int | None = 10):
        return [size, limit]

    assert agent.tools(call("page", size="2", limit=None), tools=[page])[0].text == "[2,null]"


def test_a_plain_function_runs_off_the_event_loop(agent):
    def on_main_thread():
        return threading.current_thread() is threading.main_thread()

    assert agent.tools(call("on_main_thread"), tools=[on_main_thread])[0].text == "false"


def test_an_async_function_behind_a_plain_decorator_is_awaited(agent):
    async def greet(name: str):
        return f"Hello {name}"

    decorated = functools.wraps(greet)(lambda **named: greet(**named))
    assert agent.tools(call("greet", name="Ada"), tools=[decorated])[0].text == "Hello Ada"


@pytest.mark.parametrize(
    ("error", "text"),
    [(ketch.ToolError("No city."), "No city."), (KeyError("k"), "The tool failed: KeyError: 'k'")],
)
def test_an_exception_is_an_error_result(agent, error, text):
    def fail():
        raise error

    (result,) = agent.tools(call("fail"), tools=[fail])
    assert (result.is_error, result.text) == (True, text)


def untyped(value): ...
def variadic(*values: int): ...
def unsupported(lock: threading.Event): ...
def Read(): ...  # noqa: N802


@pytest.mark.parametrize("function", [untyped, variadic, unsupported, Read, lambda: None])
def test_an_unusable_function_is_refused_at_the_start(agent, function):
    with pytest.raises(ketch.UsageError, match=function.__name__):
        agent.turn(tools=[function])
