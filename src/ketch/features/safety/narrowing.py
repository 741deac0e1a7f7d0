"""Hold a call to the limits of the agent and of the skills in use."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ketch.config.rule_matching import matches_text
from ketch.config.rules import Rule
from ketch.engine.registry import Limit
from ketch.features.safety.shell.model import Analysis, Part, Risk
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Finding, Subject
from ketch.text import one_line

# Patterns that name a class of commands, as in Bash(read-only), and the worst risk in each.
_CLASSES = {"read-only": Risk.SAFE, "checks": Risk.PROJECT}


def of_call(standing: Standing, subject: Subject) -> Iterator[Finding]:
    access = subject.access
    texts = [access.summary, *access.aliases]
    matches = partial(_matches, standing, subject.tool, [*access.writes, *access.reads], texts)
    for limit in standing.limits:
        if not _admits(limit, matches, subject.internal):
            yield _refusal(limit, subject.tool, subject.tool)
        elif any(map(matches, limit.asked)):
            yield from _question(standing, limit, "it edits" if access.writes else subject.tool)


def of_command(standing: Standing, subject: Subject, analysis: Analysis) -> Iterator[Finding]:
    tool = subject.tool
    texts = [text for part in analysis.parts for text in (part.text, *part.aliases)]
    for limit in standing.limits:
        if not limit.may_use(tool):
            yield _refusal(limit, tool, tool)
            continue
        yield from _of_parts(limit, tool, analysis)
        if any(_matches(standing, tool, [], texts, rule) for rule in limit.asked):
            yield from _question(standing, limit, "that command")
        for path in analysis.writes:
            if not standing.workspace.contains(path) and _is_unbounded(limit, tool):
                continue
            matches = partial(_matches, standing, "Write", [path], [])
            if not _admits(limit, matches):
                yield _refusal(limit, "Write", f"writing {standing.workspace.shown(path)}")
            elif any(map(matches, limit.asked)):
                yield from _question(standing, limit, "it edits")


def _of_parts(limit: Limit, tool: str, analysis: Analysis) -> Iterator[Finding]:
    refused = [rule for rule in limit.refused if rule.names(tool)]
    for part in analysis.parts:
        if any(matches_text(rule, [part.text, *part.aliases]) for rule in refused):
            yield _refusal(limit, "", f"`{one_line(part.text, 60)}`")
    is_bounded = not _is_unbounded(limit, tool)
    if is_bounded and analysis.unknowns:
        yield _refusal(limit, tool, "a command that cannot be known in advance")
    elif is_bounded:
        rules = [rule for rule in limit.only or [] if rule.names(tool)]
        strangers = [p for p in analysis.parts if not any(_covers(rule, p) for rule in rules)]
        has_own = len(strangers) < len(analysis.parts)
        for part in strangers:
            # Such as `| head`, which only shapes the output of a command that is admitted.
            if not (has_own and part.risk is Risk.SAFE and not part.paths):
                yield _refusal(limit, tool, f"`{one_line(part.text, 60)}`")
    if refused and (analysis.unknowns or any(part.may_run_anything for part in analysis.parts)):
        yield Finding("ask", f"{limit.source} may not allow what it turns out to be", is_firm=True)


def _is_unbounded(limit: Limit, tool: str) -> bool:
    return limit.only is None or any(rule.is_general and rule.names(tool) for rule in limit.only)


def _covers(rule: Rule, part: Part) -> bool:
    if rule.pattern in _CLASSES:
        return part.risk <= _CLASSES[rule.pattern] or part.reads_if_trusted
    return matches_text(rule, [part.text])


def _matches(
    standing: Standing, tool: str, paths: list[Path], texts: list[str], rule: Rule
) -> bool:
    if not rule.names(tool):
        return False
    if paths and not rule.is_general:
        return all(map(standing.rules.glob(rule).covers, paths))
    return rule.is_general or matches_text(rule, texts)


def _admits(limit: Limit, matches: Callable[[Rule], bool], is_internal: bool = False) -> bool:
    if any(map(matches, limit.refused)):
        return False
    return limit.only is None or is_internal or any(map(matches, limit.only))


def _question(standing: Standing, limit: Limit, what: str) -> Iterator[Finding]:
    if not standing.bypasses:
        yield Finding("ask", f"{limit.source} always asks before {what}", is_firm=True)


def _refusal(limit: Limit, tool: str, what: str) -> Finding:
    forms = [rule.short_form for rule in limit.only or [] if rule.names(tool)]
    rest = f" (only {', '.join(forms)})" if forms else ""
    return Finding("deny", f"{limit.source} does not allow {what}{rest}", "rule", is_firm=True)
