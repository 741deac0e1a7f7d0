#!/usr/bin/env python3
"""A ketch plugin. In ~/.ketch/plugins, it is /todos and the tool plugin_todos."""

import json
import subprocess
import sys

SCHEMA = {
    "type": "object",
    "properties": {
        "args": {"type": "string", "description": "Folders or files. Default: all."},
        "word": {"type": "string", "description": "The mark to count. Default: TODO."},
    },
}
ANSWERS = {
    "--describe": "Count the TODO marks in each file that git tracks.",
    "--schema": json.dumps(SCHEMA),
    "--instructions": "Use it to choose where to clean up, and then read only those files.",
}


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] in ANSWERS:
        print(ANSWERS[arguments[0]])
        return 0
    word = json.load(sys.stdin).get("word", "TODO")
    code = subprocess.call(["git", "grep", "--count", "-I", "-F", "-e", word, "--", *arguments])
    if code == 1:  # how grep says that nothing matches
        print(f"No {word} marks.")
        return 0
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
