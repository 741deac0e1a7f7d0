"""Guess which definitions a mention means, from names alone. Nothing here knows types."""

import os
from functools import cache
from pathlib import Path

import msgspec

from ketch.features.code.facts import VALUE_KINDS, Role
from ketch.features.code.index import File, Index, Reference
from ketch.features.code.languages import key_of
from ketch.features.code.namesakes import NONE, Group, Namesakes, Symbols

_SELVES = ("self", "this", "cls", "Self")
# A name from another file has to be imported.
_IMPORTING = ("python", "script")
# A method is called without naming its object.
_IMPLICIT_SELF = ("java", "c")


class Meaning(msgspec.Struct, frozen=True):
    # What the code around the mention points to.
    likely: Symbols = NONE
    # What it may mean all the same.
    possible: Symbols = NONE

    @property
    def is_plain(self) -> bool:
        """Whether it points to one thing. Overloads count as one."""
        places = ((each.file.id, each.container) for each in self.likely)
        first = next(places, None)
        return first is not None and all(place == first for place in places)


class Resolver:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._namesakes: dict[tuple[str, str], Namesakes] = {}
        self._groups: dict[Symbols, Group] = {}
        self._meanings: dict[tuple[object, ...], Meaning] = {}

    def meaning(self, reference: Reference) -> Meaning:
        file, mention = reference.file, reference.mention
        defined = self._defined(reference.name, file.family)
        if defined.is_empty:
            return Meaning()
        scope: tuple[str, ...] = ()
        is_relative = not mention.receiver or mention.receiver in _SELVES
        if is_relative and (defined.members.all or file.id in defined.local.by_file):
            owner = self._index.owner(reference)
            scope = tuple(key_of(owner.full_name, file.family).split(".")) if owner else ()
        case = (file.id, reference.name, mention.receiver, mention.role, scope)
        if case not in self._meanings:
            work_out = self._of_member if mention.receiver else self._of_bare_name
            self._meanings[case] = work_out(reference, defined, scope)
        return self._meanings[case]

    def _defined(self, key: str, family: str) -> Namesakes:
        if (key, family) not in self._namesakes:
            found = [s for s in self._index.named(key) if s.key == key and s.file.family == family]
            self._namesakes[key, family] = Namesakes(found)
        return self._namesakes[key, family]

    def _of_bare_name(
        self, reference: Reference, defined: Namesakes, scope: tuple[str, ...]
    ) -> Meaning:
        file, free = reference.file, defined.free
        local = defined.local.by_file.get(file.id, NONE)
        if inner := _within(self._group(local), scope):
            return Meaning(inner)
        if file.family in _IMPLICIT_SELF and (own := self._own(file, defined.members, scope)):
            return own
        mentions = self._index.mentions(file, reference.name)
        is_imported = any(mention.role == Role.IMPORT for mention in mentions)
        here = free.by_file.get(file.id, NONE)
        # `const tax = require("./tax")` is an import, more than a definition.
        if here and not (is_imported and all(each.kind in VALUE_KINDS for each in here)):
            return Meaning(here)
        if file.family in _IMPORTING and not is_imported:
            return Meaning(possible=free.all)
        if file.family == "go":  # any other package would be named
            return Meaning(free.by_folder.get(file.folder, NONE))
        if file.family in _IMPLICIT_SELF and not free.all:  # an inherited member
            return Meaning(self._known(file, defined.members), defined.members.all)
        nearest = self._nearest(file, free.all - here if here else free.all)
        if file.family == "python" and not self._may_import(file, nearest.likely):
            return Meaning(possible=free.all)
        return nearest

    def _may_import(self, file: File, symbols: Symbols) -> bool:
        """`from pathlib import Path` means no Path of the project's."""
        for home in {symbol.file for symbol in symbols}:
            is_package = home.path.endswith(b"__init__.py") and file.lies_in(home.folder)
            steps = {home.module, *os.fsdecode(home.folder).split("/")}
            if is_package or self._index.among(file, steps):
                return True
        return False

    def _of_member(
        self, reference: Reference, defined: Namesakes, scope: tuple[str, ...]
    ) -> Meaning:
        file, receiver, role = reference.file, reference.mention.receiver, reference.mention.role
        members, free = defined.members, defined.free
        if receiver in _SELVES and (own := self._own(file, members, scope)):
            return own
        for by_name in (members.by_holder, free.by_holder, free.by_module):
            if receiver in by_name:
                return self._nearest(file, by_name[receiver])
        if role == Role.IMPORT:
            return self._nearest(file, free.all or members.all)
        if not members.all:  # a module may have been given another name, or hand a name on
            is_of_module = role == Role.CALL and receiver not in _SELVES
            return Meaning(possible=free.all if is_of_module else NONE)
        if alike := members.named_like(receiver):
            return Meaning(self._known(file, self._group(alike)) or alike, members.all)
        if reference.name.lower() in _common_methods() and receiver not in _SELVES:
            return Meaning(possible=members.all)
        fallback = members.all if role == Role.CALL else NONE
        return Meaning(self._known(file, members) or fallback, members.all)

    def _own(self, file: File, members: Group, scope: tuple[str, ...]) -> Meaning | None:
        """A member of the type that the code is in. A subclass may override it."""
        own = _within(self._group(members.by_file.get(file.id, NONE)), scope)
        if not (own := own or _within(members, scope)):
            return None
        heirs = self._index.files_mentioning(next(iter(own)).holder) & members.by_file.keys()
        return Meaning(own, NONE.union(*(members.by_file[heir] for heir in heirs)))

    def _known(self, file: File, members: Group) -> Symbols:
        """The members whose types a file defines or mentions."""
        return members.by_file.get(file.id, NONE) | self._mentioned(file, members.by_holder)

    def _mentioned(self, file: File, by_name: dict[str, Symbols]) -> Symbols:
        return NONE.union(*(by_name[name] for name in self._index.among(file, by_name.keys())))

    def _nearest(self, file: File, symbols: Symbols) -> Meaning:
        if len(symbols) < 2:
            return Meaning(symbols)
        group = self._group(symbols)
        if here := group.by_file.get(file.id):
            return Meaning(here)
        group = self._group(self._mentioned(file, group.by_module) or symbols)
        group = self._group(group.by_folder.get(file.folder) or group.all)
        return Meaning(group.outside_tests or group.all, symbols)

    def _group(self, symbols: Symbols) -> Group:
        if symbols not in self._groups:
            self._groups[symbols] = Group(symbols)
        return self._groups[symbols]


def _within(group: Group, scope: tuple[str, ...]) -> Symbols:
    """Those that the innermost part of a scope holds."""
    holders = (name for name in reversed(scope) if name in group.by_holder)
    return group.by_holder.get(next(holders, ""), NONE)


@cache
def _common_methods() -> frozenset[str]:
    """Names that standard libraries use so much that one in a project proves nothing."""
    return frozenset((Path(__file__).parent / "common_methods.txt").read_text("utf-8").split())
