"""What is judged, and what comes of it."""

from pathlib import Path
from typing import Literal, get_args

import msgspec

from ketch.config.rules import STRICTNESS, Rule
from ketch.config.settings import Behavior
from ketch.engine.events import RiskName
from ketch.engine.tools import Access
from ketch.features.safety.shell.model import Risk


class Subject(msgspec.Struct, frozen=True):
    tool: str
    access: Access
    read_only: bool = False
    internal: bool = False


class Finding(msgspec.Struct, frozen=True):
    """The verdict on one thing that a call does."""

    behavior: Behavior
    reason: str
    by: Literal["rule", "mode", "hook"] = "mode"
    # The rule that would spare this question next time.
    remedy: Rule | None = None
    # Trusting the project would spare it.
    wants_trust: bool = False
    # Only a person can answer it, not a hook.
    is_firm: bool = False

    @classmethod
    def of(cls, rule: Rule, subject: str) -> "Finding":
        return cls(rule.behavior, f"{subject} matches the rule {rule}", "rule", is_firm=True)


class Verdict(msgspec.Struct):
    findings: list[Finding]
    # The rest is about commands.
    risk: Risk | None = None
    named_paths: list[Path] = []
    sees_processes: bool = False
    is_only_git: bool = False
    # Whether it runs in the sandbox, if it runs with the approvals that it needs.
    is_confined: bool = False

    @property
    def behavior(self) -> Behavior:
        behaviors: list[Behavior] = ["allow", *(finding.behavior for finding in self.findings)]
        return max(behaviors, key=STRICTNESS.__getitem__)

    @property
    def risk_name(self) -> RiskName | None:
        names: tuple[RiskName, ...] = get_args(RiskName)
        return None if self.risk is None else names[self.risk]

    @property
    def deciding(self) -> list[Finding]:
        behavior = self.behavior
        return [finding for finding in self.findings if finding.behavior == behavior]

    @property
    def reason(self) -> str:
        reasons = list(dict.fromkeys(finding.reason for finding in self.deciding))
        more = [f"and {len(reasons) - 3} more"] if len(reasons) > 3 else []
        return "; ".join(reasons[:3] + more)

    @property
    def by(self) -> Literal["rule", "mode", "hook"]:
        return next((finding.by for finding in self.deciding if finding.by != "mode"), "mode")


def allow_rule(tool: str, pattern: str | None, sandbox: bool = True) -> Rule:
    """A rule as "always allow" would store it."""
    setting = "permissions.allow" if sandbox else "permissionRules"
    return Rule(tool, pattern, "allow", "project local", setting, sandbox)
