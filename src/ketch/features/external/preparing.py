"""From a session and its profile to what a program is made with. It all blocks."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec

from ketch.config.settings import McpServer
from ketch.engine.profiles import Profile
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose
from ketch.features.external.program import TALK_BACK, Host, Program, ProgramError, Setup
from ketch.features.mcp import definition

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


def setup_of(runtime: Runtime, profile: Profile, session_id: str | None, scratch: Path) -> Setup:
    worker, settings = runtime.launch.worker, runtime.settings
    own = _own_servers(runtime, profile)
    talk_back = {TALK_BACK: _talk_back(runtime)} if worker and settings.session_persist else {}
    if talk_back.keys() & own.keys():
        raise ProgramError(f"A worker has its own MCP server `{TALK_BACK}`. Rename the agent's.")
    eager = profile.eager_inbox_delivery
    command = _located(profile.command, runtime.config.paths.project)
    model = runtime.endpoint.model or None
    return Setup(
        profile=msgspec.structs.replace(profile, model=model, command=command),
        ketch_session_id=runtime.conversation.id,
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


def _located(command: list[str], project: Path) -> list[str]:
    """From the project, since what git ignores is in no worktree."""
    if command and "/" in command[0]:
        return [str(project / os.path.expanduser(command[0])), *command[1:]]  # noqa: PTH111
    return command


def _environment(runtime: Runtime, profile: Profile) -> dict[str, str]:
    """Keys that the person has exported are their login. Those that ketch stores are in neither."""
    exported = dict(os.environ)
    if profile.provider == "claude_code":  # the others can be set to use any provider
        exported = {key: value for key, value in exported.items() if key.startswith(_CLAUDE_KEYS)}
    environ = exported | runtime.workspace.environ | {"PWD": str(runtime.workspace.cwd)}
    return {key: value for key, value in environ.items() if key not in _OF_AN_OUTER_AGENT}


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
