from typing import Any

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Tool


def tools(runtime: Runtime) -> list[Tool[Any]]:
    return []
