"""When a model is down, or its quota is spent, the next of `fallbackModels` takes over."""

import msgspec

from ketch.engine import calling
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError

# Any other failure is a mistake to put right, which another model would only hide.
_OUTAGES = (Cause.TRANSIENT, Cause.UNREACHABLE, Cause.NO_MONEY)


class Fallback:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._chosen = runtime.endpoint

    async def take_over(self, error: ModelError) -> bool:
        runtime, failed = self._runtime, self._runtime.endpoint
        tried = runtime.turn.failed_models
        if error.cause not in _OUTAGES and not tried:
            return False
        tried.append(failed.name)
        if not failed.stands_in_for:
            self._chosen = failed
        for name in [self._chosen.name, *runtime.settings.fallback_models]:
            if name not in tried and (endpoint := await self._switched_to(name)):
                way_back = (
                    f" /model {self._chosen.name} goes back." if endpoint.stands_in_for else ""
                )
                runtime.warn(
                    f"{failed.model} failed ({error.reason}). {endpoint.name} takes over.{way_back}"
                )
                return True
        return False

    async def _switched_to(self, name: str) -> Endpoint | None:
        runtime, tried = self._runtime, self._runtime.turn.failed_models
        try:
            endpoint = await runtime.models.resolve(name, self._chosen)
            if endpoint.name in tried:
                return None
            chosen = "" if endpoint.name == self._chosen.name else self._chosen.name
            endpoint = msgspec.structs.replace(
                endpoint, wish=runtime.endpoint.wish, stands_in_for=chosen
            )
            calling.switch_model(runtime, endpoint)
        except KetchError as error:
            tried.append(name)
            runtime.warn(f"The fallback {name} cannot be used: {error}")
            return None
        return endpoint
