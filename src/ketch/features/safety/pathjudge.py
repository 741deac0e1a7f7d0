"""Judge the reading or writing of one resolved path."""

from pathlib import Path

from ketch.config.pathglobs import escaped, lies_in
from ketch.features.safety.places import is_ketchs_own
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Finding, allow_rule


def if_hidden(standing: Standing, path: Path) -> Finding | None:
    rule = standing.workspace.hidden_by(path)
    return Finding.of(rule, standing.workspace.shown(path)) if rule else None


def reading(standing: Standing, tool: str, path: Path) -> Finding:
    if restriction := _restriction(standing, tool, path):
        return restriction
    if standing.bypasses:
        return Finding("allow", "the mode is bypassPermissions")
    if standing.is_own_output(path):
        return Finding("allow", "it is an output that this session stored")
    if any(lies_in(path, folder) for folder in list(standing.workspace.readable)):
        return Finding("allow", "it belongs to a skill that is loaded")
    if is_inside(standing, path):
        return Finding("allow", f"{standing.workspace.shown(path)} is inside the project")
    if allowing := standing.rules.allowing_path(tool, path):
        return Finding.of(allowing[0], str(path))
    remedy = allow_rule("Read", escaped(f"/{path}"))
    return Finding("ask", _why_outside(standing, path), remedy=remedy)


def writing(standing: Standing, tool: str, path: Path) -> Finding:
    if restriction := _restriction(standing, tool, path):
        return restriction
    name, root = standing.workspace.shown(path), standing.workspace.root
    if standing.mode == "plan":
        return Finding("deny", f"plan mode only reads, and this changes {name}")
    if standing.bypasses:
        return Finding("allow", "the mode is bypassPermissions")
    if guarded := if_guarded(standing, path):
        return guarded
    if allowing := standing.rules.allowing_path(tool, path):
        return Finding.of(allowing[0], name)
    written = f"./{path.relative_to(root)}" if lies_in(path, root) else f"/{path}"
    remedy = allow_rule("Edit", escaped(written))
    if not is_inside(standing, path):
        return Finding("ask", _why_outside(standing, path), remedy=remedy)
    if general := standing.rules.for_path(tool, path):
        return Finding.of(general, tool)
    if standing.mode in ("acceptEdits", "auto"):
        return Finding("allow", f"edits inside the project run in {standing.mode} mode")
    return Finding("ask", f"it changes {name}", remedy=remedy)


def if_guarded(standing: Standing, path: Path) -> Finding | None:
    """A rule spares this question only if it names the guarded folder itself."""
    name = standing.guarded.name_in(path)
    if name is None:
        return None
    allowing = standing.rules.allowing_path("Write", path)
    if any(name in (rule.pattern or "").split("/") for rule in allowing):
        return None
    reason = f"{standing.workspace.shown(path)} is among git's or ketch's own files"
    return Finding("ask", reason, is_firm=True)


def is_inside(standing: Standing, path: Path) -> bool:
    is_within = any(lies_in(path, root) for root in standing.workspace.roots)
    return is_within and not is_ketchs_own(standing.config.paths, path)


def _why_outside(standing: Standing, path: Path) -> str:
    if is_ketchs_own(standing.config.paths, path):
        return f"{path} is among ketch's own files"
    return f"{path} is outside the project"


def _restriction(standing: Standing, tool: str, path: Path) -> Finding | None:
    if hidden := if_hidden(standing, path):
        return hidden
    rule = standing.rules.for_path(tool, path)
    if rule is None or rule.behavior == "allow":
        return None
    return Finding.of(rule, tool if rule.is_general else standing.workspace.shown(path))
