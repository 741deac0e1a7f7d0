"""How many small tasks a model solves with ketch, and with only a shell. It needs bubblewrap."""

import argparse
import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import checking
import msgspec
import shell_loop

from ketch import Session
from ketch.errors import KetchError

AGENTS = ("ketch", "shell")


class Attempt(msgspec.Struct):
    task: str
    agent: str
    passed: bool = False
    model_calls: int = 0
    tokens: int = 0
    seconds: float = 0
    error: str | None = None


async def attempt(
    name: str, case: checking.Case, agent: str, options: argparse.Namespace
) -> Attempt:
    made, started = Attempt(name, agent), time.monotonic()
    settings = {
        "sandbox": "on",
        "denyPaths": [str(checking.FOLDER)],
        "maxTurns": options.steps,
        "maxOutputTokens": options.reply_tokens,
        "autoMemoryExtract": False,
    }
    with TemporaryDirectory(prefix="ketch-task-") as folder:
        project = await asyncio.to_thread(Path(folder).resolve)
        case.lay_out(project)
        async with Session(
            cwd=project, model=options.model, permission_mode="bypassPermissions", settings=settings
        ) as session:
            runtime = session._engine.runtime
            if agent == "ketch":
                result = await session.run(case.prompt)
                made.model_calls, made.error = result.num_turns, result.error
            else:
                limits = (options.steps, options.reply_tokens)
                try:
                    made.model_calls = await shell_loop.solve(
                        runtime, project, case.prompt, *limits
                    )
                except KetchError as error:
                    made.error = str(error)
            made.tokens = runtime.spend.usage.prompt_tokens + runtime.spend.usage.output_tokens
        made.passed = case.is_solved_in(project)
    made.seconds = round(time.monotonic() - started, 1)
    return made


async def main() -> None:
    cases = checking.load()
    parser = argparse.ArgumentParser("python bench/tasks", description=__doc__)
    parser.add_argument("--model", default="local")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=AGENTS)
    parser.add_argument("--tasks", nargs="+", choices=cases, default=list(cases), metavar="NAME")
    parser.add_argument("--steps", type=int, default=8, help="model calls for one task")
    parser.add_argument("--reply-tokens", type=int, default=8192)
    options = parser.parse_args()
    attempts = []
    for name in options.tasks:
        for agent in options.agents:
            attempts.append(await attempt(name, cases[name], agent, options))
            print(msgspec.json.encode(attempts[-1]).decode(), flush=True)
    for agent in options.agents:
        own = [each for each in attempts if each.agent == agent]
        passed, tokens = sum(each.passed for each in own), sum(each.tokens for each in own)
        print(f"{agent}: {passed} of {len(own)} passed, in {tokens:,} tokens")


try:
    asyncio.run(main())
except KetchError as error:
    raise SystemExit(str(error)) from None
