"""JSON-RPC, in which both sides may ask."""

import asyncio
from abc import abstractmethod

from ketch.features.external.piped.base import PipedProgram
from ketch.features.external.piped.wire import Json
from ketch.features.external.program import ProgramError
from ketch.text import one_line

_NO_SUCH_METHOD = -32601


class RefusalError(ProgramError):
    def __init__(self, name: str, method: str, error: Json) -> None:
        self.code = error.get("code")
        said = " ".join(str(error[key]) for key in ("message", "data") if error.get(key))
        super().__init__(f"{name} refused {method}: {one_line(said, 600).rstrip('.')}.")


class RpcProgram(PipedProgram):
    @abstractmethod
    async def on_notice(self, method: str, given: Json) -> None: ...

    @abstractmethod
    async def on_request(self, method: str, given: Json) -> Json | None:
        """None for a method that ketch does not offer."""

    async def request(self, method: str, given: Json) -> Json:
        answer = await self.send_request(method, given)
        if answer.get("error") is not None:
            raise RefusalError(self.name, method, answer["error"])
        return answer.get("result") or {}

    def send_request(self, method: str, given: Json) -> asyncio.Future[Json]:
        key, answer = self.expect_answer()
        self.send({"jsonrpc": "2.0", "id": key, "method": method, "params": given})
        return answer

    def notify(self, method: str, given: Json) -> None:
        self.send({"jsonrpc": "2.0", "method": method, "params": given})

    async def take(self, message: Json) -> None:
        match message:
            case {"method": str(method), "id": key}:
                self.answer_aside(self._answer(key, method, message.get("params") or {}))
            case {"method": str(method)}:
                await self.on_notice(method, message.get("params") or {})
            case {"id": key}:
                self.take_answer(key, message)

    async def _answer(self, key: object, method: str, given: Json) -> None:
        result = await self.on_request(method, given)
        error = {"code": _NO_SUCH_METHOD, "message": f"ketch does not offer {method}"}
        outcome = {"error": error} if result is None else {"result": result}
        self.send({"jsonrpc": "2.0", "id": key, **outcome})
