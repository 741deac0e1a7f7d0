"""The numbers of JSON records: their fields, the drift of their schema, and their errors."""

from collections import Counter

import msgspec

from ketch.features.analysis import fields
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.numbers import recipes, roles, times
from ketch.features.analysis.numbers.columns import Column
from ketch.features.analysis.numbers.errors import LEVELS, NO_ERROR, Errors
from ketch.features.analysis.numbers.profile import MAX_COLUMNS, Profile
from ketch.features.analysis.numbers.results import Count, FieldRole, Statistics
from ketch.features.data.showing import Display

# A field has come or gone if, at its usual rate, it would have been in this many more records.
_TELLING_ABSENCE = 8


class _Field:
    def __init__(self, path: fields.Path, index: int, file: str, line: int) -> None:
        self.role = roles.role_of(path)
        self.column = Column(fields.name_of(path), takes_epochs=self.role == "time")
        self.types: Counter[str] = Counter()
        # Where each type is first seen.
        self.places: dict[str, str] = {}
        self.first, self.first_place = index, f"{file}:{line}"
        self.last, self.last_file, self.last_line = index, file, line

    def drift(self, name: str, records: int) -> list[str]:
        found = []
        rate = (self.types.total() - 1) / max(self.last - self.first, 1)
        if self.first * rate >= _TELLING_ABSENCE:
            found.append(f"{name} first appears at {self.first_place}")
        if (records - 1 - self.last) * rate >= _TELLING_ABSENCE:
            found.append(f"{name} last appears at {self.last_file}:{self.last_line}")
        typed = [kind for kind in self.places if kind != "null"]
        for kind in typed[1:]:
            found.append(f"{name} was {typed[0]}, and is first {kind} at {self.places[kind]}")
        return found


class RecordProfile:
    def __init__(self, display: Display) -> None:
        self._display = display
        self._profile = Profile()
        self._errors = Errors(display)
        self._fields: dict[fields.Path, _Field] = {}
        self._roles: dict[FieldRole, list[fields.Path]] = {}
        self._has_more_fields = False

    def add(self, records: list[object], lines: list[int], file: str) -> None:
        cells: dict[Column, list[str | None]] = {}
        for at, (record, line) in enumerate(zip(records, lines, strict=True)):
            index = self._profile.records + at
            values = dict(fields.leaves(record))
            for path, value in values.items():
                field = self._fields.get(path) or self._new_field(path, index, file, line)
                if field is None:
                    continue
                kind = fields.type_of(value)
                if kind not in field.places:
                    field.places[kind] = f"{file}:{line}"
                field.types[kind] += 1
                field.last, field.last_file, field.last_line = index, file, line
                if field.column not in cells:
                    cells[field.column] = [None] * len(records)
                cells[field.column][at] = _text(value)
            self._notice_error(values, file, line)
        self._profile.add(cells, lines, file)

    def _new_field(self, path: fields.Path, index: int, file: str, line: int) -> _Field | None:
        if len(self._fields) == MAX_COLUMNS:
            self._has_more_fields = True
            return None
        field = self._fields[path] = _Field(path, index, file, line)
        self._profile.columns.append(field.column)
        if field.role:
            self._roles.setdefault(field.role, []).append(path)
        return field

    def _notice_error(self, values: dict[fields.Path, object], file: str, line: int) -> None:
        def of(role: FieldRole) -> list[str]:
            paths = self._roles.get(role, [])
            return [_text(values[path]) or "" for path in paths if values.get(path)]

        levels = [level.lower() for level in of("level")]
        details = [each for each in of("error") if each.lower() not in NO_ERROR]
        if details or any(level in LEVELS or level in recipes.ERROR_NUMBERS for level in levels):
            when = next(iter(of("time")), "")
            message = ": ".join(of("message")[:1] + details[:2]) or "(no message)"
            stamp = times.stamp_of(when) or times.stamp_of_epoch(when)
            self._errors.add(message, f"{file}:{line}", stamp)

    def statistics(self, kind: Kind, files: list[str]) -> Statistics:
        found = self._profile.statistics(kind, files, self._display)
        for field, summary in zip(self._fields.values(), found.columns, strict=True):
            summary.types = [Count(*each) for each in field.types.most_common()]
            summary.role = field.role or ("time" if field.column.is_timed else None)
            found.drift += field.drift(summary.name, found.records)
        self._errors.add_to(found)
        if kind == "jsonl":
            found.recipes = recipes.recipes_for(self._recipe_roles(), files)
        if self._has_more_fields:
            found.notes.append(f"Only the first {MAX_COLUMNS} fields are counted.")
        return found

    def _recipe_roles(self) -> dict[FieldRole, list[fields.Path]]:
        """A time is known by its values, whatever its name."""
        timed = [path for path, field in self._fields.items() if field.column.is_timed]
        return {**self._roles, "time": timed}


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return msgspec.json.encode(value).decode()
