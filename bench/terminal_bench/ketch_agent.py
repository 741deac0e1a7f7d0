"""ketch as an agent of Harbor, which runs Terminal-Bench. docs/benchmarks.md has the command."""

import json
import shlex
from pathlib import Path

from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

REPOSITORY = Path(__file__).resolve().parents[2]
_EVENTS = "ketch.jsonl"
_EXIT_AT_A_LIMIT = 3


class Ketch(BaseInstalledAgent):
    MODEL_CONNECTION = ModelConnectionSpec()
    # In the container. ketch has a Python of its own there, which the task never sees.
    folder = "/installed-agent"

    @staticmethod
    def name() -> str:
        return "ketch"

    def get_version_command(self) -> str:
        return f"{self.folder}/bin/ketch --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        wheel = _newest_wheel()
        await self.ensure_system_dependencies(environment, ("bash", "curl", "git"))
        await environment.upload_file(wheel, f"{self.folder}/{wheel.name}")
        places = {
            "UV_UNMANAGED_INSTALL": f"{self.folder}/uv",
            "UV_PYTHON_INSTALL_DIR": f"{self.folder}/python",
            "UV_TOOL_DIR": f"{self.folder}/tools",
            "UV_TOOL_BIN_DIR": f"{self.folder}/bin",
        }
        command = (
            f"export PATH={self.folder}/uv:$PATH && "
            "{ command -v uv || curl -LsSf https://astral.sh/uv/install.sh | sh; } && "
            f"uv tool install --compile-bytecode --python '>=3.11' {self.folder}/{wheel.name}"
        )
        await self.exec_as_root(environment, command, env=places)

    @with_prompt_template
    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        words = [f"{self.folder}/bin/ketch", "run", "--yolo", "--output-format", "stream-json"]
        words += ["--model", self.model_name] if self.model_name else []
        events = shlex.quote(str(self.environment_logs_dir / _EVENTS))
        # At a limit the work so far is still judged.
        command = (
            f"{shlex.join([*words, '--', instruction])} </dev/null >{events}"
            f" || [ $? = {_EXIT_AT_A_LIMIT} ]"
        )
        own = {"KETCH_HOME": "/tmp/ketch-home", "KETCH_AUTO_MEMORY_EXTRACT": "false"}
        await self.exec_as_agent(environment, command, env={**self.model_connection.env, **own})

    def populate_context_post_run(self, context: AgentContext) -> None:
        file = self.logs_dir / _EVENTS
        lines = file.read_bytes().splitlines() if file.exists() else []
        if not lines or not lines[-1].startswith(b'{"type":"result"'):
            return  # Harbor stopped it first
        result = json.loads(lines[-1])
        usage = result["usage"]
        context.n_output_tokens = usage.pop("output_tokens")
        context.n_cache_tokens = usage["cache_read_input_tokens"]
        context.n_input_tokens = sum(usage.values())
        context.cost_usd = result["total_cost_usd"]


def _newest_wheel() -> Path:
    wheels = list(REPOSITORY.glob("dist/ketch-*.whl"))
    if not wheels:
        raise RuntimeError(f"There is no wheel of ketch. Run `uv build --wheel` in {REPOSITORY}.")
    return max(wheels, key=lambda wheel: wheel.stat().st_mtime)
