"""What "always allow" offers, and keeping it."""

import msgspec

from ketch.config import editing, trust
from ketch.config.paths import Paths, absolute
from ketch.config.rules import Rule
from ketch.errors import UsageError
from ketch.features.safety.verdict import Verdict

_MAX_RULES = 5


class Offer(msgspec.Struct, frozen=True):
    rules: list[Rule]
    trusts_project: bool

    @classmethod
    def to_spare(cls, verdict: Verdict) -> "Offer | None":
        """None unless it would spare every question that the call raises."""
        asking = verdict.deciding
        rules = list(dict.fromkeys(finding.remedy for finding in asking if finding.remedy))
        if len(rules) > _MAX_RULES or not all(f.remedy or f.wants_trust for f in asking):
            return None
        return cls(rules, any(finding.wants_trust for finding in asking))

    def __str__(self) -> str:
        rules = [
            rule.short_form + ("" if rule.sandbox else " outside the sandbox")
            for rule in self.rules
        ]
        offers = [f"allow {', '.join(rules)} in this project"] if rules else []
        if self.trusts_project:
            offers.append("trust this project, so that its tests, builds and linters run")
        return "; ".join(offers)

    def store(self, paths: Paths) -> bool:
        """False if the rules will wait for trust, because of what else their file holds."""
        if self.trusts_project:
            trust.grant(paths, [])
        if self.rules:
            _require_own_file(paths)
        applies = [_store_rule(paths, rule) for rule in self.rules]
        if self.rules:
            editing.ignore_local_file(paths.project_config)
        return all(applies)


def _require_own_file(paths: Paths) -> None:
    file = paths.project_config / editing.LOCAL_FILE
    if absolute(paths.project_config) == paths.home:
        raise UsageError(f"{paths.project} has no project settings, as it holds ketch's own.")
    # A repository could link the file to settings that apply everywhere.
    if not absolute(file).is_relative_to(paths.project) and not trust.look_up(paths).is_trusted:
        raise UsageError(f"{file} leads out of a project that is not trusted.")


def _store_rule(paths: Paths, rule: Rule) -> bool:
    item: object = rule.short_form
    if not rule.sandbox:
        item = {"tool": rule.tool, "pattern": rule.pattern, "behavior": "allow", "sandbox": False}
    key = tuple(rule.setting.split("."))
    return editing.set_in_project(paths, editing.LOCAL_FILE, key, [item], append=True)
