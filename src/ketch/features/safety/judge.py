"""Judge a call. This looks at the disk, so it runs off the event loop."""

from typing import Literal

from ketch.config.rule_matching import matches_text
from ketch.engine.tools import Decision
from ketch.features.safety import narrowing, pathjudge, scheduling
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Finding, Subject, Verdict, allow_rule


def judge(standing: Standing, subject: Subject, hook_said: Decision | None = None) -> Verdict:
    if standing.mode == "deny":
        return Verdict([Finding("deny", "the permission mode is deny, so no tool runs")])
    access = subject.access
    if access.command is not None:
        from ketch.features.safety.commandjudge import CommandJudge

        command = CommandJudge(standing, subject)
        verdict = command.verdict()
        verdict.findings += narrowing.of_command(standing, subject, command.analysis)
        verdict.findings += scheduling.of_command(command.analysis)
        return command.with_sandbox(_with_hook(verdict, hook_said))
    findings = [pathjudge.reading(standing, subject.tool, path) for path in access.reads]
    findings += [pathjudge.writing(standing, subject.tool, path) for path in access.writes]
    if not access.writes and not (access.reads and subject.read_only and not access.is_outward):
        findings.append(_by_name(standing, subject))
    findings += narrowing.of_call(standing, subject)
    if subject.tool == scheduling.TOOL:
        findings = [each for each in findings if each.behavior == "deny"]
        findings.append(scheduling.of_call(access))
    return _with_hook(Verdict(findings), hook_said)


def _by_name(standing: Standing, subject: Subject) -> Finding:
    tool, mode = subject.tool, standing.mode
    access = subject.access
    texts = [access.summary, *access.aliases]
    rule = standing.rules.decide(tool, lambda each: matches_text(each, texts))
    only_reads = subject.read_only or subject.internal
    if mode == "plan" and not only_reads and (rule is None or rule.behavior != "deny"):
        return Finding("deny", f"plan mode only reads, and {tool} may do more")
    if rule is not None:
        return Finding.of(rule, tool)
    if only_reads and not access.is_outward:
        return Finding("allow", f"{tool} changes nothing outside the session")
    if standing.bypasses:
        return Finding("allow", "the mode is bypassPermissions")
    if access.is_like_an_edit and mode in ("acceptEdits", "auto"):
        return Finding("allow", f"{tool} runs in {mode} mode")
    remedy = allow_rule(tool, access.aliases[0] if access.aliases else None)
    return Finding("ask", f"{tool} needs approval in {mode} mode", remedy=remedy)


def _with_hook(verdict: Verdict, said: Decision | None) -> Verdict:
    """A hook can add a question, or answer one that only the mode raised."""
    if said is None:
        return verdict
    if said.behavior == "allow":
        verdict.findings = [f for f in verdict.findings if f.behavior == "deny" or f.is_firm]
    by: Literal["rule", "hook"] = "rule" if said.by == "rule" else "hook"
    verdict.findings.append(Finding(said.behavior, said.reason, by, is_firm=True))
    return verdict
