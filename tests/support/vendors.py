"""Run Claude Code, Codex and opencode against the scripted model, cut off from everything else.

    from support.vendors import isolated, model_type, vendors  # noqa: F401

    @isolated("claude")
    def test_something(agent, model, vendors): ...

`isolated` runs the test again in a process with a cleared environment, in a network namespace
that has only loopback. There the programs are on PATH, and `vendors` gives them a fresh home.
"""

import fcntl
import functools
import inspect
import json
import os
import re
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support.cast import Cast, speaker
from support.driver import REPOSITORY
from support.model import KEY, Reply

CLAUDE_MODEL = "claude-sonnet-4-6"
_INSIDE = "VENDOR_TESTS_ARE_ISOLATED"
_TOOLS = REPOSITORY / ".tools"
_SECONDS = 240
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_QUIET = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"),
    *("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH"),
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
)
_CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""

if os.environ.get(_INSIDE):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
    with socket.socket() as _handle:
        fcntl.ioctl(_handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def isolated(*programs):
    """Marks the test slow. The programs are of claude, codex and opencode."""

    def decorate(test):
        if os.environ.get(_INSIDE):
            return pytest.mark.slow(test)

        def outside(**_fixtures):
            _run_again(programs)

        functools.update_wrapper(outside, test)
        del outside.__wrapped__
        outside.__signature__ = inspect.signature(test)
        return pytest.mark.slow(pytest.mark.timeout(_SECONDS + 10)(outside))

    return decorate


def _run_again(programs):
    folders = [_TOOLS / "agents" / name / "node_modules" / ".bin" for name in programs]
    for name, folder in zip(programs, folders, strict=True):
        if not (folder / name).exists():
            _go_without(f"{name} is not installed: run scripts/fetch-agents")
    unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    if subprocess.run(["sh", "-c", f"{' '.join(unshare)} true"], capture_output=True).returncode:
        _go_without("no network namespace can be made")
    folders += [_TOOLS / "node" / "bin", Path(sys.executable).parent, "/usr/local/bin"]
    path = os.pathsep.join([*map(str, folders), os.defpath])
    environ = {_INSIDE: "1", "PATH": path, "LANG": "C.UTF-8", "HOME": os.environ["HOME"], "CI": ""}
    test = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
    options = ["-q", "-m", "slow", "--tb=short", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [*unshare, sys.executable, "-m", "pytest", *options, f"--timeout={_SECONDS - 20}", test],
        cwd=REPOSITORY,
        env={name: value for name, value in environ.items() if value},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_SECONDS,
    )
    if done.returncode or "1 passed" not in done.stdout:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


def _go_without(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def vendor_of(request):
    """ "claude", "codex" or "opencode", or None for a request of ketch's own."""
    sender = f"{request.headers.get('user-agent', '')} {request.headers.get('originator', '')}"
    if "opencode" in sender:
        return "opencode"
    if "claude-cli" in sender:
        return "claude"
    return "codex" if "codex" in sender or "originator" in request.headers else None


class VendorCast(Cast):
    """A vendor's program plays the script of its member's name, if there is one, or else its own.

    What it asks without tools, such as a title, takes no step.
    """

    def who(self, request):
        vendor = vendor_of(request)
        if vendor is None:
            return speaker(request)
        member = re.search(r"You are ([\w-]+)@", request.raw_body.decode())
        return member[1] if member and member[1] in self._scripts else vendor

    def answer(self, request):
        if vendor_of(request) is None:
            return super().answer(request)
        if not request.body.get("tools"):
            return Reply("Aside.")
        self.requests.append(request)
        return self.next_step(request)


@pytest.fixture
def model_type():
    return VendorCast


@pytest.fixture
def vendors(model, project, monkeypatch):
    """Points each program at the scripted model. Returns their home."""
    home = Path(os.environ["HOME"])
    for name in _QUIET:
        monkeypatch.setenv(name, "1")
    plugin = {"dependencies": {"@opencode-ai/plugin": "*"}}
    files = {
        ".claude.json": {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        },
        ".codex/config.toml": _CODEX_CONFIG.format(url=model.url),
        ".config/opencode/opencode.json": {
            "model": f"anthropic/{CLAUDE_MODEL}",
            "share": "disabled",
            "provider": {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}},
        },
        # As after a first start, or it would try to install its plugin SDK.
        ".config/opencode/node_modules/.keep": "",
        ".config/opencode/package.json": plugin,
        ".config/opencode/package-lock.json": {"packages": {"": plugin}},
    }
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return home
