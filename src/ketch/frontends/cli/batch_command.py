"""`ketch batch`."""

import argparse
import asyncio
import os
from functools import cache
from typing import get_args

from ketch.config.layers import Configuration
from ketch.config.paths import absolute
from ketch.config.settings import Effort
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.features.fleet import tasks_file, temporal
from ketch.features.fleet.jobs import Task
from ketch.features.fleet.remote import Remote
from ketch.features.fleet.repository import Repository
from ketch.features.fleet.results_file import ResultsFile
from ketch.features.guides import agents
from ketch.features.guides.reading import Reader
from ketch.frontends.cli import common, console, parser
from ketch.frontends.cli.main import EXIT_INTERRUPTED
from ketch.frontends.cli.parser import Parser
from ketch.frontends.fleet import local
from ketch.frontends.fleet.batch import Batch
from ketch.frontends.fleet.limits import between, job_settings
from ketch.frontends.fleet.together import until_signal
from ketch.llm.routing import Router

USUAL_JOBS = 4


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    named = {"model": options.model, "agent": options.agent, "effortLevel": options.effort}
    flags = job_settings(options) | {key: value for key, value in named.items() if value}
    config = common.configuration(options, flags)
    source, out = absolute(options.tasks), absolute(options.out)
    if source == out:
        raise UsageError("--out names the file with the tasks. Name another.")
    if options.fleet:
        temporal.require_extra()
        if options.jobs:
            console.note(
                "ketch: --jobs does not apply. The workers' slots set how many run at once."
            )
        tasks = tasks_file.read(source)
    elif config.settings.session_persist:
        tasks = tasks_file.read(source, _local_check(config))
    else:
        raise UsageError("A batch resumes its jobs from the ledger, so it needs sessionPersist.")
    return asyncio.run(_run(options, config, tasks))


def _parser() -> Parser:
    top = Parser(
        "ketch batch",
        "Run many prompts, each in a worktree and on a branch of its own.",
        'A line of TASKS is {"id": "a", "prompt": "..."}, and may have agent, model and until.\n'
        "A second run does only what is unfinished.",
    )
    add = top.add_argument
    add("tasks", metavar="TASKS", help="a file with one JSON object a line")
    add("--out", required=True, metavar="FILE", help="gets a line for each job that ends")
    add("--jobs", type=between(1, 256), metavar="N", help=f"run N at once (default {USUAL_JOBS})")
    add("--fleet", action="store_true", help="run them on the fleet's workers")
    add("--model", help="for lines that name none")
    add("--agent", metavar="NAME", help="for lines that name none")
    add("--effort", choices=get_args(Effort), metavar="LEVEL", help=", ".join(get_args(Effort)))
    top.add_permissions()
    add("--max-turns", type=between(1, 10**9), metavar="N", help="stop a job after N model calls")
    add("--budget", type=parser.dollars, metavar="USD", help="for all jobs, over all runs")
    top.add_shared()
    return top


def _local_check(config: Configuration) -> tasks_file.Check:
    """Only a worker knows its own agents and models."""
    find = cache(lambda: agents.find(Reader(config, Workspace(config, os.environ))))
    resolve = cache(Router.of(config).resolve)
    if config.settings.agent:
        agents.named(find(), config.settings.agent)

    def check(task: Task) -> None:
        if task.agent:
            agents.named(find(), task.agent)
        resolve(task.model or config.settings.model)

    return check


async def _run(options: argparse.Namespace, config: Configuration, tasks: list[Task]) -> int:
    repository = Repository(config)
    base = await repository.head()
    remote = Remote(config) if options.fleet else None
    client = await temporal.connect(config) if options.fleet else None
    with ResultsFile.open(absolute(options.out), config.paths) as results:
        batch = Batch(config, tasks, results, base)
        batch.show_start()
        own_files = [absolute(options.tasks), absolute(options.out)]
        if batch.jobs and await repository.has_changes(besides=own_files):
            console.note(
                f"Jobs start from the commit {base[:8]}, without your uncommitted changes."
            )
        if remote and client:
            from ketch.frontends.fleet import submitting

            work = submitting.run(batch, client, remote)
        else:
            work = local.run(batch, options.jobs or USUAL_JOBS)
        try:
            is_through = await until_signal(work)
        finally:
            await batch.settle()
        code = batch.show_end()
        if remote and not is_through:
            console.note(f"The jobs go on. To stop them: ketch fleet cancel {batch.id}")
        return code if is_through else EXIT_INTERRUPTED
