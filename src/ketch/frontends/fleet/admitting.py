"""A worker's say in those parts of a job that its permission mode does not cover."""

import asyncio
from pathlib import Path

from ketch.config.layers import Configuration
from ketch.engine.events import PermissionDenial
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Access, Confinement, Decision, Invocation
from ketch.engine.workspace import Workspace
from ketch.errors import ApprovalError, ToolError, UsageError
from ketch.features.safety.judge import judge
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Subject
from ketch.text import well_formed


def require_known_model(own: Configuration, model: str | None) -> None:
    """Naming a local model's file would have the worker fetch and load it."""
    if model and model.lower().startswith("local/") and model != own.settings.model:
        raise UsageError(
            f"A job cannot choose {model}. Give it a name in the worker's modelAliases."
        )


async def admit_until(own: Configuration, runtime: Runtime, command: str) -> None:
    """Nobody at the worker has typed it, so it runs only as the model's own command would."""
    workspace = Workspace(own, runtime.workspace.environ)
    subject = Subject("Bash", Access(command, command=command, workdir=workspace.cwd))
    verdict = await asyncio.to_thread(lambda: judge(Standing.of(own, workspace), subject))
    if verdict.behavior != "allow":
        raise ApprovalError(f"The worker does not run this `until` command: {verdict.reason}.")
    confine = runtime.seams.confine
    if confine is not None and verdict.is_confined:

        async def as_unapproved(root: Path, _is_approved: bool) -> Confinement | None:
            return await confine(root, False)

        runtime.seams.confine = as_unapproved


class ApprovalCap:
    """A person at the lead may approve only what the worker's own settings allow unasked."""

    def __init__(self, own: Configuration, runtime: Runtime) -> None:
        self._runtime = runtime
        self._standing = Standing.of(own, runtime.workspace, runtime.outputs.holds)
        self._confined: set[str] = set()

    def plug_in(self) -> None:
        """After the hooks, and after the permission stage."""
        self._runtime.tools.add_before(Before.HOOKS, self._judge)
        self._runtime.tools.add_before(Before.PERMISSION, self._confine)

    async def _judge(self, call: Invocation) -> None:
        self._standing.follow_workspace()
        subject = Subject(call.tool.name, call.access, call.tool.read_only, call.tool.internal)
        verdict = await asyncio.to_thread(judge, self._standing, subject, call.decision)
        if verdict.behavior == "ask":
            reason = f"on its worker {verdict.reason}, which nobody at the lead can give"
            call.decision = Decision("deny", "nobody", well_formed(reason))
            denial = PermissionDenial(call.tool.name, call.id, call.input, call.decision.reason)
            self._runtime.turn.denials.append(denial)
            self._runtime.turn.lacked_approval = True
            raise ToolError(f"Refused: {reason}.")
        if verdict.is_confined:
            self._confined.add(call.id)

    async def _confine(self, call: Invocation) -> None:
        """An approved command would leave the sandbox, in which alone the worker allows it."""
        runtime = self._runtime
        if call.id in self._confined and call.confinement is None and runtime.seams.confine:
            call.confinement = await runtime.seams.confine(runtime.workspace.root, False)
