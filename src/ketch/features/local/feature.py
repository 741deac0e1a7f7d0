import asyncio
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec

from ketch.config.paths import absolute
from ketch.engine import processes
from ketch.engine.events import Notice, Progress
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, UsageError
from ketch.features.local.protocol import Advanced, Failed, Order, Ready, Report, Said
from ketch.llm.endpoint import Endpoint, Key
from ketch.llm.presets import Quirks
from ketch.llm.routing import LOCAL
from ketch.text import one_line

_EXTRA_MODULES = ("xllamacpp", "huggingface_hub", "gguf", "numpy")
_LOG_TAIL_BYTES = 4000
_QUIRKS = Quirks(
    call_opening='<tool_call>\n{"name": "',
    reuses_connections=False,
    extra_body={
        "chat_template_kwargs": {"enable_thinking": False},
        "parallel_tool_calls": False,
        "temperature": 0.2,
    },
)
_WARNING = (
    "The local model is small (3 to 4 billion parameters; 2 GB on disk, 5 GB in memory). "
    "It handles short, simple tasks, slowly, and makes mistakes."
)


async def start(runtime: Runtime) -> None:
    server = _Server(runtime)
    server.choose(runtime.endpoint)
    runtime.seams.model_checks.append(server.choose)
    runtime.seams.launchers[LOCAL] = server.ready
    runtime.cleanup.push_async_callback(server.stop)


def _model_name(name: str, cwd: Path) -> str:
    """A file on this machine as its absolute path, and a name on the hub as it is."""
    if not name.endswith(".gguf"):
        return name
    if absolute(name, cwd).is_file():
        return str(absolute(name, cwd))
    if name.startswith(("/", "~", ".")) or name.count("/") < 2:
        raise UsageError(f"There is no model file {absolute(name, cwd)}.")
    return name


class _Server:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._model = ""
        self._wanted = ""
        self._api_key = os.urandom(24).hex()
        self._process: asyncio.subprocess.Process | None = None
        self._log_tail: asyncio.Task[str] | None = None
        self._address = ""

    def choose(self, endpoint: Endpoint) -> None:
        if endpoint.provider != LOCAL or endpoint.api_base:
            return
        if not all(find_spec(module) for module in _EXTRA_MODULES):
            raise UsageError("The local model needs an extra. Run: pip install 'ketch[local]'")
        self._wanted = _model_name(endpoint.model, self._runtime.config.paths.cwd)

    async def ready(self, endpoint: Endpoint) -> Endpoint:
        if endpoint.api_base:
            return endpoint  # the person's own provider of that name
        self.choose(endpoint)
        is_running = self._process is not None and self._process.returncode is None
        if not is_running or self._model != self._wanted:
            self._model = self._wanted
            await self._start(endpoint.info.window or 0)
        # After a cancelled turn this picks up the same start, which has gone on meanwhile.
        while not self._address:
            await self._take_report()
        return msgspec.structs.replace(
            endpoint, api_base=f"{self._address}/v1", key=Key(self._api_key), quirks=_QUIRKS
        )

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(ProcessLookupError):  # it has ended by itself
            process.kill()
        assert process.stdin is not None and process.stdout is not None and self._log_tail
        process.stdin.close()
        await asyncio.gather(process.stdout.read(), self._log_tail, process.wait())

    async def _start(self, window: int) -> None:
        await self.stop()
        if not self._model:
            self._runtime.bus.emit(Notice(_WARNING))
        self._address = ""
        pipe = asyncio.subprocess.PIPE
        process = await processes.start(
            # -P keeps the project's files off the child's import path.
            *(sys.executable, "-P", "-m", "ketch.features.local.server"),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=self._runtime.workspace.environ,
        )
        assert process.stdin is not None and process.stderr is not None
        order = Order(self._model, str(self._runtime.config.paths.models), window, self._api_key)
        process.stdin.write(msgspec.json.encode(order) + b"\n")
        self._process, self._log_tail = process, asyncio.create_task(_tail(process.stderr))

    async def _take_report(self) -> None:
        assert self._process is not None and self._process.stdout is not None and self._log_tail
        line = await self._process.stdout.readline()
        if line:
            report: Report = msgspec.json.decode(line, type=Report)
        else:
            report = Failed(
                f"The local model did not start: {await asyncio.shield(self._log_tail)}"
            )
        match report:
            case Said():
                self._runtime.bus.emit(Notice(report.text))
            case Advanced():
                self._runtime.bus.emit(Progress(report.label, report.done, report.total))
            case Ready():
                self._address = report.address
            case Failed():
                await self.stop()
                raise KetchError(report.reason)


async def _tail(log: asyncio.StreamReader) -> str:
    """Keep the log flowing, and return what it says went wrong."""
    kept = b""
    while chunk := await log.read(_LOG_TAIL_BYTES):
        kept = (kept + chunk)[-_LOG_TAIL_BYTES:]
    lines = kept.decode("utf-8", "replace").strip().splitlines() or ["it may lack memory"]
    return one_line(next((line for line in lines if " E " in line), lines[-1]), 300)
