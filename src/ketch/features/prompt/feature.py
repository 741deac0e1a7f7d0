import asyncio
import sys
import time
from pathlib import Path

from ketch.config import userfiles
from ketch.config.paths import Paths, absolute
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose
from ketch.errors import UsageError
from ketch.text import well_formed

_GUIDANCE_KEY = "prompt.guidance"
_SETTING_KEY = "prompt.setting"


async def start(runtime: Runtime) -> None:
    launch = runtime.launch
    extras = [launch.append_system_prompt or ""]
    if launch.context:
        extras.insert(0, await asyncio.to_thread(_profile, launch.context, runtime.config.paths))
    prompt = _Prompt(runtime, well_formed("\n\n".join(extra for extra in extras if extra)))
    runtime.seams.system_sections.append(prompt.system_section)
    runtime.seams.turn_openers.append(prompt.announce_changes)


class _Prompt:
    def __init__(self, runtime: Runtime, guidance: str) -> None:
        self._runtime = runtime
        self._recall()
        runtime.conversation.rewind_listeners.append(self._recall)
        self._guidance = guidance or self._told_guidance

    def _recall(self) -> None:
        self._told_guidance = self._runtime.conversation.recall(_GUIDANCE_KEY, str) or ""

    async def system_section(self) -> str:
        self._mark_guidance_told()
        base = prose(__file__, "system_lean.md" if self._runtime.lean else "system.md")
        return f"{base}\n\n{self._guidance}".strip()

    async def announce_changes(self) -> None:
        """What changes between turns is appended, so that the prefix stays as it was."""
        runtime = self._runtime
        if self._guidance != self._told_guidance:
            order = f"From now on, follow these instructions too:\n{self._guidance}"
            runtime.tell_model(order, topic="guidance")
            self._mark_guidance_told()
        setting = _describe_setting(runtime)
        if setting != runtime.conversation.recall(_SETTING_KEY, str):
            runtime.tell_model(setting, topic="setting")
            runtime.remember_with_note(_SETTING_KEY, setting)

    def _mark_guidance_told(self) -> None:
        if self._guidance != self._told_guidance:
            self._told_guidance = self._guidance
            self._runtime.remember_with_note(_GUIDANCE_KEY, self._guidance)


def _describe_setting(runtime: Runtime) -> str:
    workspace = runtime.workspace
    if runtime.lean:
        return "Paths are relative to the project folder."
    facts = [f"Working directory: {workspace.cwd}"]
    if workspace.cwd != workspace.root:
        facts.append(f"Project root: {workspace.root}")
    if workspace.roots[1:]:
        facts.append(f"Also open: {', '.join(str(root) for root in workspace.roots[1:])}")
    facts.append(f"Date: {time.strftime('%Y-%m-%d')}. OS: {sys.platform}.")
    return well_formed("\n".join(facts))


def _profile(name: str, paths: Paths) -> str:
    from ketch.config import frontmatter

    folders = [paths.project_config, paths.home, Path(__file__).parent]
    named = [folder / "contexts" / f"{name}.md" for folder in folders]
    for path in [*named, absolute(name, paths.cwd)]:
        text = userfiles.read_text(path)
        if text is not None:
            return frontmatter.parse(text, str(path)).body
    known = sorted({path.stem for folder in folders for path in folder.glob("contexts/*.md")})
    raise UsageError(f"--context {name} is neither a file nor a profile ({', '.join(known)}).")
