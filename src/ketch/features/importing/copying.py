"""What is no setting: keys, output filters and plugins."""

import filecmp
import os
import re
import shutil
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from ketch.config import userfiles
from ketch.config.paths import absolute
from ketch.config.safewrite import replace_content
from ketch.config.trust import FILTERS_FILE
from ketch.engine import secret_patterns
from ketch.errors import UsageError
from ketch.features.importing import masking
from ketch.features.importing.offers import (
    SUBSCRIPTION,
    FiltersOffer,
    KeyOffer,
    PluginOffer,
    parse_toml,
)
from ketch.features.importing.plan import Plan
from ketch.llm import credentials


def take_key(plan: Plan, offer: KeyOffer) -> None:
    what, file = f"the key for {offer.provider}", plan.paths.credentials
    accounts = credentials.load(plan.paths).of(offer.provider).accounts
    if masking.is_subscription_token(offer.account.key):
        plan.omit(offer.source, what, SUBSCRIPTION)
    elif any(account.key == offer.account.key for account in accounts.values()):
        plan.already_there += 1
    elif accounts:
        plan.omit(offer.source, what, "ketch has a key for it already")
    else:
        plan.change(offer, file, what)
        where = (plan.paths, offer.provider, credentials.DEFAULT_ACCOUNT)
        plan.steps.append((file, partial(credentials.save, *where, offer.account)))


def take_plugin(plan: Plan, offer: PluginOffer) -> None:
    file = plan.paths.home / "plugins" / offer.source.name
    # greet.py would take the name from the person's greet.sh.
    rivals = [each for each in file.parent.glob("*") if each.stem.lower() == file.stem.lower()]
    if file.is_file() and filecmp.cmp(file, offer.source, shallow=False):
        plan.already_there += 1
    elif rivals:
        plan.omit(offer.source.parent, file.name, f"there is already {rivals[0]}")
    else:
        plan.change(offer, file, "a copy of the plugin")
        plan.steps.append((file, partial(_copy_plugin, offer.source, file)))


def _copy_plugin(source: Path, file: Path) -> None:
    file.parent.mkdir(exist_ok=True)
    if source.is_symlink():
        file.symlink_to(absolute(source))  # it may need the files beside its target
        return
    # Half a program must never be found under the plugin's name.
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        shutil.copy2(source, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def take_filters(plan: Plan, offer: FiltersOffer) -> None:
    is_home = offer.layer == "home"
    file = plan.paths.home / FILTERS_FILE if is_home else plan.project_file(FILTERS_FILE)
    own_text = userfiles.read_text(file) or ""
    own, offered = _parsed(own_text, file), _parsed(offer.text, offer.source)
    names = list(offered["filters"])
    what = f"the filters {', '.join(names)}"
    text = _joined(own_text, offer.text)
    if all(own["filters"].get(name) == offered["filters"][name] for name in names):
        plan.already_there += len(names)
    elif not is_home and any(secret_patterns.find(offer.text)):
        plan.omit(offer.source, what, "they hold a secret, and the project's filters are shared")
    elif own_text.strip() and not _holds_both(text, own, offered):
        plan.omit(offer.source, what, f"they clash with those in {file}. Copy the ones you want")
    else:
        plan.change(offer, file, what)
        plan.steps.append((file, partial(_write_filters, file, own_text, text)))
        if not is_home:
            plan.awaiting_trust.append(file)


def _parsed(text: str, file: Path) -> dict[str, Any]:
    document = parse_toml(text, file)
    if not isinstance(document.setdefault("filters", {}), dict):
        raise UsageError(f"{file}: expected tables such as [filters.name].")
    return document


def _joined(own: str, offered: str) -> str:
    """As text, so that both keep their comments."""
    if not own.strip():
        return offered
    return f"{own.rstrip()}\n\n" + re.sub(r"(?m)^\s*schema_version\s*=.*\n?", "", offered).lstrip()


def _holds_both(text: str, own: dict[str, Any], offered: dict[str, Any]) -> bool:
    try:
        joined = tomllib.loads(text)
    except ValueError:
        return False
    # A [[match_output]] without a filter's name is valid only in a file with one filter.
    is_whole = joined.get("filters") == own["filters"] | offered["filters"]
    return is_whole and "match_output" not in joined


def _write_filters(file: Path, previewed: str, text: str) -> None:
    if (userfiles.read_text(file) or "") != previewed:
        raise UsageError("it has changed since the preview. Import again.")
    file.parent.mkdir(exist_ok=True)
    replace_content(absolute(file), text.encode())
