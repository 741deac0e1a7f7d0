"""Hold the adapter to Harbor's own classes, with a folder for a container and a scripted model.

uv build --wheel
uv run --isolated --python 3.13 --with harbor==0.26.0 bench/terminal_bench/check.py
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import create_autospec

from harbor.agents.factory import AgentFactory
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.models.agent.context import AgentContext

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.model import KEY, Reply, ScriptedModel, call

INSTRUCTION = "--help is no flag here, and $(this) isn't a command"


def folder_as_container(folder: Path) -> BaseEnvironment:
    def run(command, cwd=None, env=None, timeout_sec=None, user=None):
        variables = os.environ | (env or {}) | {"KETCH_HOME": str(folder / "home")}
        ended = subprocess.run(
            ["bash", "-c", command], cwd=folder, env=variables, capture_output=True, text=True
        )
        return ExecResult(stdout=ended.stdout, stderr=ended.stderr, return_code=ended.returncode)

    environment = create_autospec(BaseEnvironment, instance=True)
    environment.exec.side_effect = run
    environment.upload_file.side_effect = shutil.copy
    return environment


async def check(folder: Path, model: ScriptedModel) -> None:
    agent = AgentFactory.create_agent_from_import_path(
        "ketch_agent:Ketch",
        logs_dir=folder,
        environment_logs_dir=folder,
        model_name="anthropic/claude-sonnet-5-5",
        extra_env={"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url},
    )
    agent.folder = str(folder)
    environment, context = folder_as_container(folder), AgentContext()
    assert model.url in agent.model_connection.env.values()
    model.script(Reply(calls=[call("Bash", command="echo done > proof")]), Reply("Done."))
    await agent.install(environment)
    await agent.run(INSTRUCTION, environment, context)
    agent.populate_context_post_run(context)
    assert (folder / "proof").read_text() == "done\n"
    assert INSTRUCTION in str(model.requests[0].body)
    assert (context.n_input_tokens, context.n_output_tokens) == (200, 20) and context.cost_usd
    print("The adapter installed ketch, ran a task, and reported its tokens and cost.")


with TemporaryDirectory() as temporary:
    scripted = ScriptedModel()
    try:
        asyncio.run(check(Path(temporary), scripted))
    finally:
        scripted.close()
