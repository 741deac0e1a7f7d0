"""Hooks, which Claude Code and claudio write much as ketch does."""

import re
from collections.abc import Callable
from typing import Any, get_args

from ketch.config.settings import HookCommand, HookEvent
from ketch.config.validation import field_types
from ketch.features.importing.offers import COSMETIC_KEYS, Source
from ketch.text import one_line

# Given a group of one hook, it changes that in place and returns a note for the person.
Adapter = Callable[[str, dict[str, Any]], str]
_GUARDING_EVENTS = ("PreToolUse", "UserPromptSubmit", "PermissionRequest")


def offer_hooks(source: Source, hooks: object, adapt: Adapter) -> None:
    for event, groups in source.table("hooks", hooks, True).items():
        name, guards = f"hooks.{event}", event in _GUARDING_EVENTS
        if event not in get_args(HookEvent):
            source.omit(name, "ketch has no such event", guards)
            continue
        for each in source.items(name, groups, guards):
            group = source.table(name, each, guards)
            if group and "hooks" not in group:
                source.omit(name, 'an entry has no "hooks" list', guards)
            for hook in source.items(name, group.get("hooks"), guards):
                _offer_hook(source, event, group, source.table(name, hook, guards), adapt)


def _offer_hook(
    source: Source, event: str, group: dict[str, Any], hook: dict[str, Any], adapt: Adapter
) -> None:
    kept = {key: value for key, value in hook.items() if key not in COSMETIC_KEYS}
    alone = {key: group[key] for key in ("matcher", "profile") if group.get(key)}
    alone["hooks"] = [kept]
    why = _obstacle(kept, alone.get("matcher", ""), event)
    if why is None:
        note = adapt(event, alone)
        source.add(("hooks", event), alone, note)
    else:
        what = f"hooks.{event} {one_line(str(group.get('matcher') or ''))}"
        source.omit(what.strip(), why, event in _GUARDING_EVENTS)


def _obstacle(hook: dict[str, Any], matcher: object, event: str) -> str | None:
    if hook.get("type", "command") != "command":
        return f"ketch runs only commands as hooks, and this is of type {hook['type']}"
    if unknown := hook.keys() - field_types(HookCommand).keys():
        # Without a key such as `if`, it would run on occasions that it was not meant for.
        return f"ketch's hooks have no {', '.join(sorted(unknown))}"
    if not isinstance(hook.get("command"), str) or not isinstance(matcher, str):
        return "its command and its matcher must be text"
    try:
        if matcher != "*" and event != "FileChanged":
            re.compile(matcher)
            re.compile(f"(?:{matcher})")  # an adapter may wrap it
    except (re.error, RecursionError, OverflowError) as error:
        return f"its matcher is no regular expression ({error})"
    is_narrowed = event == "SessionStart" and matcher not in ("", "*")
    if is_narrowed and not any(re.fullmatch(matcher, each) for each in ("startup", "resume")):
        return "in ketch a session starts only by startup or resume"
    return None
