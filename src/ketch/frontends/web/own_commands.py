"""The commands that the page carries out itself. static/commands.js is the other side."""

from ketch.engine.slash import CommandInfo

OWN = [
    CommandInfo("copy", "Copy the last reply, or its last code", "[code]"),
    CommandInfo("theme", "Switch between light and dark", "[light|dark]"),
]
