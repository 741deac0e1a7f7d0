"""Fit offered settings in among those that the person has, without replacing any."""

import json
import os
import subprocess
from functools import cached_property, partial
from typing import Any

import msgspec

from ketch.config import jsonc, trust
from ketch.config.editing import LOCAL_FILE, ignore_local_file
from ketch.config.pathglobs import PathGlob
from ketch.config.rules import READERS, STRICTNESS, WRITERS
from ketch.config.validation import Checker
from ketch.errors import UsageError
from ketch.features.importing import masking
from ketch.features.importing.drafts import Draft, value_at
from ketch.features.importing.offers import SUBSCRIPTION, Item, Layer, RuleOffer, Value
from ketch.features.importing.plan import Plan

_HOME_FILES: dict[Layer, str] = {"home": "settings.json", "home local": "local.json"}
_PROJECT_FILES: dict[Layer, str] = {"project": "settings.json", "project local": LOCAL_FILE}
_RESTRICTING_KEYS = (
    *("denyTools", "denyPaths", "permissions.deny", "permissions.ask", "sandbox", "maxBudget"),
    *("hooks.PreToolUse", "hooks.UserPromptSubmit"),
)
_ORDERED = ("permissionRules",)
_GIT_SECONDS = 10


class Merger:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._drafts: dict[Layer, Draft] = {}

    def take_value(self, offer: Value) -> None:
        try:
            self._place(_checked(offer, self._plan))
        except UsageError as error:
            name = ".".join(offer.key)
            rule = offer.value if offer.key == _ORDERED else {}
            restricts = name in _RESTRICTING_KEYS or rule.get("behavior", "allow") != "allow"
            self._plan.omit(offer.source, _shown(offer), str(error), restricts)

    def take_rule(self, offer: RuleOffer) -> None:
        """In a file the short lists are tried first, so a rule's place decides what it beats."""
        short = offer.tool if offer.pattern is None else f"{offer.tool}({offer.pattern})"
        long = {"tool": offer.tool, "pattern": offer.pattern, "behavior": offer.behavior}
        long = {key: value for key, value in long.items() if value is not None}
        key = ("permissions", offer.behavior)
        item = Item(source=offer.source, layer=offer.layer, key=key, value=short)
        try:
            if offer.pattern and offer.tool in (*READERS, *WRITERS, "*"):
                PathGlob(offer.pattern, self._plan.paths.project)
            values = self._draft(self._layer_for(item)).after
        except (UsageError, ValueError) as error:
            self._plan.omit(offer.source, _shown(item), str(error), offer.behavior != "allow")
            return
        ordered = value_at(values, _ORDERED, [])
        strictest = max((STRICTNESS[each["behavior"]] for each in ordered), default=0)
        goes_last = offer.has_exceptions or strictest > STRICTNESS[offer.behavior]
        if short not in value_at(values, key, []) and (goes_last or long in ordered):
            note = "" if offer.behavior == "allow" else "the file's earlier rules come before it"
            item = msgspec.structs.replace(item, key=_ORDERED, value=long, note=note)
        self.take_value(item)

    def finish(self) -> None:
        plan = self._plan
        for layer, draft in self._drafts.items():
            if draft.is_changed:
                plan.steps.append((draft.file, partial(_save, draft)))
                part = trust.settings_part(draft.file.name, draft.after)
                if layer in _PROJECT_FILES and not trust.look_up(plan.paths).covers(part):
                    plan.awaiting_trust.append(draft.file)

    def _place(self, offer: Value) -> None:
        layer = self._layer_for(offer)
        draft = self._draft(layer)
        is_new = (
            _is_new_item(offer, draft) if isinstance(offer, Item) else self._is_unset(offer, layer)
        )
        if not is_new:
            self._plan.already_there += 1
            return
        is_secret = masking.holds_secret(jsonc.nested(offer.key, offer.value))
        if is_secret and layer == "project local" and self._is_local_file_tracked:
            raise UsageError(f"it may hold a secret, and git tracks {draft.file}")
        draft.gets_secret |= is_secret
        (draft.add if isinstance(offer, Item) else draft.set)(offer.key, offer.value)
        note = (
            "" if layer == offer.layer else "kept out of the shared file, as it may hold a secret"
        )
        self._plan.change(offer, draft.file, _shown(offer), note)

    def _is_unset(self, offer: Value, layer: Layer) -> bool:
        """False if it has this value already. Another value raises."""
        draft = self._draft(layer)
        present, holder = value_at(draft.after, offer.key), draft
        is_persons = value_at(draft.before, offer.key) is not msgspec.UNSET
        if present is msgspec.UNSET:
            # A value in the local file would override the other's as surely as replacing it.
            holder, is_persons = self._beside(layer), True
            present = value_at(holder.before, offer.key)
        if present is msgspec.UNSET:
            return True
        if present == offer.value:
            return False
        if is_persons:
            raise UsageError(f"it is already set in {holder.file}")
        raise UsageError("another imported file sets it")

    def _layer_for(self, offer: Value) -> Layer:
        is_secret = masking.holds_secret(jsonc.nested(offer.key, offer.value))
        return "project local" if offer.layer == "project" and is_secret else offer.layer

    def _draft(self, layer: Layer) -> Draft:
        if layer not in self._drafts:
            try:
                if layer in _HOME_FILES:
                    file = self._plan.paths.home / _HOME_FILES[layer]
                else:
                    file = self._plan.project_file(_PROJECT_FILES[layer])
                self._drafts[layer] = Draft(file, is_shared=layer == "project")
            except UsageError as error:
                self._plan.problems.append(str(error))
                raise UsageError("ketch's own settings cannot be changed") from error
        return self._drafts[layer]

    def _beside(self, layer: Layer) -> Draft:
        pair = _HOME_FILES if layer in _HOME_FILES else _PROJECT_FILES
        return self._draft(next(name for name in pair if name != layer))

    @cached_property
    def _is_local_file_tracked(self) -> bool:
        project = self._plan.paths.project
        if not (project / ".ketch" / LOCAL_FILE).exists():
            return False
        # A repository's own settings could name a program as its monitor.
        command = ["git", "-c", "core.fsmonitor=false", "ls-files", "--", f".ketch/{LOCAL_FILE}"]
        environ = {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
        try:
            done = subprocess.run(
                command, cwd=project, env=environ, capture_output=True, timeout=_GIT_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired):
            return (project / ".git").exists()  # it may be, for all that is known
        return bool(done.stdout)


def _checked(offer: Value, plan: Plan) -> Value:
    """Without the keys that ketch does not know. What is not valid raises."""
    if masking.is_subscription_token(offer.value):
        raise UsageError(SUBSCRIPTION)
    checker = Checker(lambda _path: "")
    given = [offer.value] if isinstance(offer, Item) else offer.value
    try:
        value = value_at(checker.check(jsonc.nested(offer.key, given)), offer.key)
        json.dumps([offer.key, value], ensure_ascii=False, allow_nan=False).encode()
    except (UsageError, ValueError, TypeError, RecursionError) as error:
        raise UsageError(str(error).removeprefix(": ")) from error
    for warning in checker.warnings:
        plan.omit(offer.source, f"part of {'.'.join(offer.key)}", warning.removeprefix(": "))
    return msgspec.structs.replace(offer, value=value[0] if isinstance(offer, Item) else value)


def _is_new_item(offer: Value, draft: Draft) -> bool:
    present = [part for each in value_at(draft.after, offer.key, []) for part in _identities(each)]
    return _identities(offer.value)[0] not in present


def _identities(item: Any) -> list[object]:
    """A hook or a snippet that the person has since adjusted is still the same one."""
    if isinstance(item, dict) and "hooks" in item:
        return [(item.get("matcher") or "*", hook["command"]) for hook in item["hooks"]]
    if isinstance(item, dict) and "template" in item:
        return [(item["name"], item.get("lang", ""))]
    return [item]


def _shown(offer: Value) -> str:
    value = json.dumps(masking.masked(offer.value), ensure_ascii=False, default=str)
    return f"{'.'.join(offer.key)} {'+=' if isinstance(offer, Item) else '='} {value}"


def _save(draft: Draft) -> None:
    folder = draft.file.parent
    if draft.file.name == LOCAL_FILE and not ignore_local_file(folder):
        raise UsageError(f"{folder / '.gitignore'} is a link, which git does not follow.")
    draft.save()
