import asyncio
import json
import re
from typing import Any

from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, UsageError
from ketch.text import one_line

MAX_CORRECTIONS = 3
_FENCED = re.compile(r"```(?:json)?\s*\n(.*)\n\s*```", re.DOTALL)


async def start(runtime: Runtime) -> None:
    schema = runtime.launch.json_schema
    if schema is None:
        return
    check = await asyncio.to_thread(_AnswerCheck, runtime, schema)
    runtime.seams.turn_openers.append(check.state_requirement)
    runtime.seams.stop_checks.append(check.objection)


class _AnswerCheck:
    def __init__(self, runtime: Runtime, schema: dict[str, Any]) -> None:
        import jsonschema
        import referencing

        self._runtime = runtime
        self._schema = schema
        validator_type = jsonschema.validators.validator_for(schema)
        try:
            validator_type.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise UsageError(f"The JSON Schema is invalid: {one_line(error.message)}.") from error
        # An empty registry, so that a `$ref` is never fetched from the network.
        self._validator = validator_type(schema, registry=referencing.Registry())

    async def state_requirement(self) -> None:
        schema = json.dumps(self._schema, separators=(",", ":"), ensure_ascii=False)
        self._runtime.tell_model(f"Your final answer must be only JSON that fits: {schema}")

    async def objection(self) -> str | None:
        turn = self._runtime.turn
        fenced = _FENCED.search(turn.answer)
        is_bare = turn.answer.lstrip().startswith(("{", "[", '"'))
        text = (fenced[1] if fenced and not is_bare else turn.answer).strip()
        try:
            value = json.loads(text, parse_constant=_refuse_constant)
            json.dumps(value, ensure_ascii=False).encode()  # refuses half a surrogate pair
            problem = await asyncio.to_thread(self._problem, value)
        except (ValueError, RecursionError) as error:
            problem = f"it is not JSON ({error})"
        if problem is None:
            turn.answer, turn.structured_output = text, value
            return None
        turn.send_backs["schema"] = turn.send_backs.get("schema", 0) + 1
        if turn.send_backs["schema"] > MAX_CORRECTIONS:
            raise KetchError(f"The answer still does not fit the schema: {problem}.")
        return f"That answer does not fit the schema: {problem}. Send only the corrected JSON."

    def _problem(self, value: Any) -> str | None:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            error = best_match(self._validator.iter_errors(value))
        except Unresolvable as unresolved:
            raise KetchError(
                f"The JSON Schema's $ref {unresolved.ref} is not in it."
            ) from unresolved
        return f"at {error.json_path}, {one_line(error.message, 300)}" if error else None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")
