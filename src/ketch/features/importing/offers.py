"""What another product's files hold, in ketch's terms, before it meets what ketch already has."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from ketch.config import jsonc, userfiles
from ketch.config.paths import Paths, absolute
from ketch.config.settings import Behavior, Settings
from ketch.config.validation import KeyPath, field_types
from ketch.errors import UsageError
from ketch.llm.credentials import Account

Layer = Literal["home", "home local", "project", "project local"]
COSMETIC_KEYS = {"statusMessage", "description", "id"}
NO_COUNTERPART = "ketch has no such setting"
SUBSCRIPTION = "a Claude subscription's token may be used only in Claude's own products"


class Offer(msgspec.Struct, frozen=True, kw_only=True):
    source: Path
    # Where the person should check the translation.
    note: str = ""


class Value(Offer, frozen=True):
    """One setting, or one whole entry of a map such as mcpServers."""

    layer: Layer
    key: KeyPath
    value: Any


class Item(Value, frozen=True):
    """One more item for a list."""


class RuleOffer(Offer, frozen=True):
    layer: Layer
    behavior: Behavior
    tool: str
    pattern: str | None
    # Rules before it make exceptions to it, so it must be tried after them.
    has_exceptions: bool = False


class KeyOffer(Offer, frozen=True):
    provider: str
    account: Account


class FiltersOffer(Offer, frozen=True):
    layer: Layer
    text: str


class PluginOffer(Offer, frozen=True):
    """Its source is the file to copy."""


class Omission(msgspec.Struct, frozen=True):
    source: Path
    what: str
    why: str
    # It forbade or checked something, so ketch will allow more than the other product did.
    is_restriction: bool = False


class Survey(msgspec.Struct):
    paths: Paths
    environ: Mapping[str, str]
    offers: list[Offer] = []
    omissions: list[Omission] = []
    # Files that cannot be read, each with the cause.
    problems: list[str] = []
    files: list[Path] = []

    @property
    def has_project(self) -> bool:
        """In the user's own folder, the "project's" files are home's."""
        is_home = absolute(self.paths.project_config) == self.paths.home
        return not is_home and self.paths.project != absolute("~")

    def open(
        self, path: Path, layer: Layer, read: Callable[[Path], object] | None = None
    ) -> "Source | None":
        try:
            values = (read or _read_json)(path)
            if values is not None and not isinstance(values, dict):
                raise UsageError(f"{path}: expected an object, as in {{...}}.")
        except UsageError as error:
            self.problems.append(str(error))
            return None
        if values is None:
            return None
        self.files.append(path)
        return Source(self, path, layer, values)


class Source(msgspec.Struct, frozen=True):
    """One of the other product's files, and the layer that it corresponds to."""

    survey: Survey
    path: Path
    layer: Layer
    values: dict[str, Any]

    @property
    def is_home(self) -> bool:
        return self.layer.startswith("home")

    def set(self, key: KeyPath, value: object, note: str = "") -> None:
        offer = Value(source=self.path, note=note, layer=self.layer, key=key, value=value)
        self.survey.offers.append(offer)

    def add(self, key: KeyPath, item: object, note: str = "") -> None:
        offer = Item(source=self.path, note=note, layer=self.layer, key=key, value=item)
        self.survey.offers.append(offer)

    def rule(
        self, behavior: Behavior, tool: str, pattern: str | None, has_exceptions: bool = False
    ) -> None:
        offer = RuleOffer(
            source=self.path,
            layer=self.layer,
            behavior=behavior,
            tool=tool,
            pattern=pattern,
            has_exceptions=has_exceptions,
        )
        self.survey.offers.append(offer)

    def omit(self, what: str, why: str, is_restriction: bool = False) -> None:
        self.survey.omissions.append(Omission(self.path, what, why, is_restriction))

    def table(self, name: str, value: object, is_restriction: bool = False) -> dict[str, Any]:
        if value is not None and value != [] and not isinstance(value, dict):
            self.omit(name, "expected names with values", is_restriction)
        return value if isinstance(value, dict) else {}

    def items(self, name: str, value: object, is_restriction: bool = False) -> list[Any]:
        if value is not None and not isinstance(value, list):
            self.omit(name, "expected a list", is_restriction)
        return value if isinstance(value, list) else []

    def texts(self, name: str, value: object, is_restriction: bool = False) -> list[str]:
        texts = []
        for number, item in enumerate(self.items(name, value, is_restriction), 1):
            if isinstance(item, str) and item.strip():
                texts.append(item.strip())
            else:
                self.omit(f"{name}.{number}", "expected text", is_restriction)
        return texts


def in_seconds(entry: dict[str, Any]) -> None:
    """Convert a `timeout` in milliseconds."""
    timeout = entry.get("timeout")
    if timeout == 0:
        del entry["timeout"]
    elif isinstance(timeout, int | float):
        entry["timeout"] = timeout / 1000


def no_counterpart(key: str) -> str:
    """Why a setting at the top level of a file is left out."""
    if key in field_types(Settings):
        return f"ketch's may mean something else. Set it with `ketch config set {key} VALUE`"
    return NO_COUNTERPART


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from error


def _read_json(path: Path) -> object:
    root = jsonc.parse(userfiles.read_text(path) or "", str(path))
    return None if root is None else root.value
