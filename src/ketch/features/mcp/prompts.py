"""A server's prompts, as slash commands."""

import re

from ketch.engine import foreign_names
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.errors import KetchError, UsageError
from ketch.features.mcp.listing import PromptArgument, PromptInfo
from ketch.features.mcp.server import Server
from ketch.text import one_line, printable

_WORD = r"""(?:([^\s="']+)=)?(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+))"""


def commands_of(server: Server) -> list[SlashCommand]:
    prompts = {each.name: each for each in server.listing.prompts} if server.listing else {}
    named = foreign_names.command_names(prompts)
    return [_command(server, named[name], prompt) for name, prompt in prompts.items()]


def values_in(line: str, arguments: list[PromptArgument]) -> dict[str, str]:
    """Words fill the arguments in order, and the last takes the rest. `name=value` picks one."""
    known = [argument.name for argument in arguments]
    values: dict[str, str] = {}
    words: list[re.Match[str]] = []
    for word in re.finditer(_WORD, line):
        if word[1] in known:
            values[word[1]] = _unquoted(word)
        else:
            words.append(word)
    unfilled = [name for name in known if name not in values]
    if words and not unfilled:
        raise UsageError(f"No argument is left for {words[0][0]}. Put quotes round a long value.")
    for name, word in zip(unfilled, words, strict=False):
        values[name] = word[0] if word[1] else _unquoted(word)
    if len(words) > len(unfilled):
        values[unfilled[-1]] = _as_typed(words[len(unfilled) - 1 :])
    return values


def _unquoted(word: re.Match[str]) -> str:
    return word[2] or word[3] or word[4] or ""


def _as_typed(words: list[re.Match[str]]) -> str:
    """Each word with the space that follows it, so that lines stay lines."""
    spaces = re.compile(r"\s*")
    gaps = (spaces.match(word.string, word.end()) for word in words)
    spaced = (word[0] + (gap[0] if gap else "") for word, gap in zip(words, gaps, strict=True))
    return "".join(spaced).rstrip()


def _command(server: Server, short_name: str, prompt: PromptInfo) -> SlashCommand:
    name = f"{server.label.lower()}:{short_name}"
    forms = [each.name if each.is_required else f"[{each.name}]" for each in prompt.arguments]
    usage = printable(" ".join(forms))

    async def run(line: str) -> Output:
        values = values_in(line, prompt.arguments)
        for argument in prompt.arguments:
            if argument.is_required and argument.name not in values:
                raise UsageError(f"{argument.name} is missing. Write /{name} {usage}")
        answer = await server.ask(lambda link: link.client.get_prompt(prompt.name, values))
        from ketch.features.mcp import content

        text = await content.of_prompt(answer)
        if not text.strip():
            raise KetchError(f"MCP server {server.name}: Its prompt {prompt.name} is empty.")
        return Output(prompt=server.host.secrets.redact(text))

    summary = one_line(printable(prompt.description)) or f"A prompt of {server.name}"
    alias = f"{server.prefix.lower()}{short_name}"
    return SlashCommand(CommandInfo(name, summary, usage, (alias,)), run)
