import sys
from types import SimpleNamespace

import pytest
from support.model import call

from ketch import app
from ketch.engine.features import Feature, in_start_order
from ketch.engine.toolpath import After, Before
from ketch.errors import UsageError


@pytest.fixture
def plug_in(monkeypatch):
    def add(name, start, requires=()):
        monkeypatch.setitem(sys.modules, f"plug_{name}", SimpleNamespace(start=start))
        feature = Feature(name, f"plug_{name}", requires)
        monkeypatch.setattr(app, "FEATURES", [*app.FEATURES, feature])

    return add


def test_a_failed_start_stops_what_started_in_reverse_and_frees_the_session(agent, plug_in):
    session_id = agent.turn("one")[-1].session_id
    log = []

    def logged(name):
        async def start(runtime):
            log.append(f"start {name}")
            runtime.cleanup.callback(log.append, f"stop {name}")

        return start

    async def fail_once(_runtime):
        if "stop a" not in log:
            raise UsageError("broken")

    plug_in("b", logged("b"), requires=("a",))
    plug_in("a", logged("a"))
    plug_in("c", fail_once, requires=("b",))
    with pytest.raises(UsageError, match="broken"):
        agent.turn(resume=session_id)

    assert log == ["start a", "start b", "stop b", "stop a"]
    assert agent.turn("two", resume=session_id)[-1].outcome == "done"


def test_a_circle_of_requirements_is_named():
    with pytest.raises(ValueError, match="a needs b; b needs a"):
        in_start_order([Feature("a", "a", ("b",)), Feature("b", "b", ("a",))])


def test_stages_run_in_the_order_of_their_phases(agent, plug_in):
    log = []

    def logged(phase):
        async def stage(_call, result=None):
            log.append(phase.name)
            return result

        return stage

    async def start(runtime):
        for phase in reversed(After):
            runtime.tools.add_after(phase, logged(phase))
        for phase in reversed(Before):
            runtime.tools.add_before(phase, logged(phase))

    plug_in("stages", start)
    agent.tools(call("Glob", pattern="*"))
    assert log == [
        "EXPAND",
        "HOOKS",
        "PERMISSION",
        "CHECKPOINT",
        "SENSORS",
        "HOOKS",
        "REDACT",
        "FILTER",
    ]


def test_a_crash_in_a_feature_fails_the_turn_and_not_the_session(agent, model, plug_in):
    async def crash(_call, _result):
        raise RuntimeError("bug")

    async def start(runtime):
        runtime.tools.add_after(After.FILTER, crash)

    plug_in("crash", start)
    assert "Internal error" in agent.turn(call("Write", file_path="a", content="a"))[-1].error
    assert agent.turn("ok", resume=True)[-1].outcome == "done"
    assert model.last.results[0].startswith("Outcome unknown")
