"""Have an analyst read each part."""

from collections.abc import Mapping
from functools import partial

from ketch.engine.secrets import Secrets
from ketch.errors import ToolError
from ketch.features.analysis.asking import Asker
from ketch.features.analysis.inputs import UnreadableError
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.parts import Part
from ketch.features.analysis.problems import Problems
from ketch.features.analysis.staff import Role
from ketch.llm.failures import Cause, ModelError
from ketch.text import one_line

MAX_FAILURES_IN_A_ROW = 10
# Every other part would fail in the same way.
_HOPELESS = (Cause.BAD_KEY, Cause.NO_MONEY, Cause.NO_MODEL, Cause.UNREACHABLE)


async def read_all(
    asker: Asker,
    parts: list[Part],
    analysts: Mapping[Kind, Role],
    secrets: Secrets,
    problems: Problems,
) -> list[str]:
    """The findings of each part. Those of one that failed are empty."""
    streak = 0

    async def read(part: Part) -> str:
        nonlocal streak
        role = analysts[part.kind]
        try:
            found = await asker.ask(role, part.fingerprint(), partial(part.text, secrets))
        except (ModelError, UnreadableError) as error:
            if isinstance(error, ModelError) and error.cause in _HOPELESS:
                raise
            streak += 1
            if streak >= min(MAX_FAILURES_IN_A_ROW, len(parts)):
                raise ToolError(f"Part after part failed, lastly {part.label}: {error}") from error
            for piece in part.pieces:
                problems.add(piece.place, f"this part failed: {one_line(str(error), 200)}")
            return ""
        streak = 0
        return found

    is_alone = any(role.runs_alone for role in analysts.values())
    return await asker.each("Reading the parts", parts, read, is_alone)
