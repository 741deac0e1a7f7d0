from ketch.engine.features import promise_tools
from ketch.engine.runtime import Runtime

STATE_KEY = "worktree"


async def start(runtime: Runtime) -> None:
    hints = {"EnterWorktree": "", "ExitWorktree": ""}
    promise_tools(runtime, "ketch.features.worktrees.tools", hints)
    if name := runtime.conversation.recall(STATE_KEY, str):
        from ketch.features.worktrees import tools

        await tools.resume_in(runtime, name)
