"""Put a session's requests to the person, a line at a time."""

import asyncio
import sys
import termios

from ketch.engine.events import MAIN_AGENT
from ketch.events import Answer, ApprovalRequest, PlanRequest, QuestionRequest, Request
from ketch.frontends.cli import console
from ketch.frontends.cli.questions import read_line
from ketch.text import visible

_SHOWN_OPTIONS = 40
_YES, _ALWAYS, _NO = ("y", "yes"), ("a", "always"), ("", "n", "no")


async def respond(request: Request) -> Answer:
    await asyncio.sleep(0)  # lets the call's own line be printed first
    # Keys that were typed before the question are no answer to it.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    if request.agent != MAIN_AGENT:
        console.note(f"{request.agent} asks:")
    match request:
        case ApprovalRequest():
            return await _approve(request)
        case PlanRequest():
            console.note(f"\n{request.plan}\n")
            if request.path:
                console.note(f"Saved as {request.path}")
            question = "Approve? [y]es, [a] yes and auto-accept edits, [N]o, or write feedback: "
            return _decision(request.request_id, await read_line(question) or "")
        case QuestionRequest():
            return await _choose(request)


async def _approve(request: ApprovalRequest) -> Answer:
    details = [f"{name}: {value}" for name, value in request.input.items()]
    for row in request.diff.split("\n")[2:] if request.diff else details:
        console.note("  " + visible(row).replace("\n", "\n    "))
    console.note(f"This needs your approval: {visible(request.reason)}.")
    if request.always:
        console.note(f'"Always" would {visible(request.always)}.')
    choices = "[y]es, [a]lways" if request.always else "[y]es"
    question = f"Allow? {choices}, [N]o, or say why not: "
    return _decision(request.request_id, await read_line(question) or "")


def _decision(request_id: str, line: str) -> Answer:
    word = line.lower()
    if word in (*_YES, *_ALWAYS):
        return Answer(request_id, allow=True, always=word in _ALWAYS)
    return Answer(request_id, allow=False, reason="" if word in _NO else line)


async def _choose(request: QuestionRequest) -> Answer:
    console.note(request.question)
    numbered = {str(number): option for number, option in enumerate(request.options, 1)}
    notes = [*request.notes, *[""] * len(numbered)]
    for (number, option), note in zip(list(numbered.items())[:_SHOWN_OPTIONS], notes, strict=False):
        console.note(f"  {number}  {option}  {note}".rstrip())
    if len(numbered) > _SHOWN_OPTIONS:
        console.note(f"  and {len(numbered) - _SHOWN_OPTIONS} more, which you may name")
    hint = "Numbers" if request.multi_select else "A number"
    line = await read_line(f"{hint}, or your own answer: " if numbered else "Your answer: ") or ""
    picks = line.replace(",", " ").split() if request.multi_select else [line]
    if picks and all(pick in numbered for pick in picks):
        line = "; ".join(numbered[pick] for pick in picks)
    return Answer(request.request_id, allow=bool(line), text=line)
