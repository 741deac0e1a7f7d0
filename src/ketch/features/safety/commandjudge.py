"""Judge a command line: each part, each path that it names, and each redirect."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ketch.config.pathglobs import lies_in
from ketch.config.rule_matching import matches_text
from ketch.config.rules import Rule
from ketch.features.safety import pathjudge
from ketch.features.safety.sandbox import availability, limits, tracked
from ketch.features.safety.shell import table
from ketch.features.safety.shell.model import Part, Risk
from ketch.features.safety.shell.syntax import analyse
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Finding, Subject, Verdict, allow_rule
from ketch.text import one_line

_LONGEST_RULE = 200
_SYSTEM_FOLDERS = [
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib64", "etc", "opt", "sys", "dev")
]


class CommandJudge:
    def __init__(self, standing: Standing, subject: Subject) -> None:
        self._standing = standing
        self._tool = subject.tool
        self._line = (subject.access.command or "").strip()
        self._cwd = subject.access.workdir or standing.workspace.cwd
        self._leaves_sandbox = subject.access.leaves_sandbox
        self._is_foreign = subject.access.is_foreign
        self.analysis = analyse(self._line, self._cwd)
        self._rules = list(standing.rules.naming(subject.tool))
        self._line_rule = standing.rules.decide(subject.tool, self._matches_line)

    def verdict(self) -> Verdict:
        analysis = self.analysis
        named = [path for part in analysis.parts if part.risk > Risk.SAFE for path in part.paths]
        return Verdict(
            list(self._findings()),
            analysis.risk,
            list(dict.fromkeys([*analysis.writes, *named])),
            sees_processes=any(part.sees_processes for part in analysis.parts),
            is_only_git=tracked.is_only_git(analysis),
        )

    def with_sandbox(self, verdict: Verdict) -> Verdict:
        """Settle where it runs, which may itself need an approval."""
        setting = self._standing.config.settings.sandbox
        is_approved = verdict.behavior == "ask" or self._standing.bypasses
        if verdict.behavior == "deny" or setting == "off" or (is_approved and setting == "auto"):
            return verdict
        if self._is_exempt_by_rule():
            return verdict
        problem = availability.problem()
        if self._is_foreign:
            relies_on_it = verdict.by == "mode" and self.analysis.risk > Risk.SAFE
            if setting == "on" or (relies_on_it and problem is None):
                reason = "another program would run it, outside ketch's sandbox"
                verdict.findings.append(Finding("ask", reason, is_firm=setting == "on"))
        elif problem is None and not self._leaves_sandbox:
            verdict.is_confined = True
        elif problem is None:
            parts = self._deciding_parts()
            remedies = [_remedy(self._tool, part, sandbox=False) for part in parts] or [None]
            reason = "it would run outside the sandbox"
            verdict.findings += [Finding("ask", reason, remedy=r, is_firm=True) for r in remedies]
        elif setting == "on":
            verdict.findings.append(Finding("ask", f"sandbox is on, but {problem}", is_firm=True))
        return verdict

    def _findings(self) -> Iterator[Finding]:
        standing, analysis = self._standing, self.analysis
        if self._line_rule is not None and self._line_rule.behavior != "allow":
            yield Finding.of(
                self._line_rule, self._tool if self._line_rule.is_general else "the line"
            )
        if hidden := pathjudge.if_hidden(standing, self._cwd):
            yield hidden
        elif not pathjudge.is_inside(standing, self._cwd):
            yield from self._reads([self._cwd])
        if not (analysis.parts or analysis.unknowns or analysis.writes):
            yield Finding("allow", "it runs no program")
        for part in analysis.parts:
            finding = self._part(part)
            yield finding
            yield from self._named_paths(part, finding)
        for unknown in analysis.unknowns:
            yield self._unknown(unknown)
        yield from self._reads(analysis.reads)
        for path in analysis.writes:
            yield self._redirect(path)

    def _matches_line(self, rule: Rule) -> bool:
        if rule.behavior == "allow":
            return rule.is_general or (rule.pattern == self._line and "*" not in self._line)
        if not matches_text(rule, [self._line]):
            return False
        # What a rule says of one command is settled there, where an earlier rule may come first.
        analysis = self.analysis
        return bool(analysis.unknowns) or not any(self._matches(rule, p) for p in analysis.parts)

    def _matches(self, rule: Rule, part: Part) -> bool:
        if rule.behavior != "allow":
            return matches_text(rule, [part.text, *part.aliases])
        is_known = part.risk is not Risk.UNKNOWN
        return self._matches_line(rule) or (is_known and matches_text(rule, [part.text]))

    def _part(self, part: Part) -> Finding:
        standing = self._standing
        shown = f"`{one_line(part.text, 60)}`"
        rule = standing.rules.decide(self._tool, lambda each: self._matches(each, part))
        if rule is not None and rule.behavior == "deny":
            return Finding.of(rule, self._tool if rule.is_general else shown)
        if standing.mode == "plan" and part.risk > Risk.SAFE and not part.reads_if_trusted:
            return Finding("deny", f"plan mode only reads, and {shown} may do more")
        is_restricted = rule is not None and rule.behavior == "ask"
        if not is_restricted and (evaded := self._rule_that_may_apply(part)):
            return _may_match(evaded, f"{shown} cannot be known in advance")
        if rule is not None:
            return Finding.of(rule, shown)
        return self._by_mode(part, shown)

    def _by_mode(self, part: Part, shown: str) -> Finding:
        standing = self._standing
        if standing.bypasses:
            return Finding("allow", "the mode is bypassPermissions")
        if part.risk is Risk.SAFE:
            return Finding("allow", f"{shown} only reads")
        if part.risk is Risk.PROJECT and standing.is_trusted:
            return Finding("allow", f"{shown} runs the code of a trusted project")
        is_about_it = part.reason.startswith("it ")
        reason = shown + part.reason[2:] if is_about_it else f"in {shown}, {part.reason}"
        if standing.mode == "auto" and part.risk <= Risk.CAUTION:
            problem = None if standing.config.settings.sandbox == "off" else availability.problem()
            if problem is None:
                return Finding("allow", f"{shown} is not destructive, and the mode is auto")
            reason += f", and {problem}"
        if part.risk is Risk.PROJECT:
            return Finding("ask", f"{reason}, and the project is not trusted", wants_trust=True)
        return Finding("ask", reason, remedy=_remedy(self._tool, part))

    def _rule_that_may_apply(self, part: Part | None) -> Rule | None:
        """A restriction that this could turn out to match, once the shell has expanded it."""
        restrictions = [rule for rule in self._rules if rule.behavior != "allow"]
        if part is None or part.may_run_anything:
            return next(iter(restrictions), None)
        if part.risk is Risk.UNKNOWN and not part.has_unknown_words:
            return next(iter(restrictions), None)
        if not part.has_unknown_words:
            return None
        programs = {text.partition(" ")[0] for text in (part.text, *part.aliases)}
        for rule in restrictions:
            first = (rule.pattern or "*").replace(":*", " *").partition(" ")[0]
            if matches_text(msgspec.structs.replace(rule, pattern=first), list(programs)):
                return rule
        return None

    def _unknown(self, reason: str) -> Finding:
        if self._standing.mode == "plan":
            return Finding("deny", f"plan mode only reads, and {reason}")
        if evaded := self._rule_that_may_apply(None):
            return _may_match(evaded, reason)
        if self._standing.bypasses:
            return Finding("allow", "the mode is bypassPermissions")
        if self._line_rule:
            return Finding.of(self._line_rule, "the line")
        return Finding("ask", reason)

    def _named_paths(self, part: Part, own: Finding) -> Iterator[Finding]:
        standing = self._standing
        for path in part.paths:
            hidden = pathjudge.if_hidden(standing, path)
            # A word such as a search pattern may look like a path, and be none.
            if hidden and (part.risk > Risk.SAFE or os.path.lexists(path)):
                yield hidden
            elif not hidden:
                yield from self._named_path(part, own, path)

    def _named_path(self, part: Part, own: Finding, path: Path) -> Iterator[Finding]:
        standing = self._standing
        if part.risk >= Risk.CAUTION:
            rule = standing.rules.for_path("Write", path)
            if rule is not None and rule.behavior != "allow" and not rule.is_general:
                yield _may_match(rule, f"it may change {standing.workspace.shown(path)}")
            if not standing.bypasses and (guarded := pathjudge.if_guarded(standing, path)):
                yield guarded
        rule = standing.rules.for_path("Read", path)
        if rule is not None and rule.behavior == "ask" and not rule.is_general:
            yield Finding.of(rule, standing.workspace.shown(path))
        elif own.behavior == "allow" and own.by == "mode" and not standing.bypasses:
            is_outside = not pathjudge.is_inside(standing, path) and os.path.lexists(path)
            yield from self._reads([path] if is_outside else [])

    def _reads(self, paths: list[Path]) -> Iterator[Finding]:
        for path in paths:
            finding = pathjudge.reading(self._standing, "Read", path)
            is_for_lack_of_a_rule = finding.behavior == "ask" and not finding.is_firm
            if not is_for_lack_of_a_rule or not (self._line_rule or self._is_public(path)):
                yield finding

    def _is_public(self, path: Path) -> bool:
        if str(path) in ("/dev/null", "/dev/zero", "/dev/urandom"):
            return True
        is_system = any(lies_in(path, folder) for folder in _SYSTEM_FOLDERS)
        return self._standing.mode == "auto" and (is_system or self._is_temporary(path))

    def _is_temporary(self, path: Path) -> bool:
        temporary = limits.temporary_folder(self._standing.workspace.environ)
        return lies_in(path, temporary) and not self._standing.guarded.name_in(path)

    def _redirect(self, path: Path) -> Finding:
        standing = self._standing
        finding = pathjudge.writing(standing, "Write", path)
        if finding.behavior != "ask" or finding.is_firm:
            return finding
        if self._line_rule and (pathjudge.is_inside(standing, path) or self._is_temporary(path)):
            return Finding.of(self._line_rule, "the line")
        if standing.mode == "auto" and self._is_temporary(path) and not availability.problem():
            return Finding("allow", f"{path} is a temporary file")
        return finding

    def _deciding_parts(self) -> list[Part]:
        """The parts that do more than read, or all of them if none does."""
        parts = self.analysis.parts
        return [part for part in parts if part.risk > Risk.SAFE] or parts

    def _is_exempt_by_rule(self) -> bool:
        exempting = [rule for rule in self._rules if rule.behavior == "allow" and not rule.sandbox]
        parts = self._deciding_parts()
        return bool(exempting and parts) and all(
            any(rule.is_general or self._matches(rule, part) for rule in exempting)
            for part in parts
        )


def _may_match(rule: Rule, reason: str) -> Finding:
    return Finding("ask", f"{reason}, so the rule {rule} may apply", "rule", is_firm=True)


def _remedy(tool: str, part: Part, sandbox: bool = True) -> Rule | None:
    """The command's kind where no argument could make it worse, and else its exact text."""
    kind = part.kind.split()
    row, length = table.find(kind)
    # In a safer row it was an argument that raised the question, and the next may be worse.
    is_bounded = (
        isinstance(row, table.Entry) and row.risk == "caution" and not row.can_be_destructive
    )
    if is_bounded and length == len(kind) > 1 and part.risk is Risk.CAUTION and sandbox:
        return allow_rule(tool, f"{part.kind} *")
    is_exact = not (part.has_unknown_words or part.obeys_input or part.risk is Risk.UNKNOWN)
    if is_exact and part.text.isprintable() and len(part.text) <= _LONGEST_RULE:
        return allow_rule(tool, part.text.replace("*", "\\*"), sandbox)
    return None
