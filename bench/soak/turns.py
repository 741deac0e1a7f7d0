"""Deal the turns: what the model answers, and what is done to ketch meanwhile."""

from dataclasses import dataclass, field

from files import END, NAMES, text_of
from provider import OVERFLOW
from support.model import HttpError, Reply, call

HANG = "HANG"
HOOK = f'case "$KETCH_FILE_PATH" in *{HANG}-hook*) sleep 600 & wait;; esac'
SENSOR = {"name": "slow", "match": f"{HANG}-sensor*", "command": "sleep 600 & wait"}
# Each round has every one of these, in a new order. Any may get other faults on top.
KINDS = [
    *("calm", "http error", "fatal error", "drop", "end", "error", "overflow"),
    *("steer", "interrupt", "interrupt early", "interrupt a process", "compact", "undo"),
    *("fill", "fill", "fill and steer"),
]
KILLS = ["kill", "kill a process"]
_LONGEST_PAUSE_SECONDS = 0.02


@dataclass
class Act:
    """It is due after so many events, or once the turn hangs."""

    name: str
    after_events: int
    pause: float


@dataclass
class Turn:
    kind: str
    steps: list
    acts: list = field(default_factory=list)
    outcomes: set = field(default_factory=lambda: {"done"})


class Dealer:
    def __init__(self, chance):
        self._chance = chance
        self._serial = 0

    def round(self, with_kills):
        kinds = KINDS + (KILLS if with_kills else [])
        return [self.turn(kind) for kind in self._chance.sample(kinds, len(kinds))]

    def turn(self, kind):
        chance = self._chance
        turn = Turn(kind, [step for _ in range(chance.randint(2, 4)) for step in self._work()])
        self._add_provider_fault(turn)
        if kind == "calm":
            return turn
        steers = chance.randint(1, 3) if "steer" in kind or chance.random() < 0.3 else 0
        names = ["steer"] * steers
        if "fill" in kind or chance.random() < (0.4 if kind == "undo" else 0.12):
            names.insert(chance.randint(0, steers), "fill")
        if chance.random() < 0.15:
            names.append("switch")
        latest = 1 if kind == "interrupt early" else 4 * len(turn.steps)
        first = chance.randint(0, latest)
        turn.acts = [self._act(name, first + chance.randint(0, 2)) for name in names]
        if kind.startswith(("interrupt", "kill")):
            self._add_ending(turn, first)
        return turn

    def _add_provider_fault(self, turn):
        chance = self._chance
        match turn.kind:
            case "http error":
                faults = [HttpError(s) for s in chance.sample([408, 409, 429, 500, 503, 529], 3)]
            case "fatal error":
                faults = [HttpError(chance.choice([400, 401, 403]))]
                turn.outcomes.add("failed")
            case "overflow":
                faults = [HttpError(400, OVERFLOW)]
                turn.outcomes.add("limit")  # if there is nothing to drop
            case "drop" | "end" | "error":
                faults = [Reply("Half", [self._edit()], fault=turn.kind)]
            case _:
                return
        at = chance.randint(0, len(turn.steps))
        turn.steps[at:at] = faults

    def _add_ending(self, turn, after_events):
        """The last step hangs, so that there is always something to stop."""
        name = turn.kind.split()[0]
        turn.outcomes.add("interrupted")
        if turn.kind.endswith("process"):
            turn.steps.append(Reply(calls=[self._hanging_call()]))
            turn.acts.append(Act(name, 10_000, self._chance.uniform(0, 0.05)))
        else:
            turn.steps.append(Reply(f"{HANG} " * 8, fault="stall"))
            turn.acts.append(self._act(name, after_events))

    def _hanging_call(self):
        where = self._chance.choice(["command", "hook", "sensor"])
        if where == "command":
            return call("Bash", command=f"echo {HANG}; sleep 600 & sleep 600")
        return call("Write", file_path=f"{HANG}-{where}-{self._label()}.txt", content="x\n")

    def _act(self, name, after_events):
        pause = self._chance.choice([0, self._chance.uniform(0, _LONGEST_PAUSE_SECONDS)])
        return Act(name, after_events, pause)

    def _work(self):
        chance, name = self._chance, self._chance.choice(NAMES)
        read = call("Read", file_path=name)
        content = text_of(self._label(), chance.randint(5, 200)) + END
        replies = chance.choice(
            [
                [[read], [call("Write", file_path=name, content=content)]],
                [[self._edit()]],
                [[self._edit(), call("Bash", command="git status --short")]],
                [[read, call("Grep", pattern="line 3"), call("Glob", pattern="*.txt")]],
                [[call("Bash", command=f"seq {chance.choice([10, 500, 20_000])}")]],
                [[call("Bash", command=f"echo {self._label()} > log.txt; false")]],
            ]
        )
        thinking = chance.choice([None, "Let me see."])
        return [Reply(chance.choice(["", "Next."]), calls, thinking) for calls in replies]

    def _edit(self):
        added = text_of(self._label(), self._chance.randint(1, 80))
        name = self._chance.choice(NAMES)
        return call("Edit", file_path=name, old_string=END, new_string=added + END)

    def _label(self):
        self._serial += 1
        return f"v{self._serial}"
