"""Notice Claude Code's settings, whose deny rules and hooks do nothing until they are imported."""

import os

from ketch.config.layers import PROJECT_FILES, Configuration
from ketch.config.paths import absolute
from ketch.text import counted


def advice(config: Configuration) -> str | None:
    """It blocks."""
    if config.bare:
        return None
    from ketch.features.importing.planning import make_plan

    if changes := make_plan(config.paths, os.environ, ["claude"]).changes:
        settings = counted(len(changes), "setting")
        return f"`ketch import claude` would bring {settings} from Claude Code, not in force here."
    return None


def advice_for_newcomer(config: Configuration) -> str | None:
    """Only where Claude Code has a settings file and ketch has none. It blocks."""
    paths = config.paths
    pairs = [(absolute("~/.claude"), paths.home), (paths.project / ".claude", paths.project_config)]
    for theirs, ours in pairs:
        has_theirs = any(os.path.lexists(theirs / name) for name in PROJECT_FILES.values())
        if has_theirs and not any(os.path.lexists(ours / name) for name in PROJECT_FILES.values()):
            return advice(config)
    return None
