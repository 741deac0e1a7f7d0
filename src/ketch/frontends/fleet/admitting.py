"""A worker's say in those parts of a job that no tool call covers."""

import asyncio
from pathlib import Path

from ketch.config.layers import Configuration
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Confinement
from ketch.engine.workspace import Workspace
from ketch.errors import ApprovalError, UsageError
from ketch.features.safety.judge import judge
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Subject
from ketch.llm.providers import key_variable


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


def hide_fleet_key(runtime: Runtime) -> None:
    given = runtime.settings.fleet.api_key or ""
    variable = key_variable(given)
    if key := runtime.workspace.environ.pop(variable, "") if variable else given:
        runtime.secrets.add(key)
