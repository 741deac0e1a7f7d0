"""The registers, and the rules for which of them a yank or a delete fills."""

import string

import msgspec

UNNAMED = '"'
BLACK_HOLE = "_"
SMALL_DELETE = "-"
NAMES = frozenset(string.ascii_letters + string.digits + UNNAMED + BLACK_HOLE + SMALL_DELETE)


class Clip(msgspec.Struct, frozen=True):
    """A register's content. Whole lines leave out their last line break."""

    text: str
    linewise: bool = False


class Registers:
    def __init__(self) -> None:
        self._clips: dict[str, Clip] = {}
        # The unnamed register holds nothing of its own: it points at the one written last.
        self._latest = "0"

    def get(self, name: str) -> Clip | None:
        if name == BLACK_HOLE:
            return Clip("")
        return self._clips.get(self._latest if name in ("", UNNAMED) else name.lower())

    def yanked(self, name: str, clip: Clip) -> None:
        if name != BLACK_HOLE:
            self._store("0" if name in ("", UNNAMED) else name, clip)

    def deleted(self, name: str, clip: Clip, always_numbered: bool = False) -> None:
        if name == BLACK_HOLE:
            return
        if name:
            self.yanked(name, clip)
        small = not clip.linewise and "\n" not in clip.text
        if always_numbered or not small:
            self._shift_numbered()
            self._clips["1"] = clip
            if not name.isupper():
                self._latest = "1"
        if small and not name:
            self._store(SMALL_DELETE, clip)

    def _store(self, name: str, clip: Clip) -> None:
        self._latest = name.lower()
        held = self._clips.get(self._latest)
        if name.isupper() and held is not None:
            linewise = held.linewise or clip.linewise
            clip = Clip(held.text + ("\n" if linewise else "") + clip.text, linewise)
        self._clips[self._latest] = clip

    def _shift_numbered(self) -> None:
        self._clips.pop("9", None)
        for number in range(8, 0, -1):
            if str(number) in self._clips:
                self._clips[str(number + 1)] = self._clips.pop(str(number))
