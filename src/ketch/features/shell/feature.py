from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime
from ketch.features.shell.bash import Bash
from ketch.features.shell.jobs import Jobs
from ketch.features.shell.warden import Warden


async def start(runtime: Runtime) -> None:
    warden = Warden(runtime.workspace.environ)
    runtime.cleanup.callback(warden.close)
    jobs = Jobs(runtime)
    runtime.cleanup.push_async_callback(jobs.stop_all)
    bash = Bash(runtime, jobs, warden)
    bash.restore_directory()
    runtime.tools.registry.add(bash.tool())
    for tool in jobs.tools():
        runtime.tools.registry.add(tool)
    runtime.seams.status_sources.append(jobs.add_to_status)
    add_commands(runtime, "ketch.features.shell.commands", jobs)
