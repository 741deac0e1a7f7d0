"""Run slash commands and prompts in one live session."""

import asyncio
import subprocess

from ketch.events import Answer


async def finish(session, line):
    """A command's CommandFinished, or a prompt's Result."""
    events = session.command(line) if line.startswith("/") else session.prompt(line)
    return [event async for event in events][-1]


def play(agent, /, *lines, **options):
    async def run():
        async with agent.session(**options) as session:
            return [await finish(session, line) for line in lines]

    return asyncio.run(run())


def answering(text, asked):
    """A `respond` callback that gives this answer, and notes each question in `asked`."""

    def respond(request):
        asked.append(request)
        return Answer(request.request_id, allow=text is not None, text=text or "")

    return respond


def git(agent, *arguments):
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=agent.project, encoding="utf-8").rstrip("\n")
