"""The baseline: a model with one tool, a shell, and nothing else.

It borrows ketch's client, so both reach the model in the same way. Small models often write a call
as text, so it also takes one written as JSON, as ketch does, or as a block of shell code.
"""

import asyncio
import json
import re
from pathlib import Path

import msgspec
from checking import confined

from ketch.engine import calling
from ketch.engine.runtime import Runtime
from ketch.llm.messages import Message, Request, Text, ToolAnswer, ToolCall, ToolSpec
from ketch.llm.text_calls import with_one_call

_SYSTEM = (
    "You are a coding agent in the user's project folder. Do the task with the bash tool: "
    "look at the files, change them, and check the result. Then reply with one sentence."
)
_SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
_BASH = ToolSpec("bash", "Run a shell command, and see its output.", _SCHEMA)
_OUTPUT_CHARACTERS = 2500


class _Arguments(msgspec.Struct):
    command: str


async def solve(runtime: Runtime, project: Path, prompt: str, steps: int, reply_tokens: int) -> int:
    """Returns how often the model was called."""
    messages = [Message("user", [Text(prompt)])]
    for step in range(1, steps + 1):
        request = Request(_SYSTEM, [_BASH], messages, reply_tokens)
        reply = await calling.ask_aside(runtime, request, "baseline")
        message = reply.message if reply.message.calls else _with_written_call(reply.message, step)
        if reply.stop == "length" or not message.calls:
            return step
        answers = [await asyncio.to_thread(_run, call, project) for call in message.calls]
        messages += [message, Message("user", list(answers))]
    return steps


def _with_written_call(message: Message, step: int) -> Message:
    if recovered := with_one_call(message, [_BASH.name]).calls:
        arguments = recovered[0].arguments
    elif block := re.search(r"(?s)```(?:bash|sh|shell)\n(.*?)```", message.text):
        arguments = json.dumps({"command": block[1]})
    else:
        return message
    return Message("assistant", [ToolCall(f"written{step}", _BASH.name, arguments)])


def _run(call: ToolCall, project: Path) -> ToolAnswer:
    try:
        command = msgspec.json.decode(call.arguments, type=_Arguments).command
    except msgspec.DecodeError as error:
        return ToolAnswer(call.id, str(error), is_error=True)
    code, output = confined(project, "bash", "-c", command)
    return ToolAnswer(call.id, f"{output[-_OUTPUT_CHARACTERS:]}\nExit code {code}.".strip())
