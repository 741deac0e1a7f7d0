import asyncio
import json
import sqlite3
import time
from contextlib import closing

import pytest
from support.driver import COMMAND
from support.model import KEY, Reply, call
from support.slash import play
from support.turns import cancel, turn_with

from ketch.errors import UsageError
from ketch.events import TextDelta


def dollar(*calls, text=""):
    """A reply that costs $1 on sonnet."""
    return Reply(text, list(calls), input_tokens=0, output_tokens=100_000)


def child(arguments=""):
    return call(
        "Bash", command=f"{COMMAND} --yolo {arguments} 'your part' </dev/null; echo exit $?"
    )


@pytest.fixture
def lead(agent):
    """Its commands lose the key variable, so a ketch that they start finds the key here."""
    agent.settings(providers={"anthropic": {"apiKey": KEY}})
    return agent


def usage(agent, *arguments):
    return json.loads(agent.run("usage", "--json", *arguments).stdout)


def test_cost_rolls_up_over_children_and_grandchildren(lead, model):
    model.script(
        dollar(child()), dollar(child()), dollar(text="3"), dollar(text="2"), dollar(text="1")
    )

    result, cost = play(lead, "go", "/cost")

    async def resumed_status():
        async with lead.session(resume=result.session_id) as session:
            return await session.status()

    assert (result.total_cost_usd, result.usage.output_tokens) == (pytest.approx(5), 500_000)
    assert "(agents) | 3 |" in cost.text and "Total: **$5.00**" in cost.text
    assert asyncio.run(resumed_status()).cost_usd == pytest.approx(5)
    assert usage(lead)["total"]["cost_usd"] == pytest.approx(5)


def test_one_budget_stops_the_whole_tree(lead, model):
    look = call("Glob", pattern="*")
    model.script(dollar(child("--budget 100")), dollar(look), dollar(call("Glob", pattern="*")))

    done = lead.run("--yolo", "--budget", 2.5, "--output-format", "stream-json", "go")

    assert (done.returncode, len(model.requests)) == (3, 3)
    assert "of their $2.5 budget" in done.stdout and "exit 3" in done.stdout
    result = json.loads(done.stdout.splitlines()[-1])
    assert "Spent $3.0000 of the $2.5 budget" in result["error"]
    assert result["total_cost_usd"] == pytest.approx(3)


def test_a_child_cannot_slip_under_the_budget_with_a_model_that_has_no_price(agent, monkeypatch):
    monkeypatch.setenv("KETCH_PARENT_RUNS", '[{"lineage": "a.b", "budget": 5}]')
    with pytest.raises(UsageError, match="price of unheard-of is unknown"):
        agent.turn(model="openai/unheard-of")
    monkeypatch.setenv("KETCH_PARENT_RUNS", "nonsense")
    with pytest.raises(UsageError, match="KETCH_PARENT_RUNS"):
        agent.turn()


def test_a_reply_that_is_interrupted_is_still_counted(agent, model):
    model.script(Reply("Some text", fault="stall", input_tokens=500_000))
    assert turn_with(agent, TextDelta, cancel)[-1].total_cost_usd == pytest.approx(1, abs=0.01)
    assert "(unfinished) | 1 |" in play(agent, "/cost", resume=True)[0].text


def test_usage_counts_each_call_once_whatever_becomes_of_its_session(agent, model, tmp_path):
    (tmp_path / "other").mkdir()
    first = agent.turn(
        Reply("1", input_tokens=0, output_tokens=0, cached_tokens=10**6, stored_tokens=10**6)
    )
    agent.turn(dollar(text="2"), resume=True, fork=True)
    agent.turn("3", model="openai/unheard-of", cwd=tmp_path / "other")
    assert agent.run("session", "delete", first[-1].session_id).returncode == 0
    with closing(sqlite3.connect(agent.home / "ketch.db")) as db, db:
        db.execute("UPDATE spend SET created = created - 3 * 86400 WHERE position = 1")

    sonnet, unknown = usage(agent, "--by", "model")["rows"]
    assert (sonnet["calls"], sonnet["cost_usd"]) == (2, pytest.approx(0.1 + 2.5 + 1))
    assert (unknown["cost_usd"], unknown["unpriced_calls"]) == (None, 1)
    yesterday = time.strftime("%F", time.localtime(time.time() - 86400))
    assert usage(agent, "--since", yesterday)["total"]["calls"] == 2
    *_, own, other, total = agent.run("usage", "--by", "project").stdout.splitlines()
    assert own.startswith(str(agent.project)) and own.endswith("$3.60")
    assert other.endswith(" unknown") and total.endswith("$3.60 + unknown")


def test_usage_before_any_session_creates_nothing(agent):
    assert agent.run("usage").stdout == "Nothing has been spent.\n"
    assert not agent.home.exists()
