from ketch.engine.runtime import Runtime
from ketch.errors import LimitError

_GO_ON, _STOP = "Go on", "Stop"


async def start(runtime: Runtime) -> None:
    if runtime.settings.cost_confirm_threshold:
        runtime.seams.request_checks.append(_Confirmation(runtime).check)


class _Confirmation:
    """Asks each time this run has spent the threshold again."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._agreed_at = 0.0

    async def check(self) -> None:
        from ketch.engine import consulting

        runtime = self._runtime
        spent, step = runtime.spend.cost_usd or 0, runtime.settings.cost_confirm_threshold
        if spent < self._agreed_at + step or not consulting.is_attended(runtime):
            return
        question = f"This run has cost ${spent:.2f}. Go on for another ${step:g}?"
        if await consulting.choose(runtime, question, [_GO_ON, _STOP]) != _GO_ON:
            raise LimitError(f"Stopped at ${spent:.2f}, as you chose.")
        self._agreed_at = spent
