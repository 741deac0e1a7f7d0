import asyncio
import time
from itertools import pairwise

import pytest
from support.filling import notices, reads
from support.model import call
from support.slash import finish, play


def test_every_request_reads_the_whole_of_the_one_before(agent, model, dialect):
    many_at_once = reads(agent, 30, tokens=20, name="small")
    agent.write("sub/KETCH.md", "A late instruction.")
    model.script(*reads(agent, 3), many_at_once, call("Glob", pattern="*", path="sub"), "one")
    model.script("two", "three")
    play(agent, "first", "/caveman ultra", "second", "/output-style verbose", "third")
    events = agent.turn("four", resume=True, permission_mode="plan")

    assert all(new.cached == old.tokens for old, new in pairwise(model.bills))
    assert notices(events) == ""


def test_a_miss_that_ketch_did_not_cause_is_reported_and_listed(agent, model):
    def evict(_request):
        model.cache.clear()
        return "one"

    model.script(*reads(agent, 6), evict)

    async def scenario():
        async with agent.session() as session:
            return [event async for event in session.prompt("go")], await finish(
                session, "/context"
            )

    events, panel = asyncio.run(scenario())
    assert "missed the prompt cache: the provider dropped it" in notices(events)
    assert "tokens: the provider dropped it" in panel.text


def test_a_miss_after_a_model_switch_names_it(agent):
    agent.tools(*reads(agent, 6))
    assert "the model or the agent was switched" in notices(
        agent.turn("two", resume=True, model="opus")
    )


@pytest.mark.parametrize(("minutes", "has_expired"), [(2, False), (20, True)])
def test_after_a_pause_expiry_is_announced_and_old_results_go_for_free(
    agent, model, monkeypatch, minutes, has_expired
):
    agent.tools(*reads(agent, 16))
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 60 * minutes)

    said = notices(agent.turn(call("Glob", pattern="*"), "two", resume=True))

    assert said.count("After 20 minutes the prompt cache has probably expired") == has_expired
    assert model.last.results[0].startswith("[Cleared") is has_expired
