"""Sum up a JSON value as the paths in it, with the items of each array taken together."""

from collections.abc import Iterator

from ketch.features.data import pointers
from ketch.features.data.json_nodes import Branch, Node, Number, as_branch
from ketch.features.data.showing import NAME_WIDTH, Display
from ketch.features.data.values import Profile, kind_of
from ketch.text import byte_length, counted

SAMPLED_PER_PATH = 20_000
_SAMPLED_IN_ALL = 300_000
# What a path still gets once the whole sample is spent.
_LEAST_PER_PATH = 200
_MAX_PATHS = 1000
# An object with more keys is a lookup table, whose further values are taken together.
_MAX_KEYS = 60
_MAX_DEPTH = 12


class Shape:
    def __init__(self) -> None:
        self.profile = Profile()
        self.count = 0
        self.is_sampled = False
        self.is_cut = False
        self.sizes: set[int] = set()
        self.members: dict[str, Shape] = {}
        # The items of arrays, and the members that got no path of their own.
        self.rest: Shape | None = None


class Survey:
    def __init__(self, keys: list[str]) -> None:
        self.root = Shape()
        self._keys = keys
        self.keys_met: set[str | int] = set()
        self._values = 0
        self._paths = 0

    def add(self, node: Node) -> None:
        self._add(self.root, node, 0, bool(self._keys))

    def _add(self, shape: Shape, node: Node, depth: int, is_filtered: bool) -> None:
        allowed = SAMPLED_PER_PATH if self._values < _SAMPLED_IN_ALL else _LEAST_PER_PATH
        if shape.count >= allowed:
            shape.is_sampled = True
            return
        shape.count += 1
        self._values += 1
        branch = as_branch(node)
        if branch is None:
            _add_scalar(shape.profile, node)
            return
        shape.profile.add("object" if branch.is_object else "array")
        size = self._add_children(shape, branch, depth, is_filtered)
        if not branch.is_object or shape.rest is not None or shape.is_cut:
            shape.sizes = {min(shape.sizes | {size}), max(shape.sizes | {size})}

    def _add_children(self, shape: Shape, branch: Branch, depth: int, is_filtered: bool) -> int:
        size = 0
        for key, child in branch.children:
            size += 1
            if is_filtered and branch.is_object:
                if key not in self._keys:
                    continue
                self.keys_met.add(key)
            below = self._below(shape, key) if depth < _MAX_DEPTH else None
            if below is None:
                shape.is_cut = True
            else:
                self._add(below, child, depth + 1, is_filtered and not branch.is_object)
        return size

    def _below(self, shape: Shape, key: str | int) -> Shape | None:
        if isinstance(key, str) and key in shape.members:
            return shape.members[key]
        is_named = isinstance(key, str) and len(shape.members) < _MAX_KEYS and len(key) < 1000
        if not is_named and shape.rest is not None:
            return shape.rest
        if self._paths >= _MAX_PATHS:
            return None
        self._paths += 1
        below = Shape()
        if is_named:
            shape.members[str(key)] = below
        else:
            shape.rest = below
        return below

    def lines(self, display: Display, start: list[str]) -> list[str]:
        """If they do not all fit, the shallowest paths are kept."""
        rows = list(_rows(self.root, start, display, False, start[-1] if start else ""))
        room = display.room
        kept = set()
        for at in sorted(range(len(rows)), key=lambda at: rows[at][0]):
            room -= byte_length(rows[at][1]) + 1
            if room < 0:
                break
            kept.add(at)
        lines = [rows[at][1] for at in sorted(kept)]
        if len(kept) < len(rows):
            lines.append(f"[{counted(len(rows) - len(kept), 'more path')}. Pass a pointer.]")
        return lines


def _add_scalar(profile: Profile, node: Node) -> None:
    if isinstance(node, Number):
        kind = kind_of(node)
        profile.add(kind if kind in ("integer", "decimal") else "other number", node)
    elif isinstance(node, str):
        profile.add("string", node or '""')
    elif node is None:
        profile.add("null")
    else:
        profile.add("boolean", "true" if node else "false")


def _rows(
    shape: Shape, steps: list[str], display: Display, is_sampled: bool, label: str, among: int = 0
) -> Iterator[tuple[int, str]]:
    is_sampled = is_sampled or shape.is_sampled
    parts = [shape.profile.describe(display, label)]
    if shape.sizes:
        parts.append("length " + " to ".join(map(str, sorted(shape.sizes))))
    if shape.count < among:
        parts.append(f"in {shape.count} of {among}")
    if shape.is_cut:
        parts.append("more inside")
    mark = f" (sampled: first {shape.count})" if is_sampled else ""
    path = pointers.written([display.text(step, NAME_WIDTH) for step in steps])
    yield len(steps), f"{path or 'root'}: {'; '.join(parts)}{mark}"
    objects = shape.profile.kinds["object"]
    for key, member in shape.members.items():
        among = 0 if member.is_sampled else objects
        yield from _rows(member, [*steps, key], display, is_sampled, key, among)
    if shape.rest is not None:
        yield from _rows(shape.rest, [*steps, "*"], display, is_sampled, label)
