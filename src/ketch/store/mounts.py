"""Tell whether a path is on a network file system."""

import re
import subprocess
import sys
from pathlib import Path

_NETWORK_TYPES = frozenset(
    {
        *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "webdav", "9p", "virtiofs"),
        *("lustre", "gpfs", "beegfs", "ceph", "glusterfs", "panfs", "wekafs", "ocfs2", "gfs2"),
        *("fuse.sshfs", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.rclone", "fuse.juicefs"),
    }
)
_LINUX_ROW = r"^\S+ (\S+) (\S+) "
_BSD_ROW = r" on (.+) \((\w+)"


def is_network_path(path: Path) -> bool:
    return file_system_type(path, _mount_table()) in _NETWORK_TYPES


def file_system_type(path: Path, table: str) -> str:
    """The type of the deepest mount that holds `path`, from Linux's or macOS's mount table."""
    deepest, deepest_type = "", ""
    for row in table.splitlines():
        match = re.search(_BSD_ROW, row) or re.search(_LINUX_ROW, row)
        if match is None:
            continue
        mount_point = match[1].replace("\\040", " ")
        holds_path = f"{path}/".startswith(mount_point.rstrip("/") + "/")
        if holds_path and len(mount_point) >= len(deepest):
            deepest, deepest_type = mount_point, match[2]
    return deepest_type


def _mount_table() -> str:
    if sys.platform == "linux":
        table = Path("/proc/self/mounts")
        return table.read_text(errors="replace") if table.exists() else ""
    return subprocess.run(
        ["/sbin/mount"], capture_output=True, env={}, text=True, check=False
    ).stdout
