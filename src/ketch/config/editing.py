"""Change one key in a settings file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

from ketch.config import jsonc, layers, mcp_files, trust, userfiles
from ketch.config.encoding import Encoding
from ketch.config.paths import Paths, absolute, make_private_folder
from ketch.config.safewrite import replace_content, write_lock
from ketch.config.settings import Settings
from ketch.config.validation import (
    Checker,
    KeyPath,
    bare_type,
    field_types,
    is_section,
    value_from_text,
)
from ketch.errors import UsageError
from ketch.text import did_you_mean, well_formed

LOCAL_FILE = layers.PROJECT_FILES["project local"]


class Saved(NamedTuple):
    file: Path
    # False if it waits for the project to be trusted.
    applies: bool


def set_from_text(paths: Paths, dotted_key: str, text: str, in_project: bool) -> Saved:
    """Set a key in the project's shared file or in home's, to a value as a person types it."""
    key, annotation = parse_key(dotted_key)
    value = value_from_text(text, annotation)
    file = (paths.project_config if in_project else paths.home) / "settings.json"
    if in_project:
        return Saved(file, set_in_project(paths, file.name, key, value))
    make_private_folder(paths.home)
    set_value(file, key, value)
    return Saved(file, applies=True)


def parse_key(dotted: str) -> tuple[KeyPath, Any]:
    """A dotted key's path and type. A map's own keys may hold dots, as in `models.gpt-4.1`."""
    parts = dotted.split(".")
    if not all(parts) or dotted != well_formed(dotted):
        raise UsageError(f"{dotted!r} is not a key. Write it as in providers.name.apiBase.")
    path: list[str] = []
    annotation: Any = Settings
    while parts:
        bare = bare_type(annotation)
        if get_origin(bare) is dict:
            annotation = get_args(bare)[1]
            fields = field_types(annotation) if is_section(annotation) else {}
            # A last part that nearly names a field is a typo, and is reported in the next round.
            names_field = len(parts) > 1 and did_you_mean(parts[-1], fields)
            length = len(parts) - 1 if names_field else len(parts)
            path.append(".".join(parts[:length]))
            del parts[:length]
            continue
        known = field_types(bare) if is_section(bare) else {}
        if parts[0] not in known:
            raise UsageError(f"Unknown setting {dotted}.{did_you_mean(parts[0], known)}")
        annotation = known[parts[0]]
        path.append(parts.pop(0))
    return tuple(path), annotation


def set_in_project(
    paths: Paths, file_name: str, key: KeyPath, value: object, append: bool = False
) -> bool:
    """Change a project's file for the person. False if it waits for trust, for what else it has."""
    file_path = paths.project_config / file_name
    outcome = []

    def keep_trust(before: str, after: str) -> None:
        outcome.append(carry_trust_over(paths, file_name, before, after))

    set_value(file_path, key, value, 0o666, append, keep_trust)
    return outcome[0]


def ignore_local_file(folder: Path) -> bool:
    """It may hold a key. False if the folder's .gitignore is a link, which git does not follow."""
    ignore_file = folder / ".gitignore"
    if ignore_file.is_symlink():
        return False
    text = userfiles.read_text(ignore_file) or ""
    if LOCAL_FILE not in text.splitlines():
        folder.mkdir(exist_ok=True)
        with ignore_file.open("a", encoding="utf-8") as file:
            file.write(("\n" if text and not text.endswith("\n") else "") + f"{LOCAL_FILE}\n")
    return True


def carry_trust_over(paths: Paths, file_name: str, before: str, after: str) -> bool:
    """The person agrees to their own change, but not to what else the file holds.

    False if some of it waits for trust.
    """
    try:
        old, new = (_trust_part(file_name, text) for text in (before, after))
    except UsageError:
        return False  # nobody has agreed to what could not be read
    if trust.look_up(paths).covers(old):
        trust.grant(paths, [new], whole_project=False)
        return True
    if file_name == mcp_files.PROJECT_FILE:
        return not new.content
    _, ignored = trust.restricted(new.content, {})
    return not ignored


def _trust_part(file_name: str, text: str) -> trust.TrustPart:
    if file_name == mcp_files.PROJECT_FILE:
        return trust.TrustPart(file_name, mcp_files.servers_in(text, file_name, []))
    return trust.settings_part(file_name, layers.check_text(text, file_name, []))


def set_value(
    file_path: Path,
    key: KeyPath,
    value: object,
    new_mode: int = 0o600,
    append: bool = False,
    on_saved: Callable[[str, str], None] | None = None,
) -> None:
    """With `append`, the value is a list whose items are added. `on_saved` gets both texts."""
    if isinstance(value, str) and value != well_formed(value):
        raise UsageError("Not saved: the value is not valid UTF-8.")
    checker = Checker(lambda _path: "Not saved")
    checker.check(jsonc.nested(key, value))
    if checker.warnings:
        raise UsageError(checker.warnings[0])
    target = absolute(file_path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with write_lock(target):
            file = userfiles.load(target) or userfiles.UserFile("", Encoding())
            change = jsonc.with_items if append else jsonc.with_value
            text = change(file.text, str(file_path), key, value)
            replace_content(target, file.encoding.encode(text), new_mode)
            if on_saved is not None:
                on_saved(file.text, text)
    except OSError as error:
        raise UsageError(f"Cannot write {file_path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UsageError(
            f"The encoding of {file_path} cannot hold that value. Save the file as UTF-8."
        ) from error
