"""Read each table, JSON file and log once more, for its numbers."""

from collections.abc import Hashable
from itertools import islice

from ketch.engine.secrets import Secrets
from ketch.features.analysis import fields, inputs
from ketch.features.analysis.inputs import Input, UnreadableError
from ketch.features.analysis.numbers import feeding
from ketch.features.analysis.numbers.results import Statistics
from ketch.features.analysis.problems import Problems
from ketch.features.analysis.splitting import tables
from ketch.features.analysis.splitting.spans import lines_of
from ketch.features.analysis.watch import Watch
from ketch.features.data.problems import RefusalError
from ketch.features.data.showing import Display

MAX_LAYOUTS = 50
_OPENING_LINES = 20


def compute(
    sources: list[Input], secrets: Secrets, problems: Problems, watch: Watch
) -> list[Statistics]:
    """Files of one layout, such as a log's rotations, are counted together."""
    groups: dict[Hashable, list[Input]] = {}
    for source in sources:
        if source.kind in feeding.BY_KIND:
            try:
                groups.setdefault((source.kind, _layout(source)), []).append(source)
            except RefusalError:
                continue  # it was named when the file was split
            except UnreadableError as error:
                problems.add(source.name, f"it is in no number: {error}")
    by_size = sorted(groups.values(), key=lambda group: -sum(each.size for each in group))
    for group in by_size[MAX_LAYOUTS:]:
        for source in group:
            problems.add(source.name, f"it is in no number: {MAX_LAYOUTS} larger layouts are")
    counted = by_size[:MAX_LAYOUTS]
    watch.total = sum(source.size for group in counted for source in group)
    feeder = feeding.Feeder(Display(secrets, 0), problems, watch)
    found: list[Statistics] = []
    for group in counted:
        try:
            found += feeding.BY_KIND[group[0].kind](feeder, group)
        except (UnreadableError, RefusalError) as error:
            problems.add(group[0].name, f"its layout has no numbers: {error}")
    return [each for each in found if each.records]


def _layout(source: Input) -> Hashable:
    if source.kind == "table":
        shape = tables.shape_of(source)
        return shape.dialect.delimiter, tuple(shape.names)
    if source.kind == "jsonl":
        with inputs.opened(source.path) as stream:
            for line, _ in islice(lines_of(stream, 0, source.size), _OPENING_LINES):
                if isinstance(record := fields.parsed(line or b""), dict):
                    return tuple(islice(record, 3))
    return None if source.kind == "log" else source.path
