"""Find the memories that a question is about. It blocks."""

from ketch.engine import words
from ketch.features.memory.files import Stored
from ketch.features.memory.index import Index

CANDIDATES = 20
MAX_WORDS = 200


def candidates(index: Index, query: str) -> list[Stored]:
    terms = (words.telling(query) or words.of(query))[:MAX_WORDS]
    if not terms:
        return []
    # Each is quoted, and holds no quote, so nothing in a query is syntax.
    found = index.matching(" OR ".join(f'"{term}"' for term in terms), 2 * CANDIDATES)
    return [stored for stored, _ in found[:CANDIDATES]]
