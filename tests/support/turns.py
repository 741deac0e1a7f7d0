"""Act on a session in the middle of a turn."""

import asyncio

from ketch.events import Result


def only(events, kind):
    return [event for event in events if isinstance(event, kind)]


def turn_with(agent, kind, act, prompt="go", **options):
    """Run a turn, and call `act(session)` at its first event of this kind."""

    async def collect():
        events = []
        async with agent.session(**options) as session:
            async for event in session.prompt(prompt):
                events.append(event)
                if only(events, kind) == [event]:
                    act(session)
        assert isinstance(events[-1], Result)
        return events

    return asyncio.run(collect())


def cancel(session):
    session.cancel()
