"""The project's files, and what each may hold after the calls that the model has made."""

import os
import subprocess

from verdict import require

NAMES = ["plain.txt", "script.txt", "linked.txt"]
END = "THE END\n"
_MODES = {"plain.txt": 0o644, "script.txt": 0o755, "linked.txt": 0o600}


def text_of(label, lines):
    return "".join(f"{label} line {number}".ljust(60, ".") + "\n" for number in range(lines))


def _changed(text, given):
    if "content" in given:
        return given["content"]
    return text.replace(given["old_string"], given["new_string"])


class Files:
    def __init__(self, project):
        self._project = project
        self._known = {name: text_of(name, 20) + END for name in NAMES}
        self._ever = {name: {hash(text)} for name, text in self._known.items()}
        self._asked = []
        self._started = {}
        self._outcomes = []

    def create(self):
        for name, text in self._known.items():
            (self._project / name).write_text(text)
            (self._project / name).chmod(_MODES[name])
        os.link(self._project / "linked.txt", self._project / "other-name.txt")
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            who = ["-c", "user.name=soak", "-c", "user.email=soak@example.com"]
            environ = {"PATH": os.environ["PATH"]}
            subprocess.run(["git", *who, *command], cwd=self._project, env=environ, check=True)

    def asked(self, given):
        """Of a Write or an Edit in a reply that was sent whole. No other may run."""
        self._asked.append(given)

    def take(self, event):
        if event["type"] == "tool_started":
            self._started[event["call_id"]] = event["input"]
        elif event["type"] == "tool_finished":
            self._outcomes.append((self._started.pop(event["call_id"], None), event))

    def check(self, was_killed):
        for name in NAMES:
            possible = {self._known[name]}
            for given in self._asked:
                if given["file_path"] == name:
                    possible = self._after(given, possible)
                    self._ever[name] |= set(map(hash, possible))
            self._known[name] = text = self._read(name)
            require(text in possible, f"damaged file: {name} holds {text[:70]!r}...{text[-70:]!r}")
        for draft in self._project.glob(".ketch-*"):
            require(was_killed, f"damaged file: {draft.name} was left in the project")
            draft.unlink()
        self._asked, self._outcomes, self._started = [], [], {}

    def check_undone(self):
        for name in NAMES:
            self._known[name] = text = self._read(name)
            require(hash(text) in self._ever[name], f"damaged file: {name} after /undo")

    def _after(self, given, before):
        after = {_changed(text, given) for text in before}
        event = next((event for each, event in self._outcomes if each == given), None)
        if event is None or "Interrupted" in event["text"]:
            return before | after
        return before if event["is_error"] else after

    def _read(self, name):
        path = self._project / name
        require(path.exists(), f"damaged file: {name} is gone")
        status = path.stat()
        require(status.st_mode & 0o777 == _MODES[name], f"damaged file: the mode of {name}")
        require(name != "linked.txt" or status.st_nlink == 2, "damaged file: a link was broken")
        return path.read_bytes().decode(errors="replace")
