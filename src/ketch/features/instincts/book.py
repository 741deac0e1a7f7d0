"""instincts.json: a project's instincts. This is a stored format. Everything here blocks."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from ketch.config import jsonc, userfiles
from ketch.config.paths import Paths, absolute, make_private_folder
from ketch.config.safewrite import replace_content, write_lock
from ketch.engine.runtime import Category, Lesson
from ketch.errors import UsageError
from ketch.features.instincts.feature import FILE_NAME
from ketch.features.instincts.noticing import overrules

T = TypeVar("T")
VERSION = 1
MAX_INSTINCTS = 500
FIRST_CONFIDENCE = 0.5
STEP = 0.1
PRUNED_BELOW = 0.2
UNUSED_DAYS = 30
_DAY = 86_400


class Instinct(msgspec.Struct, rename="camel"):
    pattern: str
    response: str
    category: Category = "convention"
    # As it was when it was last used.
    confidence: float = FIRST_CONFIDENCE
    used_at: float = msgspec.field(default_factory=time.time)

    def confidence_now(self) -> float:
        """After 30 days without use, it falls a step at once and then one a week."""
        overdue_days = (time.time() - self.used_at) / _DAY - UNUSED_DAYS
        return round(self.confidence - STEP * max(0, math.ceil(overdue_days / 7)), 2)

    def use(self, change: float = 0) -> None:
        self.confidence = round(min(1.0, self.confidence_now() + change), 2)
        self.used_at = round(time.time())


class _Book(msgspec.Struct):
    version: int = VERSION
    instincts: list[Instinct] = []


def path_of(paths: Paths) -> Path:
    return paths.project_home() / FILE_NAME


def load(paths: Paths) -> list[Instinct]:
    """Those that have not faded, the surest first."""
    path = path_of(paths)
    root = jsonc.parse(userfiles.read_text(path) or "", str(path))
    try:
        book = msgspec.convert(root.value, _Book) if root else _Book()
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is damaged ({error}). Fix it, or delete it.") from error
    if book.version > VERSION:
        raise UsageError(f"{path} was written by a newer ketch. Upgrade ketch.")
    return _alive(book.instincts)


def change(paths: Paths, work: Callable[[list[Instinct]], T]) -> T:
    path = absolute(path_of(paths))
    make_private_folder(path.parent)
    try:
        with write_lock(path):
            instincts = load(paths)
            result = work(instincts)
            data = msgspec.json.encode(_Book(VERSION, _alive(instincts)))
            replace_content(path, msgspec.json.format(data) + b"\n", 0o600)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    return result


def learn(instincts: list[Instinct], lesson: Lesson) -> bool:
    """False if it was known, which confirms it."""
    for known in instincts:
        if known.response.casefold() == lesson.response.casefold():
            known.use(STEP)
            return False
    instincts[:] = [each for each in instincts if not overrules(lesson.response, each.response)]
    instincts.append(
        Instinct(lesson.pattern, lesson.response, lesson.category, used_at=round(time.time()))
    )
    return True


def forget(instincts: list[Instinct], lessons: list[Lesson]) -> None:
    responses = {lesson.response for lesson in lessons}
    instincts[:] = [each for each in instincts if each.response not in responses]


def _alive(instincts: list[Instinct]) -> list[Instinct]:
    alive = [each for each in instincts if each.confidence_now() >= PRUNED_BELOW]
    return sorted(alive, key=lambda each: (-each.confidence_now(), -each.used_at))[:MAX_INSTINCTS]
