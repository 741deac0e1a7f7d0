"""Find out, before any model is chosen, whether a program runs the leading agent."""

import asyncio

from ketch.config.layers import Configuration
from ketch.engine import profiles
from ketch.engine.conversation import Conversation
from ketch.engine.events import MAIN_AGENT
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.features.guides import agents, providers
from ketch.features.guides.feature import LEAD_KEY
from ketch.features.guides.leading import Record
from ketch.features.guides.reading import Reader
from ketch.llm.endpoint import Endpoint


async def endpoint(
    config: Configuration, conversation: Conversation, name: str | None, provider: str | None
) -> Endpoint | None:
    """Without a name, for the agent that the session had."""
    earlier = conversation.recall(LEAD_KEY, Record) or Record(MAIN_AGENT)
    name = name or earlier.agent
    if provider and providers.provider_named(provider) and name.lower() == MAIN_AGENT:
        raise UsageError(f"Name the agent that {provider} is to run.")
    reader = Reader(config, Workspace(config, {}))
    found = await asyncio.to_thread(agents.find, reader, earlier.override(name, provider))
    if name.lower() in found.broken:  # which says more than a missing key would
        raise UsageError(found.broken[name.lower()])
    agent = found.usable.get(name.lower())
    if agent is None or (profile := agent.persona.program) is None:
        return None
    # The settings and the environment name models of ketch's, which the program may not have.
    named = config.layers[-1].values.get("model") or ""
    prefix = conversation.prefix
    if not named and prefix and prefix.model.startswith(f"{profile.provider}/"):
        named = prefix.model if prefix.agent == agent.name else ""
    return profiles.endpoint_of(profile.provider, str(named) or profile.model)
