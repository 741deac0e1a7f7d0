import asyncio
import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import msgspec
import pytest
from support.model import KEY

from ketch.config.settings import Settings
from ketch.llm.catalog import price_tables
from ketch.llm.catalog.catalog import Catalog
from ketch.llm.catalog.facts import Listed, ModelInfo
from ketch.llm.client import ModelClient
from ketch.llm.messages import Usage
from ketch.llm.presets import presets
from ketch.llm.routing import Router

MILLION = 1_000_000
KEYS = {preset.key_variables[0]: "k" for preset in presets().values()}
NOWHERE = "http://127.0.0.1:9/v1"


@pytest.fixture
def on_paper(tmp_path):
    """What is known without asking a provider."""

    def look_up(name, **settings):
        settings = {
            "providers": {"x": {"apiBase": NOWHERE}, "azure": {"apiBase": NOWHERE}}
        } | settings
        endpoint = Router(msgspec.convert(settings, Settings), KEYS).resolve(name)
        return Catalog(tmp_path, None).info(endpoint, Listed(endpoint.model))

    return look_up


@pytest.fixture
def described(model, tmp_path):
    def describe(name):
        given = {"apiBase": f"{model.url}/v1", "apiKey": KEY}
        settings = msgspec.convert({"providers": {name.partition("/")[0]: given}}, Settings)

        async def run():
            client = ModelClient(0, 10)
            try:
                return await Catalog(tmp_path / "cache", client).described(
                    Router(settings, {}).resolve(name)
                )
            finally:
                await client.close()

        return asyncio.run(run()).info

    return describe


@pytest.mark.parametrize(
    ("name", "usage", "dollars"),
    [
        ("sonnet", Usage(1_000, 100, 10_000, 2_000), 0.002 + 0.001 + 0.001 + 0.005),
        ("haiku", Usage(100_000), 0.01),
        ("haiku", Usage(100_000, 0, 100_000), 0.055),
        ("gpt-4.1-2025-04-14", Usage(MILLION), 2),
        ("bedrock/us.anthropic.claude-opus-5-5", Usage(MILLION), 4.4),
        ("x/anthropic/claude-opus-5.5", Usage(MILLION), 4),
        ("x/priced", Usage(MILLION, MILLION, MILLION), 5),
        ("x/unknown", Usage(1), None),
        ("opencode-zen/claude-opus-5-5", Usage(1), None),
        ("ollama/gpt-oss:20b", Usage(MILLION), 0),
        ("ollama/priced", Usage(MILLION, 0, MILLION), 2),
        ("ollama/gpt-oss:120b-cloud", Usage(1), None),
    ],
)
def test_cost_counts_each_kind_of_token_at_its_price(on_paper, name, usage, dollars):
    info = on_paper(name, models={"priced": {"inputPrice": 1, "outputPrice": 3}})
    assert info.cost(usage) == pytest.approx(dollars)


def test_a_server_on_another_machine_is_not_taken_to_be_free(on_paper):
    assert on_paper("vllm/m", providers={"vllm": {"apiBase": "http://box.test"}}).prices == []


def test_every_tier_has_a_window_and_a_price_where_the_package_has_the_provider(on_paper):
    for provider, preset in presets().items():
        for tier in preset.tiers:
            info = on_paper(f"{provider}/{tier}")
            assert bool(info.prices) == (preset.price_table is not None), (provider, tier)
            assert info.window and info.is_output_limit_known, (provider, tier)


def test_the_tables_charge_what_the_package_does_at_any_hour(tmp_path):
    from genai_prices import Usage as TheirUsage
    from genai_prices.data import providers

    tables, compared = price_tables.PriceTables(tmp_path), 0
    wanted = {preset.price_table for preset in presets().values()} - {"openrouter"}
    cases = [
        (datetime(2026, 12, 25, 2, tzinfo=UTC), 1000),
        (datetime(2026, 3, 1, 12, tzinfo=UTC), 300_000),
    ]
    for provider in (each for each in providers if each.id in wanted):
        for model in provider.models:
            info = ModelInfo(prices=tables.at_provider(provider.id, model.id).prices)
            for when, prompt in cases:
                prices = model.get_prices(when)
                if None in (prices.input_mtok, prices.output_mtok) or prices.requests_kcount:
                    continue
                theirs = prices.calc_price(
                    TheirUsage(input_tokens=prompt, cache_read_tokens=400, output_tokens=50)
                )
                ours = info.cost(Usage(prompt - 400, 50, 400), when.timestamp())
                assert ours == pytest.approx(float(theirs["total_price"])), model.id
                compared += 1
    assert compared > 500


def test_a_newer_package_is_copied_into_the_cache_once(tmp_path, monkeypatch):
    monkeypatch.setattr(price_tables, "installed_version", lambda: "99")
    assert price_tables.PriceTables(tmp_path).at_provider("anthropic", "claude-opus-5-5").window

    shipped = {file.name: file.read_bytes() for file in price_tables.SHIPPED.iterdir()}
    copied = {file.name: file.read_bytes() for file in (tmp_path / "prices-99").iterdir()}
    assert copied == shipped, "export the tables again, as docs/architecture.md says"


def test_a_known_model_costs_no_request(described, model):
    assert described("anthropic/claude-opus-5-5").window == MILLION
    assert model.lookups == []


def test_a_new_model_is_looked_up_in_the_providers_list_once_a_day(described, model, tmp_path):
    pricing = {"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0.0000002"}
    row = {"id": "a/new", "context_length": 50_000, "pricing": pricing}
    row |= {
        "top_provider": {"max_completion_tokens": 9000},
        "architecture": {"input_modalities": ["text"]},
    }
    model.documents["/v1/models"] = {"data": [row]}

    info = described("openrouter/a/new")

    assert (info.window, info.output_limit, info.sees_images) == (50_000, 9000, False)
    assert info.cost(Usage(MILLION, MILLION, MILLION)) == pytest.approx(12.2)
    assert (described("openrouter/a/new"), len(model.lookups)) == (info, 1)
    (file,) = (tmp_path / "cache" / "models").iterdir()
    assert KEY not in file.read_text()
    file.write_text("{broken")
    assert (described("openrouter/a/new"), len(model.lookups)) == (info, 2)


@pytest.mark.parametrize(
    ("name", "path", "document"),
    [
        ("anthropic/m", "/v1/models", {"data": [{"id": "m", "max_input_tokens": 7000}]}),
        ("gemini/m", "/v1/models", {"models": [{"name": "models/m", "inputTokenLimit": 7000}]}),
        ("groq/m", "/v1/models", {"data": [{"id": "m", "context_window": 7000}]}),
        ("mistral/m", "/v1/models", {"data": [{"id": "m", "max_context_length": 7000}]}),
        ("together/m", "/v1/models", [{"id": "m", "context_length": 7000}]),
        ("vllm/m", "/v1/models", {"data": [{"id": "m", "max_model_len": 7000}]}),
        (
            "lmstudio/m",
            "/api/v0/models",
            {"data": [{"id": "m", "max_context_length": 99_000, "loaded_context_length": 7000}]},
        ),
    ],
)
def test_each_vendors_list_gives_the_window(described, model, name, path, document):
    model.documents[path] = document
    info = described(name)
    assert info.window == 7000
    assert info.output_limit <= 3500


@pytest.mark.parametrize(
    "document",
    [
        "text",
        {"data": None},
        {"data": [None, 3, {"id": 4}]},
        {
            "data": [
                {
                    "id": "m",
                    "context_length": "many",
                    "pricing": {"prompt": "-1", "completion": "-1"},
                }
            ]
        },
        {
            "data": [
                {
                    "id": "m",
                    "context_length": True,
                    "pricing": {"prompt": "nan", "completion": "inf"},
                }
            ]
        },
        [{"id": "m", "context_length": -5, "pricing": {"input": 0, "output": 0}}],
    ],
)
def test_a_list_that_makes_no_sense_leaves_the_price_unknown(described, model, document):
    model.documents["/v1/models"] = document
    info = described("x/m")
    assert (info.window, info.prices) == (None, [])


def test_nothing_heavy_loads_before_the_first_request(agent, model, tmp_path):
    opened = tmp_path / "opened"
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        f"log = open({str(opened)!r}, 'w', buffering=1)\n"
        "sys.addaudithook(lambda name, given: name == 'open' and print(given[0], file=log))\n"
    )
    before = []
    model.script(lambda _request: before.append(opened.read_text()) or "ok")

    done = subprocess.run(
        [
            sys.executable,
            "-c",
            "from ketch.frontends.cli.main import main; main()",
            "hi",
            "--output-format",
            "json",
        ],
        cwd=agent.project,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )

    assert json.loads(done.stdout)["total_cost_usd"] > 0
    assert "presets.json" in before[0] and "data/prices/" in opened.read_text()
    assert "data/prices/" not in before[0]
    for package in ("genai_prices", "botocore", "anthropic", "openai", "pydantic"):
        assert f"site-packages/{package}/" not in opened.read_text()
