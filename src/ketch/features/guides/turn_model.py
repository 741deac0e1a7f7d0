"""The model that a skill or a template names. It serves until the turn ends."""

from msgspec.structs import replace

from ketch.engine import calling
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, LimitError
from ketch.llm.endpoint import Endpoint

# Of its window. With more, one turn there would cost the whole session a summary.
_FULLEST = 0.7


class TurnModel:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._borrowed = ""
        # The session's, while another serves.
        self._own: Endpoint | None = None
        runtime.seams.turn_closers.insert(0, self._give_back)  # the others expect the session's

    async def borrow(self, skill: str, name: str) -> None:
        runtime = self._runtime
        if runtime.config.is_named_now("model") or runtime.persona.program is not None:
            return
        own = self._own or runtime.endpoint
        try:
            endpoint = await runtime.models.resolve(name, own)
            if endpoint.name == runtime.endpoint.name:
                return
            self._require_room(endpoint)
            # A session that is resumed after this turn then has its own model again.
            self._switch(replace(endpoint, stands_in_for=own.stands_in_for or own.name))
        except KetchError as error:
            runtime.warn(f"{skill} runs on {runtime.endpoint.name}, not {name}. {error}")
        else:
            self._own, self._borrowed = own, endpoint.name

    def _require_room(self, endpoint: Endpoint) -> None:
        window = endpoint.info.window
        if window is not None and self._runtime.conversation.view.tokens() > _FULLEST * window:
            raise LimitError("The conversation would nearly fill its window.")

    def _give_back(self) -> None:
        """Unless the person has chosen another meanwhile."""
        runtime, own, self._own = self._runtime, self._own, None
        if own is not None and self._borrowed in (
            runtime.endpoint.name,
            *runtime.turn.failed_models,
        ):
            try:
                self._switch(own)
            except KetchError as error:
                runtime.warn(f"The session stays on {runtime.endpoint.name}. {error}")

    def _switch(self, endpoint: Endpoint) -> None:
        calling.switch_model(self._runtime, replace(endpoint, wish=self._runtime.endpoint.wish))
