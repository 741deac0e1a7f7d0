import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support.driver import REPOSITORY

from ketch.llm.client import ModelClient
from ketch.llm.messages import Request

# Kept between runs, so that the model is fetched once.
MODELS = REPOSITORY / ".tools" / "models"
TINY_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Two threads would spin, waiting for each other, whenever another test has a core.
ONE_THREAD = {"OMP_THREAD_LIMIT": "1"}


@contextmanager
def serving(window):
    """The real llama.cpp server, started as ketch starts it. Gives its address and key."""
    order = {"model": TINY_MODEL, "folder": str(MODELS), "window": window, "api_key": "llama-key"}
    command = [sys.executable, "-m", "ketch.features.local.server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, env=os.environ | ONE_THREAD, **pipes) as server:
        print(json.dumps(order), file=server.stdin, flush=True)
        reports = (json.loads(line) for line in server.stdout)
        last = next(report for report in reports if report["type"] in ("Ready", "Failed"))
        assert last["type"] == "Ready", last
        yield last["address"], order["api_key"]


@pytest.fixture(scope="session")
def llama():
    with serving(2048) as server:
        yield server


@pytest.fixture
def small_llama():
    """For a test that fills the window, since every token of it takes time."""
    with serving(1024) as server:
        yield server


@pytest.fixture
def one_thread(monkeypatch):
    """For a test in which ketch starts the server."""
    for name, value in ONE_THREAD.items():
        monkeypatch.setenv(name, value)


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
