import re
from functools import partial

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, first_word, leading_flag
from ketch.errors import UsageError
from ketch.features.safety import explaining
from ketch.features.safety.feature import Safety

# As a shell would need it, and as the command line's examples have it.
_QUOTED = r"""'[^']*'|"[^"]*\""""


def commands(runtime: Runtime) -> list[SlashCommand]:
    summary = "List the rules, or explain the verdict on a call"
    info = CommandInfo("permissions", summary, "[explain TOOL [SUBJECT]]", is_panel=True)
    return [SlashCommand(info, partial(_permissions, runtime))]


async def _permissions(runtime: Runtime, argument: str) -> Output:
    wants_verdict, call = leading_flag(argument, "explain")
    if wants_verdict:
        tool, text = first_word(call)
        quoted = re.fullmatch(_QUOTED, text)
        return Output(str(await explaining.explain(runtime, tool, text[1:-1] if quoted else text)))
    if argument not in ("", "list"):
        raise UsageError("Expected nothing more, or as in: /permissions explain Bash git status")
    gate = await runtime.services[Safety].gate()
    return Output(explaining.listing(runtime.mode, gate.rules))
