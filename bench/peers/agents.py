"""How each agent is started. All keep their defaults, but ask nothing and send no telemetry."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from support.driver import REPOSITORY
from support.model import KEY, Call, call

MODEL = "claude-sonnet-4-6"
TOOLS = REPOSITORY / ".tools"
KETCH_VENV = TOOLS / "ketch"


@dataclass(frozen=True)
class Agent:
    name: str
    program: Path
    # The prompt follows these.
    one_turn: list[str]
    interactive: list[str]
    shell: Callable[[str], Call]
    read: Callable[[Path], Call]
    # Given the model's address and the project, gives the files of a fresh home.
    home_files: Callable[[str, Path], dict[str, str]] = lambda _url, _project: {}
    environ: dict[str, str] = field(default_factory=dict)


def _installed(name: str) -> Path:
    return TOOLS / "agents" / name / "node_modules" / ".bin" / name


def _claude_home(_url: str, project: Path) -> dict[str, str]:
    answered = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    return {".claude.json": json.dumps(answered)}


def _codex_home(url: str, project: Path) -> dict[str, str]:
    lines = [
        # Its default model calls tools from a code cell, which a script cannot play.
        'model = "gpt-5.5"',
        'notice.model_migrations."gpt-5.5" = "gpt-6-sol"',
        'model_provider = "scripted"',
        'model_providers.scripted.name = "scripted"',
        f'model_providers.scripted.base_url = "{url}/v1"',
        'model_providers.scripted.env_key = "OPENAI_API_KEY"',
        'model_providers.scripted.wire_api = "responses"',
        f'projects."{project}".trust_level = "trusted"',
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
        "feedback.enabled = false",
    ]
    return {".codex/config.toml": "\n".join(lines)}


def _pi_home(url: str, _project: Path) -> dict[str, str]:
    return {".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": url}}})}


KETCH = Agent(
    "ketch",
    KETCH_VENV / "bin" / "ketch",
    one_turn=["--model", MODEL, "--yolo", "-p"],
    interactive=["--model", MODEL],
    shell=lambda line: call("Bash", command=line),
    read=lambda path: call("Read", file_path=str(path)),
)
PEERS = [
    Agent(
        "Claude Code",
        _installed("claude"),
        ["--allowedTools", "Bash,Read", "--permission-mode", "manual", "--model", MODEL, "-p"],
        ["--model", MODEL],
        KETCH.shell,
        KETCH.read,
        _claude_home,
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"},
    ),
    Agent(
        "Codex",
        _installed("codex"),
        ["exec", "--sandbox", "danger-full-access"],
        ["--sandbox", "danger-full-access"],
        lambda line: call("exec_command", cmd=line, yield_time_ms=30_000),
        lambda path: call("exec_command", cmd=f"cat {path}"),
        _codex_home,
    ),
    Agent(
        "pi",
        _installed("pi"),
        ["--model", f"anthropic/{MODEL}", "-p"],
        ["--model", f"anthropic/{MODEL}"],
        lambda line: call("bash", command=line),
        lambda path: call("read", path=str(path)),
        _pi_home,
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
    ),
]
