"""Claude Code's arguments that are the same for its structured mode and for its screen."""

import os
from typing import Any

import msgspec

from ketch.config.settings import McpServer, PermissionMode
from ketch.features.external.program import TALK_BACK, Setup

BYPASS_FLAG = "--dangerously-skip-permissions"
# Its own `auto` lets a model approve calls, which is more than ketch's does.
_MODES = {"acceptEdits": "acceptEdits", "auto": "acceptEdits", "plan": "plan"}


def command_line(setup: Setup, mode: PermissionMode) -> list[str]:
    """It blocks, as what is long or secret goes into files, which `ps` does not show."""
    profile = setup.profile
    arguments = [*(profile.command or ["claude"]), *mode_arguments(mode)]
    # With `=`, so that no value can pass for a flag.
    if profile.model:
        arguments.append(f"--model={profile.model}")
    if profile.native_agent:
        arguments.append(f"--agent={profile.native_agent}")
    if setup.session_id:
        arguments.append(f"--resume={setup.session_id}")
    if setup.system_prompt:
        prompt = setup.scratch / "prompt.md"
        prompt.write_text(setup.system_prompt, encoding="utf-8")
        arguments.append(f"--append-system-prompt-file={prompt}")
    if setup.mcp_servers:
        servers = {name: _described(server) for name, server in setup.mcp_servers.items()}
        config = setup.scratch / "mcp.json"
        config.write_bytes(msgspec.json.encode({"mcpServers": servers}))
        arguments.append(f"--mcp-config={config}")
    if setup.talks_back:
        arguments.append(f"--allowedTools=mcp__{TALK_BACK}")
    if not setup.is_project_trusted:  # or the project's hooks and servers would run
        arguments += ["--setting-sources=user", "--strict-mcp-config"]
    return arguments


def mode_arguments(mode: PermissionMode) -> list[str]:
    if mode == "deny":
        return ["--permission-mode=plan", "--tools="]
    if mode == "bypassPermissions":
        # Claude Code refuses the flag under root.
        return ["--permission-mode=acceptEdits"] if os.geteuid() == 0 else [BYPASS_FLAG]
    return [f"--permission-mode={_MODES.get(mode, 'default')}"]


def _described(server: McpServer) -> dict[str, Any]:
    if server.command:
        return {"type": "stdio", "command": server.command, "args": server.args, "env": server.env}
    kind = "sse" if server.type == "sse" else "http"
    return {"type": kind, "url": server.url, "headers": server.headers}
