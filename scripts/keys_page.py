"""Print docs/keys.md from the default bindings: python scripts/keys_page.py > docs/keys.md"""

from ketch.frontends.tui.keys import actions, keyfile
from ketch.frontends.tui.keys.keymap import Keymap

_HEADINGS = {
    "global": "Everywhere",
    "prompt": "At the prompt",
    "normal": "In vim's normal mode",
    "transcript": "In the transcript",
    "dialog": "In a dialog",
}


def page() -> str:
    lines = [
        "# Keys",
        "",
        "These are the [terminal UI](terminal.md)'s defaults. Each heading ends with the context,",
        "and each row with the action, that you name to [rebind](terminal.md#key-bindings) it.",
    ]
    bound = set()
    for context, bindings in Keymap(keyfile.defaults()).by_context().items():
        lines += ["", f"## {_HEADINGS[context]}: `{context}`", ""]
        lines += ["| Keys | Effect | Action |", "|---|---|---|"]
        for action, keys in bindings.items():
            shown = ", ".join(f"`{each}`" for each in keys)
            lines.append(f"| {shown} | {actions.describe(action)} | `{action}` |")
        bound |= set(bindings)
    if unbound := [f"`{action}`" for action in actions.ACTIONS if action not in bound]:
        lines += ["", f"No key is bound to {', '.join(unbound)}."]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
