from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime
from ketch.errors import LimitError
from ketch.features.costs import ledger
from ketch.features.costs.tree import VARIABLE, Tree, ancestors_in

_GO_ON, _STOP = "Go on", "Stop"


async def start(runtime: Runtime) -> None:
    await runtime.database.migrate(ledger.OWNER, ledger.MIGRATIONS)
    ancestors = ancestors_in(runtime.workspace.environ.get(VARIABLE, ""))
    tree, seams = Tree(runtime, ancestors), runtime.seams
    runtime.workspace.environ[VARIABLE] = tree.for_children
    if tree.inherits_budget:
        tree.require_known_price(await runtime.describe())
    seams.model_checks.append(tree.require_known_price)
    seams.money_checks.append(tree.require_money)
    seams.spend_watchers.append(tree.charge)
    seams.status_sources.append(tree.add_to_status)
    if runtime.settings.cost_confirm_threshold:
        seams.request_checks.append(_Confirmation(runtime).check)
    add_commands(runtime, "ketch.features.costs.commands", tree)


class _Confirmation:
    """Asks each time this run has spent the threshold again."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._agreed_at = 0.0

    async def check(self) -> None:
        from ketch.engine import consulting

        runtime = self._runtime
        spent, step = runtime.spend.known_cost_usd, runtime.settings.cost_confirm_threshold
        if spent < self._agreed_at + step or not consulting.is_attended(runtime):
            return
        question = f"This run has cost ${spent:.2f}. Go on for another ${step:g}?"
        if await consulting.choose(runtime, question, [_GO_ON, _STOP]) != _GO_ON:
            raise LimitError(f"Stopped at ${spent:.2f}, as you chose.")
        self._agreed_at = spent
