"""A lead's line: commits of its files as they were, apart from the person's own history.

Every member's branch starts on it, and each merge is recorded in it. So git finds the right base
for any two trees, though the lead commits nothing.
"""

import asyncio

from ketch.engine.runtime import Runtime
from ketch.features.teams.git.checkout import Checkout

# In the conversation, so that undoing a merge also makes it unmerged again.
_KEY = "teams.line"


def ref_of(lead: str) -> str:
    return f"refs/ketch/lines/{lead}"


class Line:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.moving = asyncio.Lock()
        # Its tip after the last advance, and the HEAD that this includes.
        self._latest = ("", "")

    @property
    def checkout(self) -> Checkout:
        return Checkout(self._runtime.workspace, self._runtime.workspace.root)

    async def advance(self) -> str:
        """Returns a commit that has the lead's files as they are now."""
        async with self.moving:
            checkout, earlier = self.checkout, self._runtime.conversation.recall(_KEY, str) or ""
            pointed_at = await checkout.commit_named(ref_of(self._runtime.conversation.id))
            is_in_place = earlier == pointed_at
            tip = earlier if is_in_place or not earlier else await checkout.commit_named(earlier)
            head = await checkout.commit_named("HEAD")
            is_known = not head or (tip, head) == self._latest
            has_head = is_known or (tip and await checkout.includes(tip, head))
            parents = [each for each in (tip, "" if has_head else head) if each]
            commit = await checkout.snapshot(parents, "ketch: the lead's files")
            if commit != earlier or not is_in_place:
                await self._point_at(commit)
            self._latest = (commit, head)
            return commit

    async def record_merge(self, commit: str) -> None:
        async with self.moving:
            tip = self._runtime.conversation.recall(_KEY, str)
            if tip and not await self.checkout.includes(commit, tip):  # it has moved meanwhile
                commit = await self.checkout.snapshot([tip, commit], "ketch: the lead's files")
            await self._point_at(commit)

    async def _point_at(self, commit: str) -> None:
        conversation = self._runtime.conversation
        await self.checkout.run("update-ref", ref_of(conversation.id), commit)
        await conversation.remember(_KEY, commit)
