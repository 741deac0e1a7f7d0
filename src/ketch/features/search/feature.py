from ketch.engine.runtime import Runtime
from ketch.features.search.globbing import Glob
from ketch.features.search.grep import Grep


async def start(runtime: Runtime) -> None:
    runtime.tools.registry.add(Glob(runtime.workspace).tool())
    runtime.tools.registry.add(Grep(runtime.workspace, runtime.secrets).tool())
