import asyncio
import json
import socket

import msgspec
import pytest
from support.model import KEY, HttpError
from support.slash import answering, play

from ketch.config.settings import Settings
from ketch.errors import KetchError
from ketch.features.models.overview import Overview
from ketch.llm import presets
from ketch.llm.catalog.catalog import Catalog
from ketch.llm.client import ModelClient
from ketch.llm.routing import Router

LIST = {
    "data": [
        {"id": "claude-new\x1b[2J"},
        {"id": "claude-x", "max_input_tokens": 2_000_000},
        {"id": "claude-opus-5-5"},
    ]
}


def test_models_lists_limits_and_prices_and_keeps_them_for_an_outage(agent, model):
    model.documents["/v1/models"] = LIST
    opus, new = json.loads(agent.run("models", "anthropic", "--json").stdout)

    assert (opus["name"], opus["tiers"], opus["input_price"]) == (
        "anthropic/claude-opus-5-5",
        ["opus"],
        4,
    )
    assert (new["context_window"], new["input_price"], new["output_limit"]) == (
        2_000_000,
        None,
        None,
    )

    model.documents["/v1/models"] = HttpError(503)
    done = agent.run("models", "anthropic")
    assert done.stdout.splitlines()[2].split() == ["anthropic/claude-x", "2M", *["unknown"] * 4]
    assert "HTTP 503" in done.stderr and done.returncode == 1


def test_the_picker_offers_the_live_list_and_doubts_a_name_that_is_not_in_it(agent, model):
    model.documents["/v1/models"] = LIST
    asked = []

    (picked,) = play(agent, "/model", respond=answering("claude-y", asked))

    notes = dict(zip(asked[0].options, asked[0].notes, strict=True))
    assert notes["anthropic/claude-opus-5-5"] == "opus · 1M · $4 in, $20 out"
    assert notes["anthropic/claude-x"] == "2M · price unknown"
    assert "does not list it. Did you mean claude-x?" in picked.text


def test_servers_that_run_here_are_found_and_the_rest_are_passed_over(model, monkeypatch, tmp_path):
    model.documents["/v1/models"] = lambda _request: {"data": [{"id": "m", "max_model_len": 9000}]}

    async def find():
        client = ModelClient(0, 10)
        try:
            return await Overview(Router(Settings(), {}), Catalog(tmp_path, client)).running_here()
        finally:
            await client.close()

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        # The usual ports may be somebody's.
        nobody = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name, preset in presets.presets().items():
            moved = msgspec.structs.replace(
                preset, api_base=model.url if name == "vllm" else nobody
            )
            monkeypatch.setitem(presets.presets(), name, moved)
        (shelf,) = asyncio.run(find())

    assert [(o.name, o.context_window, o.input_price) for o in shelf.offers] == [
        ("vllm/m", 9000, 0)
    ]


def test_a_server_named_without_a_model_gives_its_first_and_its_window(agent, model, monkeypatch):
    monkeypatch.setenv("VLLM_BASE_URL", model.url)
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    model.documents["/v1/models"] = {"data": [{"id": "org/m", "max_model_len": 8000}]}

    result = agent.turn("ok", model="vllm")[-1]

    assert (model.last.body["model"], model.last.body["max_tokens"]) == ("org/m", 2000)
    assert result.total_cost_usd == 0
    model.documents["/v1/models"] = {"data": []}
    with pytest.raises(KetchError, match="running, but has no model"):
        agent.turn(model="vllm")
