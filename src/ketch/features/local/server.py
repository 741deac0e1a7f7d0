"""The child process: fetch the model if need be, then serve it until stdin closes."""

import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import msgspec

from ketch.errors import KetchError
from ketch.features.local.obtain import obtain, template_for
from ketch.features.local.protocol import Advanced, Failed, Order, Ready, Report

_PROGRESS_SECONDS = 0.25


class _Channel:
    def __init__(self) -> None:
        # llama.cpp prints too, so reports get the real stdout and all else goes to the log.
        self._pipe = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self._last_progress = 0.0

    def report(self, report: Report) -> None:
        if isinstance(report, Advanced) and report.done < report.total:
            if time.monotonic() - self._last_progress < _PROGRESS_SECONDS:
                return
            self._last_progress = time.monotonic()
        os.write(self._pipe, msgspec.json.encode(report) + b"\n")


def _exit_with_parent() -> None:
    """The pipe closes however ketch ends, `kill -9` included."""
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(0)


def _serve(path: Path, order: Order) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [order.api_key]  # without one, any web page could call it
    params.n_ctx = order.window
    params.n_parallel = 1
    params.cache_ram_mib = 0
    params.ui = False
    params.verbosity = 2
    params.chat_template = template_for(path)
    return xllamacpp.Server(params)


def main() -> int:
    channel = _Channel()
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    try:
        server = _serve(obtain(order.model, Path(order.folder), channel.report), order)
    except (KetchError, OSError) as error:
        channel.report(Failed(str(error)))
        return 1
    channel.report(Ready(server.listening_address))
    watcher.join()
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
