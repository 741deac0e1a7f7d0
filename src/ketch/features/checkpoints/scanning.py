"""Find the files that differ from the shadow's index."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ketch.config.pathglobs import escaped
from ketch.features.checkpoints.shadow import Shadow, SnapshotError

_SEED = b".ketch-seed"
_EMPTY_BLOB = b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_MAX_NESTING = 10
_RAW_ROW = re.compile(rb":(\d+) \d+ (\w+) \w+ (\w)\0([^\0]+)\0")
_STAGE_ROW = re.compile(rb"(\d+) (\w+) \d\t([^\0]+)\0")


class Suspect(msgspec.Struct, frozen=True):
    """A file that is new, gone, or not as it was stamped. Its content may be the same."""

    name: bytes
    # As the index has it. A new file has neither.
    git_mode: bytes = b""
    object_id: bytes = b""
    is_gone: bool = False


def scan(shadow: Shadow, left_out: Sequence[Path]) -> list[Suspect]:
    listing = ["ls-files", "-z", "--others", *_exclusions(shadow.root, left_out)]
    with shadow.start("diff-files", "-z", "--raw") as known, shadow.start(*listing) as others:
        raw, warnings = shadow.output_and_warnings(known)
        new = _names(shadow.output(others))
    for _ in range(_MAX_NESTING):
        repositories = [name for name in new if name.endswith(b"/")]
        if not repositories:
            break
        # git looks inside another repository only if its own index has a file there.
        seeds = [b"100644 %s\t%s%s" % (_EMPTY_BLOB, name, _SEED) for name in repositories]
        shadow.git("update-index", "--add", "--replace", "-z", "--index-info", names=seeds)
        new = _names(shadow.git(*listing))
    suspects = [
        Suspect(name, mode, blob, status == b"D")
        for mode, blob, status, name in _RAW_ROW.findall(raw)
    ]
    if warnings:
        suspects = list(dict.fromkeys(suspects + _out_of_reach(shadow)))
    suspects += [Suspect(name) for name in new if not name.endswith(b"/")]
    return [suspect for suspect in suspects if not suspect.name.endswith(_SEED)]


def tracked_though_ignored(shadow: Shadow, left_out: Sequence[Path]) -> list[Suspect]:
    """Files that the person added to git by force."""
    index = shadow.root / ".git" / "index"
    if not index.is_file():
        return []
    listing = ["ls-files", "-z", "--cached", "--ignored", *_exclusions(shadow.root, left_out)]
    try:
        return [Suspect(name) for name in _names(shadow.git(*listing, index=index))]
    except SnapshotError:
        return []  # an index in a form that needs its own repository, such as a split one


def indexed_inodes(shadow: Shadow) -> set[int]:
    """The low 32 bits of each."""
    return set(map(int, re.findall(rb"\tino: (\d+)", shadow.git("ls-files", "-z", "--debug"))))


def _out_of_reach(shadow: Shadow) -> list[Suspect]:
    """diff-files only warns of the files behind a loop of links, or in a closed folder."""
    gone = set(_names(shadow.git("ls-files", "-z", "--deleted")))
    rows = _STAGE_ROW.findall(shadow.git("ls-files", "-z", "--stage"))
    return [Suspect(name, mode, blob, is_gone=True) for mode, blob, name in rows if name in gone]


def _exclusions(root: Path, left_out: Sequence[Path]) -> list[str]:
    inside = [path.relative_to(root) for path in left_out if root in path.parents]
    arguments = ["--exclude-standard", *(f"--exclude=/{escaped(str(path))}" for path in inside)]
    private = root / ".git" / "info" / "exclude"
    return [*arguments, f"--exclude-from={private}"] if os.access(private, os.R_OK) else arguments


def _names(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]
