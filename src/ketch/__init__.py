"""ketch, a coding agent. These names are the whole Python API; see docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Call",
    "Extension",
    "KetchError",
    "Result",
    "Session",
    "StorageError",
    "ToolError",
    "UsageError",
    "events",
]

if TYPE_CHECKING:
    from ketch import events
    from ketch.api import Session
    from ketch.engine.events import Result
    from ketch.errors import KetchError, StorageError, ToolError, UsageError
    from ketch.features.plugins.extension import Call, Extension

_HOMES = {
    "Call": "ketch.features.plugins.extension",
    "Extension": "ketch.features.plugins.extension",
    "Result": "ketch.engine.events",
    "Session": "ketch.api",
}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `ketch --version` does not pay for the engine.
    if name == "events":
        return import_module("ketch.events")
    if name in __all__:
        return getattr(import_module(_HOMES.get(name, "ketch.errors")), name)
    raise AttributeError(f"module 'ketch' has no attribute {name!r}")
