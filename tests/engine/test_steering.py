from support.model import Reply, call
from support.turns import only, turn_with

from ketch.events import SteerChanged, TakeBack, TextDelta, ToolStarted


def changes(events):
    return [(event.text, event.state) for event in only(events, SteerChanged)]


def test_the_latest_queued_steer_can_be_taken_back(agent, model):
    def act(session):
        session.steer("keep this")
        session.steer("drop this")
        session.send(TakeBack())

    model.script(call("Bash", command="true"), "done")

    events = turn_with(agent, ToolStarted, act)

    assert changes(events) == [
        ("keep this", "queued"),
        ("drop this", "queued"),
        ("drop this", "withdrawn"),
        ("keep this", "taken"),
    ]
    assert "keep this" in model.last.user_text
    assert "drop this" not in model.last.user_text


def test_a_steer_that_the_model_has_cannot_be_taken_back(agent, model):
    def act(session):
        session.steer("mine")

    model.script(call("Bash", command="true"), "done", "again")
    turn_with(agent, ToolStarted, act)

    events = turn_with(agent, TextDelta, lambda session: session.send(TakeBack()), resume=True)

    assert changes(events) == []
    assert "mine" in model.last.user_text


def test_a_steer_that_a_cancel_overtakes_is_kept_for_the_next_turn(agent, model):
    def act(session):
        session.steer("late")
        session.cancel()

    model.script(Reply("Some text", fault="stall"))

    events = turn_with(agent, TextDelta, act)
    agent.turn("ok", resume=True)

    assert changes(events) == [("late", "queued"), ("late", "taken")]
    assert "late" in model.last.user_text
