"""What the model named: a web address or a file."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import msgspec

from ketch.engine import urls
from ketch.engine.urls import Target
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*:(?!\d+(?:[/?#]|$))"
_LOCAL_START = r"(localhost|[\w.-]+\.localhost|[\d.]{7,}|\[[\da-fA-F:]+\]|[\w.-]+(?=:\d))([:/?#]|$)"


class Site(msgspec.Struct, frozen=True):
    # In the spelling that is judged.
    address: Target
    fragment: str

    @property
    def url(self) -> str:
        return self.address.url + self.fragment


class LocalFile(msgspec.Struct, frozen=True):
    path: Path
    # The query and the fragment.
    suffix: str = ""


def target_of(written: str, workspace: Workspace) -> Site | LocalFile:
    written = written.strip()
    if os.path.lexists(path := workspace.resolve(written)):
        return LocalFile(path)
    is_file_url = written.lower().startswith("file:")
    if not is_file_url and (re.match(_SCHEME, written) or re.match(_LOCAL_START, written)):
        return site_of(written)
    name = re.split(r"[?#]", written)[0]
    suffix = written.removeprefix(name)
    if is_file_url:
        name = unquote(re.sub(r"(?i)^file:(//(localhost(?=/))?)?", "", name))
    return LocalFile(workspace.resolve(name), suffix)


def site_of(written: str) -> Site:
    if not re.match(_SCHEME, written):
        written = f"{'http' if re.match(_LOCAL_START, written) else 'https'}://{written}"
    if not re.match(r"(?i)https?:", written):
        raise ToolError("Only http and https URLs, and files, can be opened.")
    address, mark, fragment = written.partition("#")
    return Site(urls.target_of(address), mark + fragment)
