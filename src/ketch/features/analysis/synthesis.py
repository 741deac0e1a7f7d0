"""Combine findings: per type and then across types, in as many levels as the window needs."""

import hashlib
import re
from collections.abc import Mapping
from functools import partial

import msgspec

from ketch.engine.secrets import PLACEHOLDER
from ketch.features.analysis.asking import Asker
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.staff import MAX_PART_BYTES, Role, prose_tokens

_TAG_TOKENS = 30
_CUT = "\n[the rest did not fit]"
_STEP = "These cover some of the input. Merge them for a later step, and keep each citation."


class Finding(msgspec.Struct, frozen=True):
    # The first and the last place that it covers.
    first: str
    last: str
    text: str


def room_of(role: Role) -> int:
    return min(role.room, MAX_PART_BYTES // 2)


class Synthesis:
    def __init__(self, asker: Asker, role: Role) -> None:
        self._asker = asker
        self._role = role
        self._room = room_of(role)

    async def answer(
        self, findings: Mapping[Kind, list[Finding]], numbers: Mapping[Kind, str], gaps: str
    ) -> str:
        by_type = []
        for kind, found in findings.items():
            text = await self._combine(f"Combining {kind}", found, numbers.get(kind, ""), gaps)
            by_type.append(Finding(f"the {kind} files", f"the {kind} files", text))
        if len(by_type) == 1:
            return by_type[0].text
        return await self._combine("Combining types", by_type, "\n".join(numbers.values()), gaps)

    async def _combine(self, label: str, findings: list[Finding], numbers: str, gaps: str) -> str:
        facts = _tagged("computed", _clipped(numbers, self._room * 2 // 5)) if numbers else ""
        if gaps:
            facts += _tagged("gaps", _clipped(gaps, self._room // 10))
        room = self._room - prose_tokens(facts)
        each = partial(self._asker.each, work=self._ask, is_alone=self._role.runs_alone)
        level = 1
        while len(findings) > 1 and sum(prose_tokens(_shown(it)) for it in findings) > room:
            groups = self._grouped(findings)
            requests = [self._request(group) for group in groups]
            texts = await each(f"{label}, level {level}", requests)
            findings = [
                Finding(group[0].first, group[-1].last, text)
                for group, text in zip(groups, texts, strict=True)
            ]
            level += 1
        request = "".join(_shown(finding, room) for finding in findings) + facts
        return (await each(label, [request]))[0]

    @property
    def _share(self) -> int:
        """Any two findings must fit, or a level might never be shorter than the last."""
        return (self._room - prose_tokens(_STEP)) // 2

    def _grouped(self, findings: list[Finding]) -> list[list[Finding]]:
        groups: list[list[Finding]] = [[]]
        used = 0
        for finding in findings:
            size = prose_tokens(_shown(finding, self._share))
            if used + size > self._share * 2 and len(groups[-1]) > 1:
                groups.append([])
                used = 0
            groups[-1].append(finding)
            used += size
        return groups

    def _request(self, group: list[Finding]) -> str:
        return "".join(_shown(finding, self._share) for finding in group) + _STEP

    async def _ask(self, request: str) -> str:
        return await self._asker.ask(self._role, _unsalted(request), lambda: request)


def _unsalted(text: str) -> str:
    """Each session has placeholders of its own."""
    return re.sub(PLACEHOLDER, "", text)


def _shown(finding: Finding, room: int | None = None) -> str:
    covered = finding.first
    if finding.last != finding.first:
        covered += f" to {finding.last}"
    text = f"On {covered}:\n{finding.text}"
    return _tagged("findings", text if room is None else _clipped(text, room - _TAG_TOKENS))


def _tagged(name: str, text: str) -> str:
    tag = f"{name}-{hashlib.sha256(ascii(_unsalted(text)).encode()).hexdigest()[:6]}"
    return f"<{tag}>\n{text}\n</{tag}>\n"


def _clipped(text: str, tokens: int) -> str:
    if prose_tokens(text) <= tokens:
        return text
    text = text[: tokens * 2]
    while text and prose_tokens(text + _CUT) > tokens:
        text = text[: len(text) * 19 // 20]
    # At a line's end if it can be, since half a number is another number.
    return (text.rpartition("\n")[0] if "\n" in text[len(text) // 2 :] else text) + _CUT
