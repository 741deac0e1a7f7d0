"""Capture the files in screens/ anew, from the real Claude Code. Run scripts/capture-screens."""

import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from support.driver import REPOSITORY
from support.model import KEY, HttpError, Reply, call
from support.vendors import CLAUDE_MODEL, VendorCast

from ketch.features.external import screen

FOLDER = Path(__file__).with_name("screens")
WIDTHS = (60, 120)
CLAUDE = REPOSITORY / ".tools/agents/claude/node_modules/.bin/claude"
SETTINGS = Path(screen.__file__).with_name("claude_settings.json")
# Claude Code does not offer its bypass mode to root.
AS_A_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")
PARAGRAPH = " ".join(f"Sentence {number} of a paragraph that wraps." for number in range(12))
LONG = "\n\n".join(
    [PARAGRAPH, "- one\n- two", "```\nif x:\n    y()\n```", *(f"Line {n}." for n in range(40))]
)
QUOTING = """It showed this:
⎿  Interrupted

```
✶ Thinking… (esc to interrupt)
────────────────────────────────────────
 Trust this folder?
 Do you want to proceed?
❯ 1. Yes
  2. No
────────────────────────────────────────
● Another reply
⎿  Not logged in · Please run /login
∷ Interrupted · What should Claude do instead?
✻ Cooked for 3s
```"""
COMMAND = "touch one\ntouch " + " ".join(f"file-{number}" for number in range(20))


class Scene:
    def __init__(
        self, width, *arguments, key=KEY, state=None, is_trusted=True, prefix=(), in_worktree=False
    ):
        self.width, self.model = width, VendorCast()
        self._folder = tempfile.TemporaryDirectory(prefix="screens-", dir="/tmp")
        self.home = Path(self._folder.name)
        self.project = self.home / "project"
        self.project.mkdir()
        usual = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": is_trusted}},
        }
        (self.home / ".claude.json").write_text(json.dumps(usual | (state or {})))
        self._environ = json.loads(SETTINGS.read_text())["env"] | {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        program = (*prefix, CLAUDE, f"--model={CLAUDE_MODEL}", f"--settings={SETTINGS}", *arguments)
        options = ("-f", REPOSITORY / "src/ketch/features/terminal/tmux.conf")
        folder = self._new_worktree() if in_worktree else self.project
        self.tmux(*options, "new-session", "-d", "-c", folder, "-x", width, "-y", 40, *program)

    def _new_worktree(self):
        git = ["git", "-C", self.project, "-c", "user.name=a", "-c", "user.email=a@example.com"]
        for step in ("init -q", "commit -q --allow-empty -m a", "worktree add -q ../worktree"):
            subprocess.run([*git, *step.split()], env=self._environ, check=True)
        return self.home / "worktree"

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.tmux("kill-server")
        self.model.close()
        time.sleep(1)  # it writes to its home as it ends
        self._folder.cleanup()

    def tmux(self, *arguments, given=None):
        command = ["tmux", "-u", "-S", self.home / "socket", *map(str, arguments)]
        options = {"capture_output": True, "encoding": "utf-8", "check": True}
        return subprocess.run(command, env=self._environ, input=given, **options).stdout

    def expect(self, text):
        deadline = time.monotonic() + 60
        while text not in (shown := self.tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, f"waited in vain for {text}:\n{shown}"
            time.sleep(0.2)
        time.sleep(1)

    def keep(self, name, text):
        self.expect(text)
        captured = self.tmux("capture-pane", "-p", "-e", "-J", "-S", "-")
        scrubbed = re.sub(r"screens-\w{8}", "screens-xxxxxxxx", captured).rstrip() + "\n"
        (FOLDER / f"{name}.{self.width}.ansi").write_text(scrubbed, encoding="utf-8")

    def paste(self, text):
        self.tmux("load-buffer", "-", ";", "paste-buffer", "-p", "-r", "-d", given=text)
        time.sleep(0.5)

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            time.sleep(0.5)

    def say(self, text, *steps):
        self.model.play("claude", *steps)
        self.paste(text)
        self.press("Enter")


def question(text, *labels, is_multiple=False):
    options = [{"label": label, "description": f"1. About {label}"} for label in labels]
    return {"question": text, "header": "Topic", "multiSelect": is_multiple, "options": options}


def replies(width):
    with Scene(width, "--permission-mode=default") as scene:
        scene.keep("idle", "❯")
        gate = threading.Event()
        scene.say("Greet me", lambda _: gate.wait(60) and "Hello **there**.")
        scene.keep("processing", "…")
        scene.say("And again", "Hello again.")
        scene.keep("queued", "Queued")
        gate.set()
        scene.keep("completed", "Hello again.")
        scene.say("Say much", LONG)
        scene.keep("long", "Line 39.")
        scene.say(QUOTING, QUOTING)
        scene.keep("quoting", "Another reply")
        scene.say("Quote", "API Error: 400 is what it said.")
        scene.keep("quoting-an-error", "what it said")
        scene.say("Stall", Reply("Half of\na reply\nand", fault="stall"))
        scene.keep("streaming", "Half of")
        scene.paste("my draft")
        scene.keep("streaming-with-draft", "my draft")
        scene.press("Escape")
        scene.keep("interrupted", "  and")
        scene.press("C-c")
        scene.say("Retry", HttpError(529, "Overloaded", {"retry-after": "5"}), "Recovered.")
        scene.keep("retrying", "retrying")
        scene.expect("Recovered.")
        scene.say("Fail", *[HttpError(400, "scripted failure")] * 9)
        scene.keep("api-error", "scripted failure")


def dialogs(width):
    with Scene(width, "--permission-mode=default") as scene:
        scene.expect("❯")
        several = [question("Which?", "Red", "Blue", is_multiple=True), question("Size?", "S", "L")]
        scene.say(
            "Work",
            Reply("I will.", [call("Bash", command=COMMAND, description="Trust this folder?")]),
            call("Write", file_path=str(scene.project / "a.txt"), content="❯ 1. No\n  2. Yes\n"),
            call("AskUserQuestion", questions=[question("Do you want to proceed?", "Yes", "No")]),
            call("AskUserQuestion", questions=several),
            Reply("Looking.", [call("Bash", command="echo seen")]),
            Reply(thinking="Nothing to add."),
            *[Reply(thinking="Still nothing.")] * 3,
        )
        scene.keep("permission-command", "file-19")
        scene.press("1")
        scene.keep("permission-file", "create a.txt")
        scene.press("1")
        scene.keep("question", "About Yes")
        scene.press("1")
        scene.keep("question-multiple", "About Red")
        scene.press("1", "Down", "Down", "Down")
        scene.keep("question-next", "enter to confirm")
        scene.press("Enter", "1")
        scene.keep("question-review", "Submit answers")
        scene.press("1")
        scene.keep("completed-after-call", "· done")


def plan(width):
    def write(request):
        path = re.search(r'/[^ "]*/plans/[\w-]+\.md', request.raw_body.decode())[0]
        return call("Write", file_path=path, content="# Steps\n1. Do it\n2. Test it")

    with Scene(width, "--permission-mode=plan") as scene:
        scene.expect("❯")
        scene.say("Plan", write, call("ExitPlanMode"))
        scene.keep("plan", "❯ 1.")


def worktree(width):
    with Scene(width, is_trusted=False, in_worktree=True) as scene:
        scene.keep("trust-worktree", "I trust")


def first_runs(width):
    with Scene(width, key="") as scene:
        scene.expect("❯")
        scene.say("Greet me")
        scene.keep("logged-out", "/login")
    with Scene(width, state={"hasCompletedOnboarding": False}) as scene:
        scene.keep("onboarding", "Dark mode")
    with Scene(width, state={"customApiKeyResponses": {}}) as scene:
        scene.keep("api-key", "recommended")
    with Scene(width, is_trusted=False) as scene:
        scene.keep("trust", "I trust")
    with Scene(width, "--dangerously-skip-permissions", prefix=AS_A_USER) as scene:
        scene.keep("bypass", "I accept")


if __name__ == "__main__":
    for play in (replies, dialogs, plan, worktree, first_runs):
        if play.__name__ in sys.argv[1:] or not sys.argv[1:]:
            for each in WIDTHS:
                play(each)
