"""One run of a batch: which jobs are left, and what has come of them."""

import asyncio

from ketch.config.layers import Configuration
from ketch.features.fleet.jobs import Job, JobResult, Task
from ketch.features.fleet.repository import folder_in_project
from ketch.features.fleet.results_file import ResultsFile
from ketch.frontends.cli import console
from ketch.text import counted, dollars, one_line

_EXIT_CODES = {"limit": 3, "needs_approval": 4}


class Batch:
    def __init__(self, config: Configuration, tasks: list[Task], results: ResultsFile, base: str):
        self.config = config
        self.results = results
        self.id = results.batch
        self._tasks = tasks
        folder = folder_in_project(config.paths)
        left = [task for task in tasks if not results.is_done(task.key)]
        self.jobs = [Job(task, self.id, base, folder) for task in left]
        self._ended = len(tasks) - len(left)
        self._writing = asyncio.Lock()
        self.is_out_of_money = False

    def show_start(self) -> None:
        done = f", {self._ended} done before" if self._ended else ""
        console.note(f"Batch {self.id}: {counted(len(self.jobs), 'job')} to run{done}.")
        if self.jobs and self.config.settings.permission_mode == "default":
            console.note("In default mode, edits are refused unless a rule allows them.")

    def show(self, job_id: object, news: str) -> None:
        console.note(f"[{self._ended}/{len(self._tasks)}] {one_line(str(job_id), 60)}: {news}")

    async def record(self, result: JobResult) -> None:
        """Once called, cancelling does not stop the line from being written."""
        await asyncio.shield(self._record(result))

    async def _record(self, result: JobResult) -> None:
        async with self._writing:
            await asyncio.to_thread(self.results.add, result)
        self._ended += 1
        facts = [result.outcome.replace("_", " "), dollars(result.cost_usd)]
        if result.branch:
            facts.append(f"{counted(len(result.files_changed), 'file')} on {result.branch}")
        error = f". {one_line(result.error, 400)}" if result.error else ""
        self.show(result.id, ", ".join(facts) + error)

    async def settle(self) -> None:
        """Wait for the lines that are being written."""
        async with self._writing:
            pass

    def show_end(self) -> int:
        """Returns the exit code."""
        latest = self.results.latest
        results = [latest[task.key] for task in self._tasks if task.key in latest]
        undone = {result.outcome for result in results} - {"done"}
        done = sum(result.outcome == "done" for result in results)
        costs = [result.cost_usd for result in results]
        cost = dollars(None if None in costs else sum(filter(None, costs)))
        advice = "" if done == len(self._tasks) else " Run it again for the rest."
        console.note(f"{done} of {counted(len(self._tasks), 'job')} done, {cost}.{advice}")
        if done == len(self._tasks):
            return 0
        if self.is_out_of_money:
            return _EXIT_CODES["limit"]
        return _EXIT_CODES.get(undone.pop(), 1) if len(undone) == 1 else 1
