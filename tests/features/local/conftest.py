import json
import subprocess
import sys

import pytest
from support.driver import REPOSITORY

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


@pytest.fixture
def tiny_model_file(llama):
    return MODELS / TINY_MODEL.replace("/", "--") / "converted.gguf"
