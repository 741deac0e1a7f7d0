"""The Context tool's declaration. Its scopes load when it is first called."""

import asyncio
from importlib import import_module
from typing import Annotated, Literal

from msgspec import Meta

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Redirect, Tool, ToolResult, prose

CAP_BYTES = 52_000
_GIT_SNAPSHOT = "git status --short --branch && git diff --stat && git log --oneline --all -5"


class ContextParameters(Parameters, frozen=True):
    scope: Literal["workspace", "settings", "skills", "docs", "recall", "budget"]
    ref: Annotated[int, Meta(ge=0, le=2**53)] | None = None
    query: Annotated[str, Meta(max_length=1000)] = ""
    offset: Annotated[int, Meta(ge=0, le=2**53)] = 0


def declare(runtime: Runtime) -> Tool[ContextParameters]:
    async def run(given: ContextParameters, _call: Invocation) -> ToolResult:
        scopes = await asyncio.to_thread(import_module, "ketch.features.context.scopes")
        result: ToolResult = await scopes.answer(runtime, given)
        return result

    def redirect(given: ContextParameters) -> Redirect | None:
        if given.scope == "skills":
            return Redirect("Skill", {"name": ""})
        if given.scope != "workspace":
            return None
        # Even a reading git command can run a repository's programs, so it is judged.
        root = runtime.workspace.root
        if (root / ".git").exists():
            return Redirect("Bash", {"command": _GIT_SNAPSHOT, "workdir": str(root)})
        return Redirect("Read", {"file_path": str(root)})

    return Tool(
        name="Context",
        description=prose(__file__, "context.md"),
        parameters=ContextParameters,
        run=run,
        access=lambda given: Access(f"{given.scope} {given.ref or given.query}".strip()),
        redirect=redirect,
        read_only=True,
        internal=True,
        cap_bytes=CAP_BYTES,
    )
