"""The engine against real Vim, on generated key sequences."""

import random
from itertools import filterfalse, islice

from support.driver import require_program
from support.realvim import Case, in_ketch, in_real_vim

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.machine import Vim

WORDS = [
    *["a", "x", "one", "Two", "box_1", "BETA", "e.g.", "x+=2;", "--", "a,b", "end!", "it's"],
    *["café", "Éa", "naïve", "e\u0301te", "λόγος", "日本語", "漢字かなカナ", "한글", "。", "—"],
    *["🙂", "a🎉🎉b", "\ue000", "(", ")", "[", "]", "{", "}", "<", ">", '"', "'", '\\"', "\\("],
]
PAIRS = ["()", "()", "[]", "{}", "<>", '""', "''", "``"]
GAPS = [" ", " ", " ", " ", "", "", "  ", "\t"]
INDENTS = ["", "", "", "", " ", "  ", "    ", "\t"]

MOTIONS = [
    *"hjklwbeWBE0^$G;,%{}hjklwbe +-_",
    *["gg", "ge", "gE", "left", "right", "up", "down", "home", "end", "enter", "backspace"],
]
OBJECTS = 'wwwWWpp""\'`()b[]{}B<>'
OPERATORS = ["d", "d", "d", "c", "c", "y", "y", "g~", "gu", "gU"]
ACTIONS = [*"xXsSDCYpPpPJ~iaIAoO...uuu", "ctrl+r", "ctrl+r", "delete"]
VISUAL_ACTIONS = [*"ddccyyxsXDYCSJ~uUpPoovV", "escape", "delete"]
REGISTERS = 'aabcAAB012-_"'
TYPED = [*'abx1 .()"é日🙂\t', "enter", "enter", "backspace", "backspace", "delete"]
ARROWS = ["left", "right", "up", "down", "home", "end"]


class Generator:
    """Makes texts, and the keys that a person might press in the mode they are in."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def chance(self, probability):
        return self.random.random() < probability

    def phrase(self, depth=0):
        parts = []
        for _ in range(self.random.randint(0 if depth else 1, 4 - depth)):
            if depth < 2 and self.chance(0.25):
                opening, closing = self.pick(PAIRS)
                inside = self.phrase(depth + 1)
                if self.chance(0.2):
                    inside = f"\n{self.pick(INDENTS)}{inside}\n{self.pick(INDENTS)}"
                parts += [self.pick(GAPS), opening + inside + closing]
            else:
                parts += [self.pick(GAPS), self.pick(WORDS)]
        return "".join(parts[1:])

    def line(self):
        if self.chance(0.22):
            return self.pick(INDENTS)
        return self.pick(INDENTS) + self.phrase() + self.pick(["", "", "", "", " "])

    def count(self):
        return list(self.pick(["1", "2", "2", "3", "4", "12"])) if self.chance(0.25) else []

    def prefix(self):
        register = ['"', self.pick(REGISTERS)] if self.chance(0.25) else []
        return register + self.count()

    def motion(self, text):
        if self.chance(0.18):
            wanted = text.replace("\n", "").replace("\u0301", "") or "x"
            return [*self.count(), self.pick("fFtT"), self.pick(wanted)]
        motion = self.pick(MOTIONS)
        if motion == "0":
            return ["0"]
        return self.count() + (list(motion) if motion[0] == "g" else [motion])

    def text_object(self):
        return [*self.count(), self.pick("ia"), self.pick(OBJECTS)]

    def inserting(self):
        length = self.random.randint(0, 4)
        keys = [self.pick(ARROWS if self.chance(0.1) else TYPED) for _ in range(length)]
        return [*keys, "escape"]

    def selecting(self, text):
        if self.chance(0.4):
            return self.motion(text)
        if self.chance(0.35):
            return self.text_object()
        if self.chance(0.08):
            return ["r", self.pick("x日 ")]
        action = self.pick(VISUAL_ACTIONS)
        return [action] if action in ("v", "V", "delete") else [*self.prefix(), action]

    def operation(self, text):
        operator = self.pick(OPERATORS)
        if self.chance(0.15):
            target = [*self.count(), operator[-1]]
        elif self.chance(0.03):
            target = ["escape"]
        else:
            target = self.text_object() if self.chance(0.4) else self.motion(text)
        return [*self.prefix(), *operator, *target]

    def command(self, vim):
        if vim.mode == "insert":
            return self.inserting()
        if vim.mode != "normal":
            return self.selecting(vim.text)
        if self.chance(0.22):
            return self.motion(vim.text)
        if self.chance(0.36):
            return self.operation(vim.text)
        if self.chance(0.25):
            return [self.pick("vvV")]
        if self.chance(0.07):
            return [*self.count(), "r", self.pick(["x", "É", "日", " ", "enter"])]
        action = self.pick(ACTIONS)
        return [action] if action == "delete" else [*self.prefix(), action]

    def commands(self):
        """A text, a cursor, and the keys of each command in turn."""
        text = "\n".join(self.line() for _ in range(self.random.randint(1, 6)))
        cursor = lines.character_start(text, self.random.randint(0, len(text)))
        cursor = lines.on_character(text, cursor)
        vim = Vim(text, cursor)
        commands = []
        for _ in range(self.random.randint(3, 14)):
            first = not commands and self.chance(0.8)
            commands.append(["escape"] if first else self.command(vim))
            for key in commands[-1]:
                vim.press(key)
        return text, cursor, commands

    def case(self):
        text, cursor, commands = self.commands()
        return Case(text, cursor, [key for command in commands for key in command] + ["escape"])


def meets_vims_paragraph_bug(case):
    """In a text of one line, Vim 9.0 sends `{` to the line's end. We go to its start."""
    vim = Vim(case.text, case.cursor)
    may_repeat = False
    for key in case.keys:
        if vim.mode != "insert" and not vim.pending.endswith(tuple("iafFtT")):
            if "\n" not in vim.text and (key == "{" or (key == "." and may_repeat)):
                return True
            may_repeat = may_repeat or (key == "{" and vim.mode == "operator-pending")
        vim.press(key)
    return False


def disagreements(cases, directory):
    pairs = zip(cases, in_real_vim(cases, directory), strict=True)
    return [(case, real, ours) for case, real in pairs if (ours := in_ketch(case)) != real]


def test_generated_sequences_end_as_they_do_in_vim(tmp_path):
    require_program("vim")
    generator = Generator(seed=1)
    comparable = filterfalse(meets_vims_paragraph_bug, iter(generator.case, None))
    cases = list(islice(comparable, 2000))
    assert disagreements(cases, tmp_path) == []
