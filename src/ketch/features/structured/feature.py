import asyncio
import json
import re
from typing import Any

from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, UsageError
from ketch.text import one_line

MAX_CORRECTIONS = 3
_FENCED = re.compile(r"^[ \t]*```\w*[ \t\r]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)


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
        if not isinstance(schema.get("$schema", ""), str):
            raise UsageError("The JSON Schema is invalid: $schema must be a URL.")
        latest = jsonschema.Draft202012Validator
        validator_type = jsonschema.validators.validator_for(schema, default=latest)
        try:
            validator_type.check_schema(schema)
        except jsonschema.SchemaError as error:
            problem = f"at {error.json_path}, {one_line(error.message)}"
            raise UsageError(f"The JSON Schema is invalid: {problem}.") from error
        # An empty registry, so that a `$ref` is never fetched from the network.
        self._validator = validator_type(schema, registry=referencing.Registry())

    async def state_requirement(self) -> None:
        schema = json.dumps(self._schema, separators=(",", ":"), ensure_ascii=False)
        self._runtime.tell_model(f"This prompt's final answer must be only JSON for: {schema}")

    async def objection(self) -> str | None:
        turn = self._runtime.turn
        # No line of bare JSON can start with a fence.
        fenced = _FENCED.findall(turn.answer)
        text = (fenced[-1] if fenced else turn.answer).strip()
        try:
            value = json.loads(text)
            # Refuses what Python reads and JSON cannot hold: NaN, 1e999, half a surrogate pair.
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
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
