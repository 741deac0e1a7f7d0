"""An analysis from start to end. The command line, the slash command and the tool all run this."""

import asyncio
import glob
import os
import shutil
import tempfile
from pathlib import Path

from ketch.engine.runtime import Runtime
from ketch.engine.workspace import Workspace
from ketch.errors import LimitError, ToolError, UsageError
from ketch.features.analysis import costing, planning, reading, staff
from ketch.features.analysis.asking import Asker, OutOfReachError
from ketch.features.analysis.inputs import Input
from ketch.features.analysis.kinds import ANALYSTS, Kind
from ketch.features.analysis.numbers import computing, showing
from ketch.features.analysis.parts import Part
from ketch.features.analysis.problems import Problem, Problems
from ketch.features.analysis.report import PartRow, Report
from ketch.features.analysis.request import AnalyzeParameters
from ketch.features.analysis.staff import Role
from ketch.features.analysis.synthesis import Finding, Synthesis
from ketch.features.analysis.watch import Watch, watched
from ketch.text import well_formed

_NAMED_IN_AN_ERROR = 10


async def analyze(
    runtime: Runtime, given: AnalyzeParameters, allowed: list[Path] | None = None
) -> Report:
    """`allowed` has the paths of a model's call, as the permission stage judged them."""
    if not given.question.strip():
        raise UsageError("The question is empty.")
    paths = allowed or await asyncio.to_thread(_typed_paths, runtime, given)
    scratch = Path(await asyncio.to_thread(tempfile.mkdtemp, prefix="ketch-"))
    try:
        return await _Analysis(runtime, given, scratch, allowed is not None).run(paths)
    finally:
        await asyncio.shield(asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True))


def _typed_paths(runtime: Runtime, given: AnalyzeParameters) -> list[Path]:
    workspace = runtime.workspace
    if os.path.isfile(workspace.resolve(given.question)):  # noqa: PTH113 - it may be too long
        raise UsageError(f"{given.question} is a file. Put a question after the paths.")
    return [path for word in given.paths for path in _meant_by(workspace, word)]


def _meant_by(workspace: Workspace, word: str) -> list[Path]:
    """At the prompt no shell expands a pattern, and a file is picked with an @."""
    for name in (word, word.removeprefix("@")):
        if os.path.lexists(path := workspace.resolve(name)):
            return [path]
    pattern = os.path.expanduser(word)  # noqa: PTH111 - Path's raises for an unknown user
    found = glob.glob(pattern, root_dir=workspace.resolve("."), recursive=True)  # noqa: PTH207
    return [workspace.resolve(name) for name in sorted(found) or [word]]


class _Analysis:
    def __init__(
        self, runtime: Runtime, given: AnalyzeParameters, scratch: Path, needs_consent: bool
    ) -> None:
        self._runtime = runtime
        self._given = given
        self._scratch = scratch
        self._needs_consent = needs_consent
        self._asker = Asker(runtime)
        self._skipped = Problems()
        self._out_of_reach: set[str] = set()
        self._agreed: costing.Estimate | None = None

    async def run(self, paths: list[Path]) -> Report:
        def gather(watch: Watch) -> list[Input]:
            workspace = self._runtime.workspace
            return planning.gather(workspace, paths, self._scratch, self._skipped, watch)

        sources = await watched(self._runtime.bus, "Listing", gather)
        while True:
            try:
                return await self._attempt(sources)
            except OutOfReachError as error:
                self._out_of_reach.add(error.tier)
                stand_in = self._runtime.endpoint.name
                self._runtime.warn(f"The {error.tier} tier is out of reach. {stand_in} stands in.")

    async def _attempt(self, sources: list[Input]) -> Report:
        runtime, given, problems = self._runtime, self._given, Problems()
        kinds = dict.fromkeys(source.kind for source in sources)
        analysts = {kind: await self._cast(ANALYSTS[kind]) for kind in kinds}
        synthesiser = await self._cast(staff.SYNTHESISER)
        parts = await self._split(sources, analysts, problems)
        rows = await asyncio.to_thread(self._rows, parts, analysts)
        unread = [part for part, row in zip(parts, rows, strict=True) if row.state == "unread"]
        expected = await asyncio.to_thread(costing.estimate, parts, unread, analysts, synthesiser)
        models = {role.agent: role.endpoint.name for role in (*analysts.values(), synthesiser)}
        report = Report(well_formed(given.question), given.focus, models, rows, expected)
        report.files, report.size = len(sources), sum(source.size for source in sources)
        report.budget_usd = runtime.settings.max_budget
        if not given.dry_run:
            await self._require_leave(expected)
            report.statistics = await watched(
                runtime.bus,
                "Counting",
                lambda watch: computing.compute(sources, runtime.secrets, problems, watch),
            )
            try:
                found = await self._read(parts, rows, analysts, problems)
                report.answer = await self._combine(synthesiser, found, report, problems)
            except LimitError as error:
                kept = " Finished parts are kept." if self._asker.cache.keeps else ""
                raise LimitError(f"The budget ran out during the analysis.{kept}") from error
        report.problems = self._all(problems)
        report.calls, report.cost_usd = self._asker.calls, self._asker.spend.cost_usd
        return report

    def _all(self, problems: Problems) -> list[Problem]:
        return [*problems.all(), *self._skipped.all()]

    async def _cast(self, agent: str) -> Role:
        return await staff.cast(self._runtime, agent, self._given, self._out_of_reach)

    async def _split(
        self, sources: list[Input], analysts: dict[Kind, Role], problems: Problems
    ) -> list[Part]:
        def split(watch: Watch) -> list[Part]:
            rooms = {kind: role.part_bytes for kind, role in analysts.items()}
            splitter = planning.Splitter(rooms, problems, watch)
            splitter.parse_code(sources, self._runtime.workspace, self._scratch)
            return splitter.split(sources)

        parts = await watched(self._runtime.bus, "Splitting", split)
        if not parts:
            named = [str(problem) for problem in self._all(problems)[:_NAMED_IN_AN_ERROR]]
            raise ToolError("\n".join(["There is no text to analyse.", *named]))
        return parts

    def _rows(self, parts: list[Part], analysts: dict[Kind, Role]) -> list[PartRow]:
        rows = []
        for part in parts:
            is_kept = self._asker.cache.has(analysts[part.kind].key(part.fingerprint()))
            places = [piece.place for piece in part.pieces]
            rows.append(PartRow(part.kind, places, part.cost, "kept" if is_kept else "unread"))
        return rows

    async def _require_leave(self, expected: costing.Estimate) -> None:
        await costing.require_budget(self._runtime, expected)
        agreed = self._agreed
        is_dearer = agreed is None or (expected.cost_usd or 0) > (agreed.cost_usd or 0)
        if self._needs_consent and is_dearer:
            await costing.require_consent(self._runtime, expected)
        self._agreed = expected

    async def _read(
        self, parts: list[Part], rows: list[PartRow], analysts: dict[Kind, Role], problems: Problems
    ) -> dict[Kind, list[Finding]]:
        secrets = self._runtime.secrets
        texts = await reading.read_all(self._asker, parts, analysts, secrets, problems)
        found: dict[Kind, list[Finding]] = {}
        for part, row, text in zip(parts, rows, texts, strict=True):
            if not text:
                row.state = "failed"
                continue
            if row.state == "unread":
                row.state = "read"
            first, last = (secrets.redact(row.places[at]) for at in (0, -1))
            found.setdefault(part.kind, []).append(Finding(first, last, text))
        return found

    async def _combine(
        self, role: Role, found: dict[Kind, list[Finding]], report: Report, problems: Problems
    ) -> str:
        secrets = self._runtime.secrets
        numbers = await asyncio.to_thread(showing.by_kind, report.statistics, secrets)
        gaps = "\n".join(sorted(map(str, self._all(problems))))
        safe_gaps = await asyncio.to_thread(secrets.redact, gaps)
        return await Synthesis(self._asker, role).answer(found, numbers, safe_gaps)
