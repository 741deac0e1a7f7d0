"""From a session and its profile to what a program is made with. It all blocks."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import msgspec

from ketch.config.layers import Configuration
from ketch.config.own_secrets import without_own_secrets
from ketch.config.paths import make_private_folder
from ketch.config.settings import McpServer
from ketch.engine.profiles import Profile
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose
from ketch.features.external.program import TALK_BACK, Host, Program, ProgramError, Setup
from ketch.features.mcp import definition
from ketch.features.teams.desk import run_folder

_CLAUDE_KEYS = ("ANTHROPIC_", "AWS_")
# Claude Code sets these for its commands, and one that finds them takes itself for its child.
_OF_AN_OUTER_AGENT = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT")


def kind_of(profile: Profile) -> Callable[[Setup, Host], Program]:
    if profile.transport == "tmux":
        from ketch.features.external.screen.program import ScreenProgram

        return ScreenProgram
    if profile.provider == "claude_code":
        from ketch.features.external.piped.claude import ClaudeProgram

        return ClaudeProgram
    if profile.provider == "codex":
        from ketch.features.external.piped.codex import CodexProgram

        return CodexProgram
    from ketch.features.external.piped.acp import AcpProgram

    return AcpProgram


def make_scratch(runtime: Runtime) -> Path:
    """Where no sandboxed command can read a server's secrets, or change what the program runs."""
    if not runtime.settings.session_persist:
        return Path(mkdtemp(prefix="ketch-"))
    scratch = run_folder(runtime.config.paths) / f"{runtime.conversation.id[:16]}.program"
    shutil.rmtree(scratch, ignore_errors=True)  # a kill has left it
    make_private_folder(scratch.parent)
    make_private_folder(scratch)
    return scratch


def setup_of(runtime: Runtime, profile: Profile, session_id: str | None, scratch: Path) -> Setup:
    worker, settings = runtime.launch.worker, runtime.settings
    own = _own_servers(runtime, profile)
    talk_back = {TALK_BACK: _talk_back(runtime)} if worker and settings.session_persist else {}
    if talk_back.keys() & own.keys():
        raise ProgramError(f"A worker has its own MCP server `{TALK_BACK}`. Rename the agent's.")
    eager = profile.eager_inbox_delivery
    command = _located(profile.command, runtime.config)
    model = runtime.endpoint.model or None
    return Setup(
        profile=msgspec.structs.replace(profile, model=model, command=command),
        address=worker.address if worker else profile.name,
        session_id=session_id,
        folder=runtime.workspace.cwd,
        environ=_environment(runtime, profile),
        system_prompt=_system_prompt(runtime, profile),
        mcp_servers=own | talk_back,
        scratch=scratch,
        is_project_trusted=runtime.config.trusted,
        eager_inbox_delivery=settings.eager_inbox_delivery if eager is None else eager,
        silence_seconds=settings.stream_idle_timeout,
    )


def _located(command: list[str], config: Configuration) -> list[str]:
    """From the project, since what git ignores is in no worktree."""
    if not command or "/" not in command[0]:
        return command
    program = Path(os.path.expanduser(command[0]))  # noqa: PTH111
    if not (program.is_absolute() or config.trusted):
        raise ProgramError(
            f"{command[0]} is a file of a project that is not trusted. "
            "Run `ketch trust`, or give a whole path as the agent's `command`."
        )
    return [str(config.paths.project / program), *command[1:]]


def _environment(runtime: Runtime, profile: Profile) -> dict[str, str]:
    """Keys that the person has exported are their login. Those that ketch stores are in neither."""
    exported = without_own_secrets(os.environ, runtime.settings)
    keys = {name: exported[name] for name in _usable_by(profile, list(exported))}
    environ = keys | runtime.workspace.environ | {"PWD": str(runtime.workspace.cwd)}
    return {key: value for key, value in environ.items() if key not in _OF_AN_OUTER_AGENT}


def _usable_by(profile: Profile, names: list[str]) -> list[str]:
    """Its commands get them too, so it has no other vendor's keys."""
    if profile.provider == "claude_code":
        return [name for name in names if name.startswith(_CLAUDE_KEYS)]
    if profile.provider == "codex":
        mentioned = re.findall(r"\w+", " ".join([*profile.command, *_codex_settings()]))
        return [name for name in names if name.startswith("OPENAI_") or name in mentioned]
    return names  # nothing says which provider an ACP agent uses


def _codex_settings() -> Iterator[str]:
    """They name the variable with the key of any other provider."""
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    for path in [*home.glob("*.toml"), *Path("/etc/codex").glob("*.toml")]:
        with suppress(OSError):  # then Codex cannot read it either, and says so
            yield path.read_text(encoding="utf-8", errors="replace")


def _system_prompt(runtime: Runtime, profile: Profile) -> str:
    worker = runtime.launch.worker
    parts = [f"Your role: {profile.role}" if profile.role else "", profile.prompt]
    parts.append(runtime.launch.append_system_prompt or "")
    if worker is not None:
        parts.append(prose(__file__, "member.md" if worker.team else "subagent.md"))
    return runtime.secrets.redact("\n\n".join(filter(None, parts)))


def _own_servers(runtime: Runtime, profile: Profile) -> dict[str, McpServer]:
    workspace, servers = runtime.workspace, {}
    host = definition.Host(
        runtime.config.paths,
        lambda: workspace.root,
        workspace.environ,
        runtime.secrets,
        runtime.warn,
    )
    for name, server in profile.mcp_servers.items():
        if server.disabled:
            continue
        for secret in definition.secrets_of(server, host.variables()):
            runtime.secrets.add(secret)
        try:
            resolved = definition.resolve(server, host)
        except definition.ServerError as error:
            raise ProgramError(f"The MCP server {name} cannot be used. {error}") from error
        servers[name] = msgspec.structs.replace(resolved, type=definition.transport_of(server))
    return servers


def _talk_back(runtime: Runtime) -> McpServer:
    paths = runtime.config.paths
    # -P keeps the project's files off its import path.
    arguments = ["-P", "-m", "ketch", "mcp", "serve", "--member", runtime.conversation.id]
    # Codex passes little of its environment on, and these say where ketch and its ledger are.
    names = ("KETCH_STATE_DIR", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "PYTHONPATH")
    places = {name: os.environ[name] for name in names if name in os.environ}
    return McpServer(
        command=sys.executable,
        args=[*arguments, "--cwd", str(paths.project)],
        env=places | {"KETCH_HOME": str(paths.home)},
    )
