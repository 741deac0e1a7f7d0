import os
import subprocess

import pytest
from hypothesis import settings
from support.driver import Driver
from support.model import KEY, ScriptedModel

from ketch.llm.presets import presets

OWN_PREFIXES = (
    "KETCH_",
    "ANTHROPIC_",
    "OPENAI_",
    "AWS_",
    "GOOGLE_",
    "GIT_",
    "XDG_",
    "BROWSER",
    "DISPLAY",
    "WAYLAND_",
    "TMUX",
    "ITERM_",
    "TERM_PROGRAM",
)
PROVIDER_VARIABLES = {
    name for each in presets().values() for name in (*each.key_variables, *each.base_variables)
}

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test sees the developer's keys, settings or proxies."""
    for name in list(os.environ):
        is_proxy = name.lower().endswith("_proxy")
        if is_proxy or name in PROVIDER_VARIABLES or name.startswith(OWN_PREFIXES):
            monkeypatch.delenv(name)
    # Or the AWS credential chain would end by asking the machine's metadata service.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("KETCH_NO_LSP", "1")  # or whatever server is on PATH would check each edit
    monkeypatch.setenv("KETCH_AUTO_MEMORY_EXTRACT", "false")  # or it would take a script's step
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("KETCH_HOME", str(tmp_path / "home"))


@pytest.fixture
def model_type():
    return ScriptedModel


@pytest.fixture
def model(monkeypatch, model_type):
    server = model_type()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    yield server
    server.close()
    assert server.refusals == []


@pytest.fixture(params=["anthropic", "openai"])
def dialect(request, monkeypatch):
    """Runs a test once for each wire format."""
    name = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-4.1"}[request.param]
    monkeypatch.setenv("KETCH_MODEL", name)
    return request.param


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


@pytest.fixture
def agent(project, tmp_path, model):
    return Driver(project, tmp_path.resolve() / "home", model)
