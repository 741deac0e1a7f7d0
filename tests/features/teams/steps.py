"""The calls and the runs that the tests of teams are made of."""

import asyncio

from support.model import call
from support.turns import only

from ketch import events


def team(*names, name="t"):
    return call("TeamCreate", name=name, members=[{"name": each} for each in names])


def spawn(name, prompt="Begin.", **more):
    return call("SpawnTeammate", name=name, prompt=prompt, **more)


def send(to, message, **more):
    return call("SendMessage", to=to, message=message, **more)


def task(subject, **more):
    return call("TaskCreate", subject=subject, **more)


def lead(agent, *steps, **options):
    """Returns the lead's results, and the session's status at its end."""
    agent.model.script(*steps)

    async def run():
        async with agent.session(**options) as session:
            seen = [event async for event in session.prompt("go")]
            assert seen[-1].outcome == "done", seen[-1].error
            return [each.text for each in only(seen, events.ToolFinished)], await session.status()

    return asyncio.run(run())


def bash(command):
    return call("Bash", command=command)


def merge(name="a"):
    return call("MergeWork", name=name)


def work(agent, command, name="a", **options):
    """A member runs one command in its worktree, and its lead's run ends."""
    agent.model.play(name, bash(command), "Done.")
    agent.turn(call("SpawnTeammate", name=name, prompt="Work."), **options)
    return agent.model.of(name)[-1].results[-1]


def go_on(agent, *steps, **options):
    return only(agent.turn(*steps, resume=True, **options), events.ToolFinished)


def worktree_of(agent, name="a"):
    (path,) = agent.home.glob(f"worktrees/*/team-{name}-*")
    return path
