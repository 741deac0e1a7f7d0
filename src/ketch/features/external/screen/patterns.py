"""The table in patterns.toml."""

import re
from pathlib import Path
from typing import Literal

import msgspec

EntryKind = Literal["prompt", "reply", "closing", "spinner", "interruption", "error"]
DialogKind = Literal["permission", "question", "review", "plan", "trust", "bypass", "other"]


class Notes(msgspec.Struct, frozen=True):
    result: re.Pattern[str]
    folded: re.Pattern[str]
    interruption: re.Pattern[str]
    queued: re.Pattern[str]


class KindRow(msgspec.Struct, frozen=True):
    kind: DialogKind
    title: re.Pattern[str]
    option: re.Pattern[str] = re.compile("")
    question: re.Pattern[str] = re.compile("")
    is_numbered: bool = False


class DialogPatterns(msgspec.Struct, frozen=True):
    inner_rule: re.Pattern[str]
    margin: re.Pattern[str]
    cursor: re.Pattern[str]
    number: re.Pattern[str]
    checkbox: re.Pattern[str]
    kinds: list[KindRow]


class Choices(msgspec.Struct, frozen=True):
    allow: re.Pattern[str]
    refuse: re.Pattern[str]
    trust: re.Pattern[str]
    approve_plan: re.Pattern[str]
    change_plan: re.Pattern[str]
    submit: re.Pattern[str]


class Advice(msgspec.Struct, frozen=True):
    pattern: re.Pattern[str]
    advice: str


class Table(msgspec.Struct, frozen=True):
    rule: re.Pattern[str]
    box: re.Pattern[str]
    busy: re.Pattern[str]
    lost_session: re.Pattern[str]
    entries: dict[EntryKind, re.Pattern[str]]
    notes: Notes
    dialog: DialogPatterns
    choices: Choices
    obstacles: list[Advice]
    remedies: list[Advice]


TABLE = msgspec.toml.decode(
    Path(__file__).with_name("patterns.toml").read_bytes(),
    type=Table,
    dec_hook=lambda _kind, written: re.compile(written),
)


def advice_for(text: str, rows: list[Advice]) -> str:
    return next((row.advice for row in rows if row.pattern.search(text)), "")
