"""What a line that a person typed asks for, besides being a prompt. It looks at the disk."""

import os
import re
from collections.abc import Collection
from pathlib import Path

MAX_MENTIONS = 20
_MENTION = r'(?<![^\s(\[])@(?:"([^"\n]+)"|(\S+))'


def is_command(text: str, known: Collection[str]) -> bool:
    """`/tmp is full` and `/etc/hosts has a typo` are prompts."""
    word = re.match(r"/([\w?:-]+)(?:\s|$)", text)
    return word is not None and (word[1].lower() in known or not os.path.lexists(f"/{word[1]}"))


def mentions(text: str, cwd: Path) -> list[str]:
    """The files and folders that it names with @. A handle or a decorator names none."""
    found = []
    for quoted, bare in re.findall(_MENTION, text):
        names = [quoted] if quoted else [bare, bare.rstrip(".,;:!?)]'\"")]
        existing = [name for name in names if name and _exists(name, cwd)]
        found += existing[:1]
    return list(dict.fromkeys(found))[:MAX_MENTIONS]


def as_mention(name: str) -> str:
    return f'@"{name}"' if re.search(r"\s", name) else f"@{name}"


def _exists(name: str, cwd: Path) -> bool:
    # Unlike Path's, these answer for an unknown ~user and for a name that is too long.
    return "\0" not in name and os.path.exists(cwd / os.path.expanduser(name))  # noqa: PTH110, PTH111
