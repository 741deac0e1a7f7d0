"""The analysts and the synthesiser: their prompts, their models, and the room in their windows."""

import hashlib
from collections.abc import Collection

import msgspec

from ketch.engine import calling
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose
from ketch.errors import UsageError
from ketch.features.analysis.request import AnalyzeParameters
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import ModelError
from ketch.llm.reasoning import Wish
from ketch.llm.routing import LOCAL
from ketch.text import byte_length, well_formed

SYNTHESISER = "synthesiser"
# Models overlook more in a longer part, and some charge more for it.
MAX_PART_BYTES = 200_000
_ASSUMED_WINDOW = 32_000
_TIERS = ("haiku", "sonnet", "opus")
_ANALYST_TOKENS = 1500
_SYNTHESISER_TOKENS = 4000
# A chat template's own words, and the headings between the sections of a request.
_SLACK_TOKENS = 300
_LEAST_ROOM = 500
_RULES = prose(__file__, "rules.md")
_FOCUSES = dict(line.split(": ", 1) for line in prose(__file__, "focuses.md").splitlines())


class Role(msgspec.Struct, frozen=True):
    agent: str
    endpoint: Endpoint
    system: str
    # It ends each request.
    task: str
    reply_tokens: int
    # The tokens that are left for what it reads.
    room: int
    # The tier that it was asked for by, if the session's model could stand in.
    tier: str | None

    @property
    def runs_alone(self) -> bool:
        return self.endpoint.provider == LOCAL or self.endpoint.preset.is_self_hosted

    @property
    def part_bytes(self) -> int:
        """No tokenizer makes more tokens than there are bytes, and some do of digits."""
        return min(self.room, MAX_PART_BYTES)

    def key(self, content: str) -> str:
        facts = ascii((self.endpoint.name, self.system, self.task, self.reply_tokens, content))
        return hashlib.sha256(facts.encode()).hexdigest()


def prose_tokens(text: str) -> int:
    """A generous count for sentences: two bytes a token, but one for each digit."""
    return (byte_length(text) + sum(map(text.count, "0123456789")) + 1) // 2


async def cast(
    runtime: Runtime, agent: str, given: AnalyzeParameters, out_of_reach: Collection[str]
) -> Role:
    assert runtime.seams.find_agent is not None
    profile = await runtime.seams.find_agent(agent)
    own = await runtime.describe()
    endpoint = await _endpoint(runtime, profile.model, own, out_of_reach)
    system = runtime.secrets.redact(well_formed(f"{profile.prompt.strip()}\n\n{_RULES}"))
    task = f"The question: {given.question.strip()}"
    if given.focus in _FOCUSES:
        task = f"{_FOCUSES[given.focus]}\n{task}"
    task = runtime.secrets.redact(well_formed(task))
    window = endpoint.info.window or _ASSUMED_WINDOW
    wanted = _SYNTHESISER_TOKENS if agent == SYNTHESISER else _ANALYST_TOKENS
    reply = min(wanted, endpoint.info.output_limit, window // 12)
    room = window - reply - prose_tokens(system + task) - _SLACK_TOKENS
    if room < _LEAST_ROOM:
        raise UsageError(
            f"The question and the prompt of {agent} fill the window of {endpoint.name} "
            f"({window:,} tokens). Shorten them, or use a model with a larger window."
        )
    tier = profile.model if profile.model in _TIERS and endpoint.name != own.name else None
    unthinking = msgspec.structs.replace(endpoint, wish=Wish("disabled"))
    return Role(agent, unthinking, system, task, reply, room, tier)


async def _endpoint(
    runtime: Runtime, name: str | None, own: Endpoint, out_of_reach: Collection[str]
) -> Endpoint:
    if name is None or name in out_of_reach:
        return own
    try:
        endpoint = await runtime.models.resolve(name, own)
        calling.admit(runtime, endpoint)
    except (ModelError, UsageError):
        # A gateway or an account may lack a tier. A model that is named must work.
        if name not in _TIERS:
            raise
        return own
    return endpoint
