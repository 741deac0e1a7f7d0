"""`ketch fleet up`: Temporal's single-binary server, on loopback."""

import os
import shutil
import socket
import sys
from typing import NoReturn

from ketch.config.layers import Configuration
from ketch.config.paths import make_private_folder
from ketch.config.safewrite import try_lock
from ketch.errors import KetchError, UsageError
from ketch.frontends.cli import console

HOST = "127.0.0.1"
USUAL_PORT = 7233


def become_server(config: Configuration, port: int | None) -> NoReturn:
    """This process is replaced, so that every signal reaches the server itself."""
    if (program := shutil.which("temporal")) is None:
        is_mac = sys.platform == "darwin"
        command = (
            "brew install temporal" if is_mac else "conda install -c conda-forge temporalio-cli"
        )
        raise UsageError(f"The temporal program is not installed. Run: {command}")
    named = _port_in(config.settings.fleet.address)
    port = port or named or USUAL_PORT
    folder = config.paths.state / "fleet"
    make_private_folder(config.paths.state)
    make_private_folder(folder)
    lock, database = os.open(folder, os.O_RDONLY), folder / "temporal.db"
    if not try_lock(lock):
        raise KetchError(f"Another `ketch fleet up` is using {database}.")
    os.set_inheritable(lock, True)
    _require_free(port)
    console.note(f"Starting Temporal on {HOST}:{port}, with its state in {database}.")
    if port != named:
        console.note(f"To use it: ketch config set fleet.address {HOST}:{port}")
    options = ["--ip", HOST, "--port", str(port), "--db-filename", str(database), "--headless"]
    options += ["--namespace", config.settings.fleet.namespace, "--log-level", "error"]
    os.execv(program, [program, "server", "start-dev", *options])


def _port_in(address: str | None) -> int | None:
    host, _, port = (address or "").rpartition(":")
    is_own = host in (HOST, "localhost") and port.isdecimal() and 0 < int(port) < 65_536
    return int(port) if is_own else None


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise KetchError(
            f"Cannot listen on {HOST}:{port}: {cause}. Pass another --port."
        ) from error
