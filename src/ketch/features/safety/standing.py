"""All that a verdict depends on, besides the call."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from ketch.config.layers import Configuration
from ketch.config.settings import PermissionMode
from ketch.engine.registry import Limit
from ketch.engine.workspace import Workspace
from ketch.features.safety.places import Guarded
from ketch.features.safety.rulebook import RuleBook


class Standing(msgspec.Struct):
    config: Configuration
    workspace: Workspace
    rules: RuleBook
    guarded: Guarded
    mode: PermissionMode
    is_trusted: bool
    # True for the session's own stored outputs.
    is_own_output: Callable[[Path], bool]
    limits: list[Limit] = []

    @classmethod
    def of(
        cls,
        config: Configuration,
        workspace: Workspace,
        is_own_output: Callable[[Path], bool] = lambda _path: False,
    ) -> "Standing":
        rules, guarded = RuleBook(config), Guarded(config.paths)
        mode = config.settings.permission_mode
        return cls(config, workspace, rules, guarded, mode, config.trusted, is_own_output)

    def follow_workspace(self) -> None:
        """In a worktree, that is the project, and the main checkout is outside it."""
        root = self.workspace.root
        if root != self.config.paths.project:
            paths = msgspec.structs.replace(self.config.paths, project=root)
            self.config, self.guarded = (
                msgspec.structs.replace(self.config, paths=paths),
                Guarded(paths),
            )
            self.rules.move_to(root)

    @property
    def bypasses(self) -> bool:
        return self.mode == "bypassPermissions"
