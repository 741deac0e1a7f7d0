"""Fetch the uv named in uv.lock, for a Python that has neither pip nor venv (as on Debian)."""

import hashlib
import io
import platform
import sys
import tomllib
import zipfile
from pathlib import Path
from urllib.request import urlopen


def wheel_for_this_machine():
    lock = tomllib.loads((Path(__file__).parent.parent / "uv.lock").read_text())
    wheels = next(package for package in lock["package"] if package["name"] == "uv")["wheels"]
    linux = "manylinux" if platform.libc_ver()[0] == "glibc" else "musllinux"
    system = "macosx" if sys.platform == "darwin" else linux
    for wheel in wheels:
        if system in wheel["url"] and platform.machine() in wheel["url"]:
            return wheel
    sys.exit("There is no uv for this machine. Install it from https://docs.astral.sh/uv/")


def main():
    wheel = wheel_for_this_machine()
    with urlopen(wheel["url"], timeout=120) as response:
        data = response.read()
    if f"sha256:{hashlib.sha256(data).hexdigest()}" != wheel["hash"]:
        sys.exit("The download of uv arrived damaged. Run again.")
    archive = zipfile.ZipFile(io.BytesIO(data))
    program = Path(sys.argv[1]) / "uv"
    program.parent.mkdir(parents=True, exist_ok=True)
    name = next(name for name in archive.namelist() if name.endswith("/scripts/uv"))
    program.write_bytes(archive.read(name))
    program.chmod(0o755)


if __name__ == "__main__":
    main()
