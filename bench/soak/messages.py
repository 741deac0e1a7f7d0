"""Every prompt and steer, what ketch said of it, and whether the ledger and the model agree."""

import re
from collections import Counter

from verdict import require

MARK = re.compile(r"message-(\d+)-end")
# `sent` and `queued` are no promise yet. A kill leaves such a message `cut off`.
_UNSETTLED = ("sent", "started", "queued")
_NOT_STORED = "before the prompt was stored"


def numbers_in(text):
    return [int(number) for number in MARK.findall(text)]


class Messages:
    def __init__(self):
        self.states = {}
        self._reached = set()
        self._undone = set()
        self._prompt = None
        self.is_turn_open = False

    def new(self):
        number = len(self.states) + 1
        self.states[number] = "sent"
        return f"Do message-{number}-end, s'il vous plaît."

    def refused(self, text):
        self._set(text, "refused")

    def reached_model(self, text):
        self._reached.update(numbers_in(text))

    def undone(self):
        """The person took these back, so the model need not get them."""
        self._undone |= self.states.keys() - self._reached

    @property
    def is_quiet(self):
        return not self.is_turn_open and "sent" not in self.states.values()

    def take(self, event):
        match event:
            case {"type": "turn_started", "prompt": prompt}:
                self.is_turn_open, self._prompt = True, prompt
                self._set(prompt, "started")
            case {"type": "steer_changed", "text": text, "state": state}:
                self._set(text, {"taken": "accepted", "withdrawn": "refused"}.get(state, state))
            case {"type": "text_delta" | "thinking_delta" | "retrying" | "reply_finished"}:
                self._settle_prompt("accepted")
            case {"type": "notice", "text": text} if _NOT_STORED in text:
                self._settle_prompt("refused")
            case {"type": "result"}:
                self._settle_prompt("accepted")
                self.is_turn_open = False

    def killed(self):
        self.is_turn_open, self._prompt = False, None
        for number, state in self.states.items():
            if state in _UNSETTLED:
                self.states[number] = f"cut off by a kill while {state}"

    def check(self, disk):
        rows = disk.query(
            'SELECT body FROM entries WHERE body LIKE \'{"type":"user"%\' ORDER BY position'
        )
        stored = [number for (body,) in rows for number in numbers_in(body)]
        twice = [number for number, count in Counter(stored).items() if count > 1]
        require(not twice, f"lost message: {twice} stored twice")
        require(stored == sorted(stored), f"lost message: out of order: {stored[-8:]}")
        kept = set(stored)
        for number, state in self.states.items():
            require(state not in _UNSETTLED, f"lost message: {number} is left {state}")
            if state == "accepted" or number in self._reached:
                require(number in kept, f"lost message: {number} was accepted, and is not stored")
            if state == "refused":
                require(number not in kept, f"lost message: {number} was refused, yet is stored")
        return kept

    def check_delivered(self, disk):
        """After a turn that ended well."""
        missing = self.check(disk) - self._reached - self._undone
        require(not missing, f"lost message: {sorted(missing)} never reached the model")

    def _settle_prompt(self, state):
        if self._prompt:
            self._set(self._prompt, state)
        self._prompt = None

    def _set(self, text, state):
        for number in numbers_in(text):
            self.states[number] = state
