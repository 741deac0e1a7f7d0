"""Read a batch's tasks: one JSON object a line."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from ketch.config import userfiles
from ketch.errors import UsageError
from ketch.features.fleet.jobs import Task
from ketch.text import did_you_mean, human_size, one_line, well_formed

MAX_BYTES = 50_000_000
MAX_TASKS = 10_000
MAX_PROMPT_CHARACTERS = 1_000_000
MAX_ID_CHARACTERS = 200
_NAMES = ("agent", "model")
_OPTIONAL = (*_NAMES, "until")
_EXAMPLE = '{"id": "a", "prompt": "..."}'
Check = Callable[[Task], None]


def read(path: Path, check: Check = lambda _task: None) -> list[Task]:
    """`check` refuses a task by raising UsageError, which then gets the line's number."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is over the limit of {human_size(MAX_BYTES)}.")
    return parse(userfiles.decode(data, str(path)).text, str(path), check)


def parse(text: str, source: str, check: Check = lambda _task: None) -> list[Task]:
    tasks: list[Task] = []
    first_lines: dict[str, int] = {}
    # Not splitlines(): a JSON string may hold U+2028 as it is.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, line in enumerate(lines, 1):
        # Files that were joined have a byte order mark each.
        if not (content := line.strip().lstrip("\ufeff")):
            continue
        try:
            task = _task_in(content)
            if (first := first_lines.setdefault(task.key, number)) != number:
                raise UsageError(f"the id {task.key!r} is on line {first} too.")
            check(task)
        except UsageError as error:
            raise UsageError(f"{source}, line {number}: {error}") from error
        tasks.append(task)
        if len(tasks) > MAX_TASKS:
            raise UsageError(f"{source} has over {MAX_TASKS:,} tasks. Split it.")
    if not tasks:
        raise UsageError(f"{source} has no tasks. Write one a line, as in {_EXAMPLE}.")
    return tasks


def _task_in(line: str) -> Task:
    fields = _object_in(line)
    for name in fields:
        if name not in Task.__struct_fields__:
            hint = did_you_mean(name, Task.__struct_fields__)
            raise UsageError(f"there is no field {one_line(name, 40)!r}.{hint}")
    for name in ("id", "prompt"):
        if fields.get(name) is None or not str(fields[name]).strip():
            raise UsageError(f"it has no {name}.")
    names = {name: fields[name].strip() for name in _NAMES if isinstance(fields.get(name), str)}
    # A table's empty cell is exported as "".
    given = {name: value for name, value in (fields | names).items() if value != ""}
    try:
        task = msgspec.convert(given, Task)
    except msgspec.ValidationError as error:
        raise UsageError(f"{error}.") from error
    if len(task.key) > MAX_ID_CHARACTERS:
        raise UsageError(f"its id is over {MAX_ID_CHARACTERS} characters.")
    if len(task.prompt) > MAX_PROMPT_CHARACTERS:
        raise UsageError("its prompt is over a million characters. Name a file in it instead.")
    for name in _OPTIONAL:
        if (value := getattr(task, name)) and (not value.strip() or "\0" in value):
            raise UsageError(f"its {name} is blank, or holds a NUL character.")
    return task


def _object_in(line: str) -> dict[str, Any]:
    expected = f"Expected one object on each line, as in {_EXAMPLE}."
    if line.startswith("["):
        raise UsageError(f"it starts an array, which `jq -c '.[]'` turns into lines. {expected}")
    try:
        value = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise UsageError(f"it is not JSON (column {error.colno}). {expected}") from error
    except (RecursionError, ValueError) as error:
        raise UsageError(f"it is nested too deeply, or has a huge number. {expected}") from error
    if not isinstance(value, dict):
        raise UsageError(f"it is no object. {expected}")
    return {
        well_formed(name): well_formed(each) if isinstance(each, str) else each
        for name, each in value.items()
    }
