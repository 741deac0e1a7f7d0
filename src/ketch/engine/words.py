"""Split text into the words that a search goes by."""

import re
import unicodedata

_CJK = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_MARKS = "\u0300-\u036f\u0900-\u0dff"
_RUN = rf"([{_CJK}]+)|((?:(?![{_CJK}])[^\W_]|[{_MARKS}])+)"
_HUMP = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
_FILLERS = """
a about after all also am an and any anything are as at be been before being but by can could d did
do does doing don for from get gets go got had has have how i if in into is it its just let ll m may
me might must my no not of on or our s shall should so some something t than that the their them
then there these they this those to up us use ve was we were what when where which while who whose
why will with would you your
"""
FILLERS = frozenset(_FILLERS.split())


def of(text: str) -> list[str]:
    """In lower case. An identifier also gives its parts, and a script without spaces its pairs."""
    words = []
    for unspaced, word in re.findall(_RUN, unicodedata.normalize("NFKC", text)):
        if unspaced:
            words += [*unspaced, *(unspaced[at : at + 2] for at in range(len(unspaced) - 1))]
        elif word.islower():
            words.append(word)
        else:
            parts = re.split(_HUMP, word)
            words += [each.lower() for each in ([word, *parts] if parts[1:] else parts)]
    return words


def telling(text: str) -> list[str]:
    """Each once, and without those that any sentence has."""
    return [word for word in dict.fromkeys(of(text)) if word not in FILLERS]
