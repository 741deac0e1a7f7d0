"""A small disk that holds ketch's home, the project and the temporary files."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager

from verdict import SoakError, require

SIZE = "96m"


class Disk:
    def __init__(self, root):
        self.root = root
        self.home, self.project, self.scratch = root / "home", root / "project", root / "tmp"
        self._ballast = root / "ballast"

    @contextmanager
    def mounted(self):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "x", self.root], check=True)
        try:
            for folder in (self.home, self.project, self.scratch):
                folder.mkdir(mode=0o700)
            yield
        finally:
            subprocess.run(["umount", "--lazy", self.root], check=True)

    @property
    def is_full(self):
        return self._ballast.exists()

    def fill(self, spare_bytes, ledger_has_room):
        """SQLite reuses its log, so a full disk may or may not stop the ledger. This picks."""
        self.query(f"PRAGMA wal_checkpoint({'RESTART' if ledger_has_room else 'TRUNCATE'})")
        with self._ballast.open("wb") as file:
            while (more := shutil.disk_usage(self.root).free - spare_bytes) > 0:
                try:
                    os.posix_fallocate(file.fileno(), file.seek(0, os.SEEK_END), more)
                except OSError:
                    continue  # ketch has taken some meanwhile

    def free(self):
        self._ballast.unlink(missing_ok=True)

    def query(self, sql):
        with closing(sqlite3.connect(self.home / "ketch.db", timeout=30)) as db:
            return db.execute(sql).fetchall()

    def check_home(self):
        verdict = self.query("PRAGMA integrity_check")
        require(verdict == [("ok",)], f"damaged file: the ledger: {verdict}")
        for path in self.home.rglob("*.json"):
            try:
                json.loads(path.read_bytes())
            except ValueError as error:
                raise SoakError(f"damaged file: {path}: {error}") from error
