"""The permission stage: judge a call, ask if need be, and put a command in the sandbox."""

import asyncio
import os
import re
from pathlib import Path

import msgspec

from ketch.config.rules import Rule
from ketch.engine.events import ApprovalRequest, PermissionDenial
from ketch.engine.runtime import Runtime
from ketch.engine.secrets import PLACEHOLDER
from ketch.engine.tools import Confinement, Decision, Invocation, ToolResult
from ketch.errors import KetchError, ToolError, UsageError
from ketch.features.safety.always import Offer
from ketch.features.safety.judge import judge
from ketch.features.safety.sandbox import availability, confinement, hints
from ketch.features.safety.shell.model import Risk
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Subject, Verdict
from ketch.store.ledger import new_id
from ketch.text import well_formed


class Gate:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._standing = Standing.of(runtime.config, runtime.workspace, runtime.outputs.holds)
        self._asking = asyncio.Lock()

    async def check(self, call: Invocation) -> None:
        hook_said = call.decision
        subject = Subject(call.tool.name, call.access, call.tool.read_only, call.tool.internal)
        verdict = await self.verdict_on(subject, hook_said)
        decision = _decision(verdict)
        if verdict.behavior != "deny":
            _require_no_placeholder(call)
        if verdict.behavior == "ask":
            async with self._asking:
                await self._take_over_grants()
                # An answer to a call beside this one may have settled it too.
                verdict = await self.verdict_on(subject, hook_said)
                is_open = verdict.behavior == "ask"
                decision = await self._ask(call, verdict) if is_open else _decision(verdict)
        call.decision = decision
        if decision.behavior != "allow":
            denial = PermissionDenial(call.tool.name, call.id, call.input, decision.reason)
            self._runtime.turn.denials.append(denial)
            raise ToolError(f"Refused: {decision.reason}.")
        call.only_reads = verdict.risk is Risk.SAFE
        call.named_paths = verdict.named_paths
        if verdict.is_confined:
            call.confinement = self._confinement(verdict, self._runtime.workspace.root)

    async def confine(self, root: Path, is_approved: bool) -> Confinement | None:
        setting = self._runtime.settings.sandbox
        is_approved |= self._runtime.mode == "bypassPermissions"
        if setting == "off" or (is_approved and setting == "auto"):
            return None
        problem = await asyncio.to_thread(availability.problem)
        if problem and setting == "on":
            raise ToolError(f"sandbox is on, but {problem}")
        return None if problem else self._confinement(Verdict([], Risk.UNKNOWN), root)

    def _confinement(self, verdict: Verdict, root: Path) -> Confinement:
        outputs = [self._runtime.outputs.folder, *self._runtime.outputs.inherited]
        outputs += self._runtime.workspace.readable
        standing = self._standing
        if root != standing.workspace.root:
            standing = Standing.of(self._runtime.config, standing.workspace.at(root))
        standing.follow_workspace()
        return confinement.for_command(standing, verdict, outputs)

    def explain(self, call: Invocation, result: ToolResult) -> ToolResult:
        has_network = self._runtime.settings.sandbox_network
        hint = hints.for_result(call, result, has_network) if call.confinement else None
        return msgspec.structs.replace(result, text=f"{result.text}\n[{hint}]") if hint else result

    @property
    def rules(self) -> list[Rule]:
        """With those that "always" has added."""
        return list(self._standing.rules)

    async def verdict_on(self, subject: Subject, hook_said: Decision | None = None) -> Verdict:
        self._standing.mode = self._runtime.mode
        self._standing.follow_workspace()
        self._standing.limits = list(self._runtime.tools.registry.limits.values())
        return await asyncio.to_thread(judge, self._standing, subject, hook_said)

    async def _take_over_grants(self) -> None:
        """An "always" that another agent of the tree was given is in the settings by now."""
        runtime = self._runtime
        if runtime.launch.worker is None and not runtime.is_of_team:
            return
        try:
            now = await asyncio.to_thread(runtime.config.reloaded, os.environ)
        except UsageError:
            return  # a file is being edited, so the person is asked
        self._standing.is_trusted |= now.trusted
        self._standing.rules.add_new(now)

    async def _ask(self, call: Invocation, verdict: Verdict) -> Decision:
        runtime = self._runtime
        reason = well_formed(verdict.reason)
        if not runtime.approvals.can_ask(ApprovalRequest):
            runtime.turn.lacked_approval = True
            return Decision("deny", "nobody", f"{reason}, and nobody is here to approve it")
        offer = Offer.to_spare(verdict)
        summary = well_formed(call.access.summary)
        request = ApprovalRequest(new_id(), call.id, call.tool.name, call.input, summary, reason)
        request.diff = await _preview(call)
        request.always = well_formed(str(offer)) if offer else None
        request.risk = verdict.risk_name
        answer = await runtime.approvals.ask(request)
        if not answer.allow:
            why = f": {well_formed(answer.reason)}" if answer.reason else ""
            return Decision("deny", "user", f"the user declined{why}")
        if answer.always and offer:
            await self._accept(offer)
        return Decision("allow", "user", reason)

    async def _accept(self, offer: Offer) -> None:
        runtime = self._runtime
        self._standing.is_trusted |= offer.trusts_project
        for rule in offer.rules:
            self._standing.rules.grant(rule)
        try:
            if not await asyncio.to_thread(offer.store, runtime.config.paths):
                runtime.warn("Saved. Later sessions apply it once you have run `ketch trust`.")
        except (KetchError, OSError) as error:
            runtime.warn(f"That holds for this session only, as it could not be saved. {error}")


def _decision(verdict: Verdict) -> Decision:
    return Decision(verdict.behavior, verdict.by, well_formed(verdict.reason))


async def _preview(call: Invocation) -> str | None:
    """A call that would fail does so here, before anyone is asked."""
    if call.tool.preview is None:
        return None
    try:
        return well_formed(await call.tool.preview(call.arguments, call))
    except OSError as error:
        raise ToolError(f"Cannot use {call.access.summary}: {error.strerror}.") from error


def _require_no_placeholder(call: Invocation) -> None:
    """The file tools put secrets back. Anything else would store the placeholder in their stead."""
    if call.tool.read_only or call.tool.internal or call.access.writes:
        return
    if found := re.search(PLACEHOLDER, str(call.input)):
        raise ToolError(
            f"Not run: {found[0]} only stands for a secret. Write it with Edit or Write, which "
            "put the real one back, or have the command read it from its file or variable."
        )
