from typing import Any

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Tool
from ketch.features.web.fetch import Fetch
from ketch.features.web.search import Search


def tools(runtime: Runtime) -> list[Tool[Any]]:
    return [Fetch(runtime).tool(), Search(runtime).tool()]
