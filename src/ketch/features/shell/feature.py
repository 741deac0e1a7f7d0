from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime
from ketch.engine.warden import WARDEN
from ketch.features.shell.bash import Bash
from ketch.features.shell.jobs import Jobs


async def start(runtime: Runtime) -> None:
    # By it, `ketch send` knows that it speaks for a session, and not for the person.
    worker = runtime.launch.worker
    own_id = worker.root_id if worker else runtime.conversation.id
    runtime.workspace.environ["KETCH_SESSION_ID"] = own_id
    runtime.cleanup.enter_context(WARDEN.kept())
    jobs = Jobs(runtime)
    runtime.cleanup.push_async_callback(jobs.stop_all)
    bash = Bash(runtime, jobs)
    bash.restore_directory()
    runtime.tools.registry.add(bash.tool())
    for tool in jobs.tools():
        runtime.tools.registry.add(tool)
    runtime.seams.status_sources.append(jobs.add_to_status)
    add_commands(runtime, "ketch.features.shell.commands", jobs)
