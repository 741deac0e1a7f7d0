"""Find the memories that a question is about. It blocks."""

import time

from ketch.engine import words
from ketch.features.memory.files import Stored
from ketch.features.memory.index import Index
from ketch.features.memory.meaning import Model

CANDIDATES = 20
MAX_WORDS = 200
# Of a search, for memories that have no vector yet. The rest are found by their words meanwhile.
EMBEDDING_SECONDS = 3.0
_BY_WORDS = 200
# The best by words are always among them: the model knows no identifier, and only English.
_SURE_BY_WORDS = 2
_UNRELATED_BELOW = 0.15
# What the first place by words adds to a closeness, and the place at which that has halved.
_BONUS, _HALF_AT = 0.05, 10


def candidates(index: Index, query: str, model: Model | None) -> list[Stored]:
    terms = (words.telling(query) or words.of(query))[:MAX_WORDS]
    if not terms:
        return []
    # Each is quoted, and holds no quote, so nothing in a query is syntax.
    ranked = index.matching(" OR ".join(f'"{term}"' for term in terms), _BY_WORDS)
    if model is not None:
        ranked = _with_meaning(index, query, model, ranked)
    return index.stored(ranked, CANDIDATES)


def embed(index: Index, model: Model, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for number, entry in index.without_vector():
        if time.monotonic() > deadline:
            return
        index.keep_vector(number, model.vector_of(entry))


def _with_meaning(index: Index, query: str, model: Model, by_words: list[int]) -> list[int]:
    embed(index, model, EMBEDDING_SECONDS)
    vectors = index.vectors()
    close = dict(zip(vectors, model.closeness(query, list(vectors.values())), strict=True))
    scores = {number: each for number, each in close.items() if each >= _UNRELATED_BELOW}
    best = max(close.values(), default=0)
    for at, number in enumerate(by_words):
        share = _HALF_AT / (_HALF_AT + at)
        scores[number] = close.get(number, best * share) + _BONUS * share
    ranked = sorted(scores, key=lambda number: -scores[number])
    lost = [number for number in by_words[:_SURE_BY_WORDS] if number not in ranked[:CANDIDATES]]
    room = CANDIDATES - len(lost)
    return list(dict.fromkeys([*ranked[:room], *lost, *ranked[room:]]))
