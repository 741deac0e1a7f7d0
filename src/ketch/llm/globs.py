"""Match model names against globs."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    # Compiling every glob of the data files would add milliseconds to each start.
    likely = (each for each in patterns if name.startswith(re.split(r"[*?[]", each)[0]))
    return any(fnmatchcase(name, pattern) for pattern in likely)
