"""opencode asks about next to nothing as it comes, so it is told to through its environment."""

import json
from pathlib import Path

from ketch.features.external.program import Setup

_ASKED = ("read", "grep", "glob", "edit", "bash", "webfetch", "websearch")


def is_run_by(setup: Setup) -> bool:
    return any(Path(word).name.startswith("opencode") for word in setup.profile.command)


def environment(setup: Setup) -> dict[str, str]:
    """It blocks."""
    asked = [*_ASKED, *(f"{name}_*" for name in setup.profile.mcp_servers)]
    # Its subagents' questions never come over ACP, so it would wait for ever.
    own = {"OPENCODE_PERMISSION": json.dumps(dict.fromkeys(asked, "ask") | {"task": "deny"})}
    # Or one refusal would end its turn.
    config: dict[str, object] = {"experimental": {"continue_loop_on_deny": True}}
    if takes_prompt(setup):
        prompt = setup.scratch / "prompt.md"
        prompt.write_text(setup.system_prompt, encoding="utf-8")
        config["instructions"] = [str(prompt)]
    if not setup.is_project_trusted:  # or the project's plugins would run
        own["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(config)} | setup.environ | own


def takes_prompt(setup: Setup) -> bool:
    return is_run_by(setup) and "OPENCODE_CONFIG_CONTENT" not in setup.environ
