"""A list of choices that has taken the place of the prompt box."""

import re
import textwrap

import msgspec

from ketch.features.external.screen.patterns import TABLE, DialogKind

_PATTERNS = TABLE.dialog
_CURSOR_WIDTH = 2


class Option(msgspec.Struct, frozen=True):
    label: str
    number: int | None = None
    # None unless several may be chosen.
    is_ticked: bool | None = None


class Dialog(msgspec.Struct, frozen=True):
    kind: DialogKind
    title: str
    # The command, the diff or the plan, as far as it is shown.
    subject: str
    question: str
    options: list[Option]
    # The index of the option at the cursor. One beyond the last is the button below them.
    selected: int

    def index_of(self, label: re.Pattern[str]) -> int | None:
        return next((at for at, each in enumerate(self.options) if label.search(each.label)), None)

    def is_same_as(self, other: "Dialog | None") -> bool:
        """Whatever has been typed or selected in it, and however wide the window is."""
        return other is not None and self._wording() == other._wording()

    def _wording(self) -> str:
        return squeezed(self.subject + self.question)


def squeezed(text: str) -> str:
    return "".join(text.split())


def read(rows: list[str]) -> Dialog | None:
    rules = [at for at, row in enumerate(rows) if TABLE.rule.match(row)]
    inner = [at for at, row in enumerate(rows) if _PATTERNS.inner_rule.match(row)]
    if not rules:
        return None
    top, foot = rules[-1], max([rules[-1], *inner]) + 1
    found = _options(rows[foot:])
    if found is None:
        return None
    first, options, selected = found
    # A plan has a rule of its own above its choices.
    if len(rules) > 1 and inner and inner[-1] < top and not any(rows[inner[-1] + 1 : top]):
        top = max((at for at in rules if at < inner[-1]), default=top)
    inner = [at for at in inner if at > top]
    quoted = rows[inner[0] + 1 : inner[-1]] if inner else []
    subject = "\n".join(_PATTERNS.margin.sub("", row, count=1) for row in quoted)
    title_at = next(at for at in range(top + 1, len(rows)) if rows[at].strip())
    title = rows[title_at].strip()
    question = textwrap.dedent("\n".join(rows[max(foot, title_at + 1) : foot + first])).strip()
    return Dialog(_kind(title, question, options), title, subject, question, options, selected)


def _options(rows: list[str]) -> tuple[int, list[Option], int] | None:
    """Where they begin, what they are, and which is selected."""
    cursors = [(at, found) for at, row in enumerate(rows) if (found := _PATTERNS.cursor.match(row))]
    if not cursors:
        return None
    # The last, since the question above may quote one.
    cursor, column = cursors[-1][0], len(cursors[-1][1][1]) + _CURSOR_WIDTH
    labels = {
        at: row[column:]
        for at, row in enumerate(rows)
        if row[column:][:1].strip() and (at == cursor or not row[:column].strip())
    }
    is_on_button = cursor not in labels
    if is_on_button:
        boxes = [at for at in labels if at < cursor and _option(labels[at]).is_ticked is not None]
        if not boxes:
            return None
        cursor = boxes[-1]
    if _PATTERNS.number.match(labels[cursor]):
        places = [at for at in labels if _PATTERNS.number.match(labels[at])]
        ones = [at for at in places if at <= cursor and labels[at].startswith("1. ")]
        places = [at for at in places if at >= max(ones, default=0)]
    else:
        places = [at for at in labels if all(rows[min(at, cursor) : max(at, cursor)])]
    selected = len(places) if is_on_button else places.index(cursor)
    return places[0], [_option(labels[at]) for at in places], selected


def _option(label: str) -> Option:
    number = _PATTERNS.number.match(label)
    label = label[number.end() :] if number else label
    box = _PATTERNS.checkbox.match(label)
    label = label[box.end() :] if box else label
    return Option(label, int(number[1]) if number else None, box[1] != " " if box else None)


def _kind(title: str, question: str, options: list[Option]) -> DialogKind:
    last_paragraph = question.rpartition("\n\n")[2]
    for row in _PATTERNS.kinds:
        has_option = any(row.option.search(each.label) for each in options)
        has_numbers = options[0].number is not None or not row.is_numbered
        is_worded_so = row.title.search(title) and row.question.search(last_paragraph)
        if is_worded_so and has_option and has_numbers:
            return row.kind
    return "other"
