"""Where a client's calls are carried out."""

from typing import Protocol

from ketch.features.talkback.wire import Call, Offer, Reply, Reporter

# ketch's mail and refusals use its own names.
NAMES_NOTE = (
    "Where ketch writes SendMessage, MergeWork, TaskList and the like, call this server's "
    "send_message, merge_work, task_list and so on."
)


class Backend(Protocol):
    # For the client's model.
    instructions: str

    async def offers(self) -> list[Offer]: ...

    async def call(self, call: Call, report: Reporter) -> Reply:
        """Either may raise KetchError."""
