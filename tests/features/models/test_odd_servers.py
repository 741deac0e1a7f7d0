"""Servers that leave out a list or a count, and settings that overlap."""

import json

import pytest
from support.model import KEY, HttpError, Reply, call
from support.turns import only

from ketch.config.settings import Settings
from ketch.events import Notice
from ketch.llm.credentials import Account, Credentials, Logins
from ketch.llm.routing import Router


@pytest.fixture
def lab(agent, model):
    def set_up(key=KEY, **more):
        provider = {"apiBase": f"{model.url}/lab/v1"} | ({"apiKey": key} if key else {})
        agent.settings(providers={"lab": provider}, **more)

    return set_up


def test_a_stored_address_never_gets_the_key_from_the_environment(model):
    stored = Credentials(providers={"openai": Logins({"gate": Account("own", model.url)})})
    router = Router(Settings(), {"OPENAI_API_KEY": "vendors"}, stored)

    assert router.resolve("openai/gpt-4.1").api_base.startswith("https://api.openai.com")
    assert router.resolve("openai@gate/gpt-4.1").api_base.startswith(model.url)


def test_replies_without_usage_are_estimated_and_meet_the_budget(agent, lab):
    lab(maxBudget=0.0001)
    uncounted = Reply(calls=[call("Glob", pattern="*")], input_tokens=0, output_tokens=0)

    events = agent.turn(uncounted, model="lab/claude-opus-5-5")

    assert events[-1].outcome == "limit"
    assert 500 < events[-1].usage.input_tokens < 3000
    assert ["estimates" in notice.text for notice in only(events, Notice)] == [True]


def test_a_key_is_tried_even_where_no_model_is_known(agent, model, lab):
    lab(key=None)
    assert "refused that key" in agent.run("auth", "login", "lab", stdin="wrong-key").stderr
    model.script(HttpError(404, "model_not_found"))
    assert agent.run("auth", "login", "lab", stdin=KEY).returncode == 0


def test_a_missing_server_flag_is_named_and_not_retried(agent, model, lab):
    lab()
    result = agent.turn(HttpError(500, "tools param requires --jinja flag"), model="lab/m")[-1]
    assert "again with that flag" in result.error
    assert len(model.requests) == 1


def test_a_list_that_fails_is_not_asked_for_by_every_run(agent, model, lab):
    lab()
    for _ in range(2):
        agent.turn("ok", model="lab/m")
    assert len(model.lookups) == 1


def test_overrides_merge_and_cache_prices_follow_the_input_price(agent, model, lab):
    name = "claude-sonnet-5-5"
    prices = {name: {"inputPrice": 0, "outputPrice": 0}, f"lab/{name}": {"contextWindow": 5000}}
    lab(models=prices, modelAliases={"haiku": f"lab/{name}"})
    model.documents["/lab/v1/models"] = {"data": [{"id": name}]}

    (offer,) = json.loads(agent.run("models", "lab", "--json").stdout)

    assert (offer["context_window"], offer["tiers"]) == (5000, ["haiku"])
    assert offer["input_price"] == offer["cache_read_price"] == offer["cache_write_price"] == 0
