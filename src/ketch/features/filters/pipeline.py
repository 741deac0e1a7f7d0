"""The stages of a filter, over a stream of lines. None of them may drop a vital line."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby

from ketch.features.filters.lines import Line, cleaned, says_as_much
from ketch.features.filters.rules import Block, Filter
from ketch.text import byte_length, counted

# `match_output` needs the text in one piece.
_MAX_MATCHED_CHARACTERS = 1_000_000
_MAX_TAIL_LINES = 2000
_MIN_REPEATS = 3


class PassThroughError(Exception):
    """The output is better left as it is. The message says why."""


def run(
    read: Callable[[], Iterator[str]],
    filters: list[Filter],
    exit_code: int | None,
    is_alone: bool,
    limit: int,
) -> str:
    """The filtered text, within `limit` bytes. `is_alone` says that one program wrote all of it."""
    keeps_details = not all(each.is_built_in for each in filters)

    def source() -> Iterator[Line]:
        return cleaned(read(), keeps_details)

    # A failure that is told in unknown words could be in any line.
    if filters and exit_code and not any(line.is_vital for line in source()):
        filters = []
    # What speaks for the whole output, or picks from it, would swallow another program's part.
    owner = filters[0] if is_alone and len(filters) == 1 else None
    lines: Iterable[Line] = source()
    for each in filters:
        lines = _replaced(lines, each)
    if owner and exit_code == 0 and (message := _summary(source(), owner)) is not None:
        return _joined([Line(message)], limit)
    for each in filters:
        lines = _stripped(lines, each, has_succeeded=exit_code == 0)
    if owner:
        lines = _cut(lines, owner)
    text = _joined(_folded(lines), limit)
    if not text and owner and exit_code == 0:
        return _joined([Line(owner.rules.on_empty)], limit)
    return text


def _replaced(lines: Iterable[Line], by: Filter) -> Iterator[Line]:
    for line in lines:
        text = by.replace(line.text)
        if text != line.text and (not line.is_vital or says_as_much(text, line.text)):
            yield Line(text, line.is_vital)
        else:
            yield line


def _summary(lines: Iterable[Line], by: Filter) -> str | None:
    if not by.rules.match_output:
        return None
    texts = []
    size = 0
    for line in _replaced(lines, by):
        size += len(line.text) + 1
        if line.is_vital or size > _MAX_MATCHED_CHARACTERS:
            return None
        texts.append(line.text)
    whole = "\n".join(texts)
    for rule in by.rules.match_output:
        if by.finds([rule.pattern], whole) and not (rule.unless and by.finds([rule.unless], whole)):
            return rule.message
    return None


def _stripped(lines: Iterable[Line], by: Filter, has_succeeded: bool) -> Iterator[Line]:
    held: list[Line] = []
    until = ""
    for line, is_noise in _judged(lines, by):
        if held and until and by.finds([until], line.text):
            held = []
        opened = (each for each in by.rules.headings if by.finds([each.pattern], line.text))
        if heading := next(opened, None):
            held, until = [], heading.until
            if not line.is_vital:
                held = [line]
                continue
        if line.is_vital or not is_noise:
            yield from [*held, line]
            held = []
    # The last step to begin is where the command stopped, or still is.
    if not has_succeeded:
        yield from held


def _judged(lines: Iterable[Line], by: Filter) -> Iterator[tuple[Line, bool]]:
    """Each line, and whether the filter takes it for noise."""
    patterns = by.rules.strip_lines_matching
    block: Block | None = None
    for line in lines:
        if block and by.finds([block.until], line.text):
            block = None
        yield line, by.finds([*patterns, block.lines] if block else patterns, line.text)
        if block is None:
            opened = (each for each in by.rules.strip_within if by.finds([each.after], line.text))
            block = next(opened, None)


def _cut(lines: Iterable[Line], by: Filter) -> Iterable[Line]:
    rules = by.rules
    if wanted := rules.keep_lines_matching:
        lines = (line for line in lines if line.is_vital or by.finds(wanted, line.text))
    if width := rules.truncate_lines_at:
        lines = (_truncated(line, width) for line in lines)
    if rules.head_lines or rules.tail_lines:
        lines = _ends(lines, rules.head_lines, min(rules.tail_lines, _MAX_TAIL_LINES))
    if rules.max_lines:
        lines = _ends(lines, rules.max_lines, 0)
    return lines


def _truncated(line: Line, width: int) -> Line:
    return line if line.is_vital or len(line.text) <= width else Line(f"{line.text[:width]}…")


def _ends(lines: Iterable[Line], head: int, tail: int) -> Iterator[Line]:
    """The first and the last lines, and the vital ones between them."""
    latest: deque[Line] = deque()
    omitted = 0
    for number, line in enumerate(lines):
        if number < head:
            yield line
            continue
        latest.append(line)
        if len(latest) <= tail:
            continue
        oldest = latest.popleft()
        if oldest.is_vital:
            yield from chain(_gap(omitted), [oldest])
            omitted = 0
        else:
            omitted += oldest.stands_for
    yield from chain(_gap(omitted), latest)


def _gap(omitted: int) -> list[Line]:
    return [Line(f"[{counted(omitted, 'line')} omitted]", stands_for=omitted)] if omitted else []


def _folded(lines: Iterable[Line]) -> Iterator[Line]:
    for text, same in groupby(lines, key=lambda line: line.text):
        count = sum(1 for _ in same)
        if not text:
            yield Line("")
        elif count >= _MIN_REPEATS:
            yield Line(f"{text} [{count} times]")
        else:
            yield from [Line(text)] * count


def _joined(lines: Iterable[Line], limit: int) -> str:
    texts = []
    size = -1
    for line in lines:
        size += byte_length(line.text) + 1
        if size > limit:
            raise PassThroughError("too little of it is noise")
        texts.append(line.text)
    return "\n".join(texts).strip("\n")
