"""/setup-snippets: propose snippets for the project's languages, and save them."""

import asyncio
import os
import textwrap
import tomllib
from functools import partial
from itertools import islice
from pathlib import Path, PurePath

import msgspec

from ketch.config import editing
from ketch.config.paths import Paths
from ketch.config.settings import Snippet, Snippets
from ketch.engine import consulting, git
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.engine.tools import prose
from ketch.errors import UsageError
from ketch.features.snippets import library
from ketch.text import counted

_SAVE, _CANCEL = "Save", "Cancel"
_MAX_FOLDERS = 2000
_SKIPPED_FOLDERS = ("node_modules", "vendor", "target", "venv")


def commands(runtime: Runtime) -> list[SlashCommand]:
    info = CommandInfo("setup-snippets", "Propose snippets for this project's languages", "[--yes]")
    return [SlashCommand(info, partial(_set_up, runtime))]


async def _set_up(runtime: Runtime, argument: str) -> Output:
    if argument not in ("", "--yes"):
        raise UsageError("Expected /setup-snippets, or /setup-snippets --yes.")
    suited = await asyncio.to_thread(_suited_to, await _file_names(runtime))
    if not suited:
        return Output("There is no Go, Python, TypeScript, JavaScript or Rust here to propose for.")
    current = (await asyncio.to_thread(runtime.config.reloaded, os.environ)).settings.snippets
    taken = {(each.name, library.language(each)) for each in current.snippets}
    fresh = [each for each in suited if not taken & {(each.name, each.lang), (each.name, "")}]
    if not fresh and current.enabled:
        return Output("Snippets are on, and you have all that would be proposed.")
    proposal = "\n\n".join(map(_shown, fresh)) or "You have all that would be proposed."
    if not argument:
        if not consulting.is_attended(runtime):
            return Output(f"{proposal}\n\nNot saved. Pass --yes to save without being asked.")
        question = "Save these in .ketch/settings.json, and turn snippets on?"
        if await consulting.choose(runtime, question, [_SAVE, _CANCEL], proposal) != _SAVE:
            return Output("Not saved.")
    applies = await asyncio.to_thread(_save, runtime.config.paths, fresh)
    when = "New sessions use them." if applies else "They wait for `ketch trust`."
    saved = f"Saved {counted(len(fresh), 'snippet')} in .ketch/settings.json, and turned them on."
    return Output(f"{saved} {when}")


async def _file_names(runtime: Runtime) -> list[str]:
    if not git.is_repository(runtime.workspace):
        return await asyncio.to_thread(_walk, runtime.workspace.root)
    options = ("--cached", "--others", "--exclude-standard", "-z")
    return (await git.run(runtime.workspace, "ls-files", *options)).split("\0")


def _walk(root: Path) -> list[str]:
    found: list[str] = []
    for _folder, folders, names in islice(os.walk(root), _MAX_FOLDERS):
        folders[:] = [name for name in folders if name[0] != "." and name not in _SKIPPED_FOLDERS]
        found += names
    return found


def _suited_to(file_names: list[str]) -> list[Snippet]:
    present = {lang for name in file_names for lang in library.languages_of(PurePath(name))}
    starters = msgspec.convert(tomllib.loads(prose(__file__, "starters.toml")), Snippets)
    return [snippet for snippet in starters.snippets if snippet.lang in present]


def _shown(snippet: Snippet) -> str:
    code = textwrap.indent(snippet.template.expandtabs(4), "    ")
    return f"{library.signature(snippet)} in .{snippet.lang} files\n{code}"


def _save(paths: Paths, snippets: list[Snippet]) -> bool:
    """False if the file waits for trust."""
    save = partial(editing.set_in_project, paths, "settings.json")
    if snippets:
        save(("snippets", "snippets"), msgspec.to_builtins(snippets), append=True)
    return save(("snippets", "enabled"), True)
