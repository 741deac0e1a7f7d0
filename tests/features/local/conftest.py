import asyncio
import json
import subprocess
import sys

import pytest
from support.driver import REPOSITORY

from ketch.llm.client import ModelClient
from ketch.llm.messages import Request

# Kept between runs, so that the model is fetched once.
MODELS = REPOSITORY / ".tools" / "models"
TINY_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def llama():
    """The real llama.cpp server, started as ketch starts it. Gives its address and key."""
    order = {"model": TINY_MODEL, "folder": str(MODELS), "window": 2048, "api_key": "llama-key"}
    command = [sys.executable, "-m", "ketch.features.local.server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as server:
        print(json.dumps(order), file=server.stdin, flush=True)
        reports = (json.loads(line) for line in server.stdout)
        last = next(report for report in reports if report["type"] in ("Ready", "Failed"))
        assert last["type"] == "Ready", last
        yield last["address"], order["api_key"]


@pytest.fixture(scope="session")
def tiny_model_file(llama):
    return MODELS / TINY_MODEL.replace("/", "--") / "converted.gguf"


@pytest.fixture
def send():
    """Makes one request, with no retries. Gives the reply and what was streamed."""

    async def complete(endpoint, request):
        client, streamed = ModelClient(max_retries=0, idle_seconds=100), []
        try:
            return await client.complete(endpoint, request, streamed.append), streamed
        finally:
            await client.close()

    return lambda endpoint, messages, tools, limit: asyncio.run(
        complete(endpoint, Request("Be brief.", list(tools), messages, limit))
    )
