"""A scripted model for several agents at once, each with a script of its own."""

import asyncio
import re
import threading

from support.model import WAIT_SECONDS, ScriptedModel

LEAD = "lead"


def speaker(request):
    """A member's name, a subagent's prompt, or "lead"."""
    if "<mail> is from" not in request.system or "You lead a team" in request.system:
        return LEAD
    if member := re.search(r"<note>\nYou are ([\w-]+)@", request.user_text):
        return member[1]
    return re.sub(r"(?s)<note>.*?</note>", "", request.user_text).strip().partition("\n")[0]


def mail_in(request, kind=None):
    """Each letter that it has had, as its sender, kind and text."""
    found = re.findall(
        r'<mail from="(.*?)"(?: type="(.*?)")?>\n(.*?)\n</mail>', request.user_text, re.S
    )
    letters = [(sender, each or "message", text) for sender, each, text in found]
    return [letter for letter in letters if kind in (None, letter[1])]


def task_in(request):
    """The id of the task that it was handed last."""
    return re.findall(r"Task (\d+) is yours", request.user_text)[-1]


class Cast(ScriptedModel):
    """`script` is the lead's. An agent whose script has run out takes its standing step."""

    def __init__(self):
        super().__init__()
        self._scripts = {LEAD: self._steps}
        self._standing = {}

    def play(self, who, *steps, then=None):
        self._scripts.setdefault(who, []).extend(steps)
        if then is not None:
            self._standing[who] = then

    def of(self, who):
        return [request for request in self.requests if self.who(request) == who]

    def who(self, request):
        return speaker(request)

    def next_step(self, request):
        who = self.who(request)
        steps = self._scripts.get(who)
        if steps and isinstance(steps[0], Until) and not steps[0].condition(request):
            return self.as_reply("Waiting.", request)
        step = steps.pop(0) if steps else self._standing.get(who, self._standing.get("*"))
        if step is None:
            self.refusals.append(f"the script of {who} has run out")
            step = "Unscripted."
        return self.as_reply(step.step if isinstance(step, Until) else step, request)


class Until:
    """The agent ends each turn at once, until a request meets the condition or has the text."""

    def __init__(self, condition, step):
        self.condition = condition if callable(condition) else lambda r: condition in r.user_text
        self.step = step


class Gate:
    """Holds a reply back until it is opened."""

    def __init__(self):
        self._reached = threading.Event()
        self._opened = threading.Event()

    def holding(self, step):
        def held(request):
            self._reached.set()
            assert self._opened.wait(WAIT_SECONDS)
            return step(request) if callable(step) else step

        return held

    def opening(self, step):
        def opens(request):
            self.open()
            return step(request) if callable(step) else step

        return opens

    def once_reached(self, step):
        def follows(request):
            self.wait()
            return step(request) if callable(step) else step

        return follows

    def open(self):
        self._opened.set()

    def wait(self):
        assert self._reached.wait(WAIT_SECONDS)

    async def reached(self):
        await asyncio.to_thread(self.wait)


def together(count, step):
    """Answers only once that many agents are asking at the same time."""
    barrier = threading.Barrier(count)

    def met(request):
        barrier.wait(WAIT_SECONDS)
        return step(request) if callable(step) else step

    return met


async def status_when(session, condition):
    """Looks again at each of the session's events."""
    async with asyncio.timeout(WAIT_SECONDS):
        async for _ in session.events():
            if condition(status := await session.status()):
                return status
    raise AssertionError("the session closed first")
