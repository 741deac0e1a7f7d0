from ketch.engine.features import promise_tools
from ketch.engine.runtime import Runtime

STATE_KEY = "worktree"


async def start(runtime: Runtime) -> None:
    if runtime.launch.worker is not None:
        return  # where it works is its parent's choice
    hints = {"EnterWorktree": "", "ExitWorktree": ""}
    promise_tools(runtime, "ketch.features.worktrees.tools", hints)
    if name := runtime.conversation.recall(STATE_KEY, str):
        from ketch.features.worktrees import tools

        await tools.resume_in(runtime, name)
