import asyncio
import json
import os

from ketch.config import editing, report
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, first_word, leading_flag
from ketch.errors import UsageError


def commands(runtime: Runtime) -> list[SlashCommand]:
    usage = "[--project] [KEY [VALUE]]"
    info = CommandInfo("config", "Show or change settings", usage, ("settings",))
    return [SlashCommand(info, lambda argument: asyncio.to_thread(_config, runtime, argument))]


def _config(runtime: Runtime, argument: str) -> Output:
    paths = runtime.config.paths
    in_project, argument = leading_flag(argument, "--project")
    key, text = first_word(argument)
    if text:
        saved = editing.set_from_text(paths, key, text, in_project)
        when = "New sessions use it." if saved.applies else "It waits for `ketch trust`."
        return Output(f"Set {key} in {saved.file}. {when}")
    if key:
        editing.parse_key(key)
    config = runtime.config.reloaded(os.environ)
    rows = [row for row in report.rows(config) if not key or f"{row.key}.".startswith(f"{key}.")]
    if not rows:
        raise UsageError(f"{key} is not set.")
    lines = [f"{r.key} = {json.dumps(r.value, ensure_ascii=False)}  ({r.layer})" for r in rows]
    return Output("\n".join(lines))
