import compileall
import gc
import itertools
import os
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings
from support.driver import REPOSITORY, Driver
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
HAS_FAILED = pytest.StashKey[bool]()
_folder_numbers = itertools.count()

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("quick")


def pytest_configure(config):
    """Under PYTHONDONTWRITEBYTECODE, each worker and each command would compile all it imports."""
    sys.dont_write_bytecode = False
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(REPOSITORY / "src", quiet=2)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Two more than there are cores, since many tests wait for a timeout or a terminal."""
    workers = yield
    return workers if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ else workers + 2


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported and collected lasts the whole run, so it need not be scanned for garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        item.stash[HAS_FAILED] = True
    return report


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """As pytest's, but kept only if the test fails, or a later run would spend long removing it.

    pytest's own policy for that would give the next test the same path.
    """
    name = re.sub(r"\W", "_", request.node.name)[:26]
    folder = tmp_path_factory.mktemp(f"{name}_{next(_folder_numbers)}", numbered=False)
    yield folder
    if HAS_FAILED not in request.node.stash:
        shutil.rmtree(folder, ignore_errors=True)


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


@pytest.fixture(scope="session")
def empty_repository(tmp_path_factory):
    """What `git init` makes with none of the developer's settings, less the sample hooks."""
    folder = tmp_path_factory.mktemp("repository")
    subprocess.run(["git", "init", "-q", folder], env={"PATH": os.environ["PATH"]}, check=True)
    for sample in folder.glob(".git/hooks/*.sample"):
        sample.unlink()
    return folder


@pytest.fixture
def project(tmp_path, empty_repository):
    folder = tmp_path.resolve() / "project"
    shutil.copytree(empty_repository / ".git", folder / ".git", copy_function=shutil.copyfile)
    return folder


@pytest.fixture
def agent(project, tmp_path, model):
    return Driver(project, tmp_path.resolve() / "home", model)
