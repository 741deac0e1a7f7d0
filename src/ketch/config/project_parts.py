"""What needs trust in a project's plugins and agent files. Everything here blocks."""

import os
import re
from pathlib import Path

from ketch.config import guide_folders, userfiles
from ketch.config.paths import Paths
from ketch.config.trust import TrustPart
from ketch.errors import UsageError
from ketch.text import well_formed

PLUGINS = "plugins"
AGENTS = "agents"
AGENT_FILE = "agent.md"
_WIDENING_FIELD = r"(?i)permission.?mode|mcp.?servers|provider|command"


def all_of(paths: Paths) -> list[TrustPart]:
    folders = guide_folders.of_kind("agents", paths, bare=True)
    files = [
        file for each in folders for file in guide_folders.markdown_files(each.path, AGENT_FILE)
    ]
    homes = [paths.project_config] if paths.project_config.resolve() != paths.home else []
    homes += [file.parent for file in files if file.name.lower() == AGENT_FILE]
    plugins = [file for home in homes for file in _files_in(home / "plugins")]
    headers = {name_of(file, paths): _widening_header(file) for file in files}
    return [
        TrustPart(PLUGINS, {name_of(file, paths): fingerprint(file) for file in plugins}),
        TrustPart(AGENTS, {name: header for name, header in headers.items() if header}),
    ]


def name_of(file: Path, paths: Paths) -> str:
    return well_formed(os.path.relpath(file, paths.project))


def fingerprint(file: Path) -> str:
    import hashlib

    try:
        with file.open("rb") as stream:
            return f"sha256 {hashlib.file_digest(stream, 'sha256').hexdigest()[:32]}"
    except OSError as error:
        return f"unreadable: {error.strerror}"


def _files_in(folder: Path) -> list[Path]:
    if not os.path.isdir(folder) or not os.access(folder, os.R_OK):  # noqa: PTH112
        return []
    return sorted(filter(os.path.isfile, folder.iterdir()))


def _widening_header(file: Path) -> list[str]:
    from ketch.config import frontmatter

    try:
        header = frontmatter.header_of(userfiles.read_text(file) or "")
    except UsageError:
        return []  # it is not loaded either, and the cause is named then
    return header.splitlines() if re.search(_WIDENING_FIELD, header) else []
