"""The one place that lists the features and builds a session."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ketch.config import layers
from ketch.config.layers import Configuration
from ketch.config.own_secrets import without_own_secrets
from ketch.config.paths import Paths, absolute, make_private_folder
from ketch.engine import entries
from ketch.engine.approvals import Approvals, Responders
from ketch.engine.bus import EventBus
from ketch.engine.conversation import Conversation
from ketch.engine.features import Feature, start_all
from ketch.engine.models import Models
from ketch.engine.policies import require_known_price
from ketch.engine.profiles import OWN_PROVIDER, endpoint_of
from ketch.engine.runtime import Launch, Runtime
from ketch.engine.secrets import Secrets, in_environment
from ketch.engine.session import EngineSession
from ketch.engine.slash import SlashCommands
from ketch.engine.toolpath import ToolPath
from ketch.engine.workers import WorkerSpec
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.features.guides.feature import program_endpoint
from ketch.llm.endpoint import Endpoint
from ketch.llm.routing import Router
from ketch.store.ledger import Ledger, SessionRecord, new_id
from ketch.store.outputs import OutputStore, prune_daily
from ketch.text import well_formed

log = logging.getLogger(__name__)


def _built_in(
    name: str,
    *requires: str,
    starts: bool = True,
    has_commands: bool = False,
    tools: dict[str, str] | None = None,
) -> Feature:
    package = f"ketch.features.{name}"
    return Feature(
        name,
        f"{package}.feature" if starts else None,
        requires,
        f"{package}.commands" if has_commands else None,
        f"{package}.tools" if tools else None,
        tools or {},
    )


FEATURES = [
    _built_in("prompt"),
    _built_in("instructions", "prompt"),
    _built_in("guides", "instructions"),
    _built_in("safety", has_commands=True),
    _built_in("audit", has_commands=True),
    _built_in("checkpoints", has_commands=True),
    _built_in("planning"),
    _built_in("costs"),
    _built_in("worktrees"),
    _built_in("shell", "costs", "worktrees"),
    _built_in("files", "safety", has_commands=True),
    _built_in("search"),
    _built_in("functions"),
    _built_in("filters", has_commands=True),
    _built_in("snippets", has_commands=True),
    _built_in("sensors"),
    _built_in("context", "files"),
    _built_in("teams", "guides", "safety", "planning", "costs", "shell", "context"),
    _built_in("advisor", "teams", "checkpoints"),
    _built_in("harness", "teams"),
    _built_in("external", "teams"),
    _built_in("talkback", "teams"),
    _built_in("neighbours", "teams"),
    _built_in("cron", "teams"),
    _built_in("fleet", "teams"),
    _built_in("style"),
    _built_in("memory", "guides"),
    _built_in("instincts", "filters"),
    _built_in("lsp", "sensors"),
    _built_in("mcp", "guides"),
    _built_in("plugins", "guides"),
    _built_in("code", starts=False, tools={"Code": "symbols, callers"}),
    _built_in("data", starts=False, tools={"Data": "large CSV, JSON"}),
    _built_in("analysis", starts=False, has_commands=True, tools={"Analyze": "huge inputs"}),
    _built_in("web", starts=False, tools={"WebFetch": "", "WebSearch": ""}),
    _built_in("screenshot", starts=False, tools={"Screenshot": "browser"}),
    _built_in("terminal", starts=False, tools={"Terminal": "interactive programs"}),
    _built_in("gateway", "shell", "functions", "planning", "context", "teams", "cron"),
    _built_in("structured"),
    _built_in("coach"),
    _built_in("local"),
    _built_in("sessions", has_commands=True),
    _built_in("git", has_commands=True),
    _built_in("models", has_commands=True),
    _built_in("settings", starts=False, has_commands=True),
    Feature("doctor", commands="ketch.diagnosis.commands"),
    _built_in("hooks"),
]
_STARTING_PROGRAMS = ("hooks", "mcp", "plugins")


class Options(msgspec.Struct, frozen=True, kw_only=True):
    cwd: str | Path | None
    flags: dict[str, object]
    resume: str | bool = False
    fork: bool = False
    trust: bool
    bare: bool
    timeout: float | None = None
    launch: Launch = msgspec.field(default_factory=Launch)
    responders: Responders = {}
    listeners_answer: bool = False
    # For a process with many sessions. These outlast the session.
    ledger: Ledger | None = None
    bus: EventBus | None = None
    # It is only looked at, so it needs no model and starts no program.
    is_inspected: bool = False


@asynccontextmanager
async def open_session(options: Options) -> AsyncIterator[EngineSession]:
    config, router = await asyncio.to_thread(_configure, options)
    settings = config.settings
    async with AsyncExitStack() as cleanup:
        bus = options.bus or cleanup.enter_context(closing(EventBus()))
        if (options.resume or options.fork) and not settings.session_persist:
            raise UsageError("Nothing can be resumed while sessionPersist is false.")
        ledger_path = config.paths.ledger if settings.session_persist else None
        ledger = options.ledger or await cleanup.enter_async_context(Ledger.open(ledger_path))
        record = await _choose_session(ledger, config.paths.project, options)
        failed_start = await cleanup.enter_async_context(AsyncExitStack())
        if options.fork:
            # Or the unused copy would be the session that --continue picks.
            failed_start.push_async_callback(ledger.delete, record.id)
        writer = await cleanup.enter_async_context(ledger.writer(record))
        stored = await ledger.entries(record.id)
        conversation = await asyncio.to_thread(
            Conversation, writer, (entries.decode(entry.body) for entry in stored)
        )
        secrets = Secrets([*router.providers.all_keys(), *in_environment(os.environ)])
        models = Models(config, secrets)
        cleanup.push_async_callback(models.client.close)
        endpoint = await program_endpoint(config, conversation, options.launch)
        if options.is_inspected:
            endpoint = endpoint or endpoint_of(OWN_PROVIDER, None)
        endpoint = endpoint or await _choose_model(config, conversation, router, models)
        outputs = await _open_outputs(config, ledger, record, cleanup)
        environ = without_own_secrets(router.providers.environment_without_keys(), settings)
        runtime = Runtime(
            config=config,
            launch=options.launch,
            endpoint=endpoint,
            models=models,
            commands=SlashCommands(bus),
            workspace=Workspace(config, environ),
            database=ledger.database,
            outputs=outputs,
            conversation=conversation,
            bus=bus,
            approvals=Approvals(bus, options.responders, options.listeners_answer),
            tools=ToolPath(conversation, bus, outputs, secrets, endpoint.info.lean),
            secrets=secrets,
            mode=settings.permission_mode,
            cleanup=cleanup,
        )
        runtime.seams.open_worker = partial(_open_beside, runtime, ledger)
        if worker := options.launch.worker:
            runtime.workspace.environ |= worker.environ
            inherited = {f"parent {at}": limit for at, limit in enumerate(worker.limits)}
            runtime.tools.registry.limits |= inherited
        for warning in [] if worker else config.warnings:
            runtime.warn(warning)
        left_out = _STARTING_PROGRAMS if options.is_inspected else ()
        await start_all([each for each in FEATURES if each.name not in left_out], runtime)
        session = EngineSession(runtime, options.timeout)
        cleanup.push_async_callback(session.stop_turn)
        failed_start.pop_all()
        yield session


def open_to_inspect(config: Configuration) -> AbstractAsyncContextManager[EngineSession]:
    """A session with the tools and rules that a new one would have. It stores nothing."""
    options = Options(
        cwd=config.paths.cwd,
        flags=config.layers[-1].values | {"sessionPersist": False},
        trust=config.is_trusted_by_flag,
        bare=config.bare,
        is_inspected=True,
    )
    return open_session(options)


def open_worker(
    spec: WorkerSpec,
    responders: Responders,
    ledger: Ledger | None = None,
    functions: Sequence[Callable[..., Any]] = (),
) -> AbstractAsyncContextManager[EngineSession]:
    options = Options(
        cwd=spec.cwd,
        flags=spec.flags,
        trust=spec.trust,
        bare=spec.bare,
        launch=Launch(functions=list(functions), worker=spec),
        responders=responders,
        ledger=ledger,
    )
    return open_session(options)


@asynccontextmanager
async def _open_beside(
    parent: Runtime, ledger: Ledger, spec: WorkerSpec, responders: Responders
) -> AsyncIterator[EngineSession]:
    async with open_worker(spec, responders, ledger, parent.launch.functions) as session:
        session.runtime.seams.launchers = parent.seams.launchers  # one local model serves all
        yield session


def _configure(options: Options) -> tuple[Configuration, Router]:
    paths = Paths.discover(options.cwd, os.environ)
    config = layers.load(paths, os.environ, options.flags, trust=options.trust, bare=options.bare)
    if config.settings.session_persist:
        make_private_folder(paths.home)
    return config, Router.of(config)


async def _choose_session(ledger: Ledger, project: Path, options: Options) -> SessionRecord:
    if worker := options.launch.worker:
        new = SessionRecord(worker.session_id, well_formed(str(project)), worker.address)
        return await ledger.get(new.id) or msgspec.structs.replace(new, parent_id=worker.parent_id)
    if isinstance(options.resume, str):
        record = await ledger.find(options.resume)
    elif options.resume or options.fork:
        record = await ledger.latest(project)
    else:
        return SessionRecord(new_id(), well_formed(str(project)))
    if options.fork:
        return await ledger.fork(record, project)
    if record.project != well_formed(str(project)):
        raise UsageError(
            f"Session {record.id[:8]} belongs to {record.project}. "
            "Resume it there (--cwd), or bring a copy here with --fork."
        )
    return record


async def _choose_model(
    config: Configuration, conversation: Conversation, router: Router, models: Models
) -> Endpoint:
    """A resumed session keeps its model, unless this run names one."""
    name, prefix, budget = config.settings.model, conversation.prefix, config.settings.max_budget
    if prefix is not None and not config.is_named_now("model"):
        name = prefix.stands_in_for or prefix.model
    endpoint = router.resolve(name)
    models.client.prepare(endpoint)
    endpoint = await models.with_model(router, endpoint)
    if budget is not None:
        endpoint = await models.described(endpoint)
        require_known_price(budget, endpoint)
    return endpoint


async def _open_outputs(
    config: Configuration, ledger: Ledger, record: SessionRecord, cleanup: AsyncExitStack
) -> OutputStore:
    if not config.settings.session_persist:
        from tempfile import TemporaryDirectory

        return OutputStore(absolute(cleanup.enter_context(TemporaryDirectory(prefix="ketch-"))))
    root = config.paths.outputs
    cleanup.push_async_callback(asyncio.to_thread, _prune, root, config.settings.retention_days)
    inherited = [root / source for source in await ledger.fork_sources(record)]
    return OutputStore(root / record.id, inherited)


def _prune(root: Path, days: int) -> None:
    try:
        prune_daily(root, days)
    except OSError as error:
        log.warning("Could not prune %s: %s", root, error)
