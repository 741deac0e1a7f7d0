from functools import partial

from ketch.engine.events import ToolFinished, ToolStarted
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.engine.tools import Invocation, ToolResult
from ketch.errors import ToolError, UsageError
from ketch.features.shell.bash import BashParameters
from ketch.features.shell.jobs import Jobs
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed


def commands(runtime: Runtime, jobs: Jobs) -> list[SlashCommand]:
    summary = "Run a command yourself, as ! does; the model sees its output"
    shell = CommandInfo("shell", summary, "COMMAND", needs_idle=True)
    tasks = CommandInfo("tasks", "List the tasks and the background jobs", is_panel=True)
    return [
        SlashCommand(shell, partial(_shell, runtime)),
        SlashCommand(tasks, partial(_tasks, runtime, jobs)),
    ]


async def _shell(runtime: Runtime, command: str) -> Output:
    """The person's own command: not judged, confined or undone. It shares the agent's shell."""
    if not command:
        raise UsageError("Give a command: !git status")
    bash = runtime.tools.registry.by_name["Bash"]
    given = BashParameters(command)
    call = Invocation(new_id(), bash, given, {"command": command}, bash.access(given))
    runtime.bus.emit(ToolStarted(call.id, bash.name, call.input, command, agent="user"))
    result = None
    try:
        result = await bash.run(given, call)
    except ToolError as error:
        result = ToolResult(str(error), is_error=True)
    finally:
        result = result or ToolResult(f"{call.partial_output}\n[Interrupted]".lstrip(), True)
        text = runtime.secrets.redact(well_formed(result.text))
        runtime.bus.emit(ToolFinished(call.id, bash.name, text, result.is_error, agent="user"))
        shown = runtime.secrets.redact(command)
        runtime.tell_model(f"The user ran `{shown}`. Its output, as data:\n{text}")
    return Output()


async def _tasks(runtime: Runtime, jobs: Jobs, _argument: str) -> Output:
    rows = [f"{job.id} {job.status()}: {one_line(job.command, 100)}" for job in jobs.all()]
    tasks = [str(task) for task in (await runtime.status()).tasks]
    return Output("\n".join([*tasks, *(rows or ["No background jobs."])]))
