"""Play the turns on one session, and check everything after each."""

import itertools
import json
import os
import random
import signal
import time
from collections import Counter

import resources
from disk import Disk
from files import Files
from fronts import Launcher, OneShot, Served
from messages import Messages
from provider import Provider
from replies import Replies
from support import wires
from turns import HANG, HOOK, SENSOR, Dealer
from verdict import SoakError, require

FULL_STEPS = 2000
# Of the steps. One process then takes all the rest, so that its growth can be seen.
SHARE_WITH_KILLS = 0.4
WINDOW_TOKENS = 32_000
TURN_SECONDS = 60
_SPARE_BYTES = [0, 0, 4096, 16_384, 65_536, 131_072]
_MUST_MEET = [
    *("interrupts", "steers", "kill -9", "hung commands, hooks and sensors", "provider switches"),
    *("context: cleared", "context: summarised", "/compact", "/undo"),
    *("disk: turns that it stopped", "disk: writes of a file refused"),
    *(f"provider: {fault}" for fault in ("overflow", "HTTP 429", "HTTP 500", "HTTP 401")),
    *(f"provider: stream {fault}" for fault in ("dropped", "ended early", "error", "stalled")),
    *(f"requests: {dialect}" for dialect in wires.DIALECTS),
]


class Soak:
    def __init__(self, root, seed, is_traced):
        self.turns = 0
        self._is_traced = is_traced
        self._began = time.monotonic()
        # Two, so that what timing decides does not change the turns that are dealt.
        self._dealer, self._chance = Dealer(random.Random(seed)), random.Random(-seed - 1)
        self._counts = Counter()
        self._disk, self._messages = Disk(root), Messages()
        self._files, self._replies = Files(self._disk.project), Replies(self._counts)
        self._provider = Provider(self._messages, self._files, self._counts)
        self._launcher = Launcher(self._disk.project, self._environ())
        self._dialects = itertools.cycle(wires.DIALECTS[1:] + wires.DIALECTS[:1])
        self._samples = []
        self._server = self._last_sent = None

    def run(self, steps):
        resources.adopt_orphans()
        signal.signal(signal.SIGALRM, _hung)
        with self._disk.mounted():
            try:
                self._files.create()
                (self._disk.home / "settings.json").write_text(json.dumps(self._settings()))
                self._server = Served(self._launcher, None)
                while self._provider.steps < steps:
                    self._round(steps)
                self._finish()
                if steps >= FULL_STEPS:
                    self._require_everything_met()
            finally:
                signal.alarm(0)
                resources.kill_descendants()
                self._provider.close()

    def report(self):
        counts = self._counts + Counter(f"messages: {s}" for s in self._messages.states.values())
        seconds = time.monotonic() - self._began
        lines = [f"{self._provider.steps} steps in {self.turns} turns and {seconds:.0f} s"]
        lines += [f"{count:6}  {name}" for name, count in sorted(counts.items())]
        if trend := resources.trend(self._samples):
            lines.append(f"The last process, from step {self._samples[0].step}:")
            lines += [
                f"  at step {each.step}: {each.kilobytes / 1024:.1f} MB, "
                f"{each.descriptors} descriptors, {each.threads} threads, "
                f"a transcript of {each.transcript_kilobytes / 1024:.1f} MB"
                for each in trend
            ]
            growth = resources.growth(*trend)
            lines.append(f"  {growth:.1f} KB a step, of {resources.MOST_KB_A_STEP} allowed")
        else:
            lines.append("No process lived long enough to judge its memory.")
        return "\n".join(lines)

    def _round(self, steps):
        """The first is always played out, so that a short run has every kind of turn."""
        is_first = self.turns == 0
        for turn in self._dealer.round(with_kills=self._provider.steps < SHARE_WITH_KILLS * steps):
            if self._provider.steps >= steps and not is_first:
                break
            if self.turns % 3 == 2:
                self._switch()
            if self._play(self._server, turn):
                self._resume()
            if turn.kind in ("compact", "undo"):
                self._run_command(turn.kind)
            pid, stored = self._server.process.pid, self._replies.transcript_bytes
            self._samples.append(resources.sample(pid, self._provider.steps, stored))
        self._disk.check_home()

    def _finish(self):
        self._play(self._server, self._dealer.turn("calm"))
        self._server.stop()
        require(self._server.process.returncode == 0, "crash: the server did not stop cleanly")
        resources.check_processes(None)
        self._disk.check_home()
        if trend := resources.trend(self._samples):
            resources.check_trend(*trend)

    def _require_everything_met(self):
        """Or a fault that had stopped coming about would pass for one that is survived."""
        unmet = [name for name in _MUST_MEET if not self._counts[name]]
        require(not unmet, f"proves too little: it never met {unmet}")
        require(resources.trend(self._samples), "proves too little: its memory was not judged")

    def _resume(self):
        """First on the command line, which has faults of its own, and then in a new server."""
        session = self._server.session
        kind = self._chance.choice(["calm", "fill", "interrupt", "kill", "kill a process"])
        turn = self._dealer.turn(kind)
        turn.acts = [act for act in turn.acts if act.name not in ("steer", "switch")]
        self._counts["resumes: on the command line"] += 1
        self._play(OneShot(self._launcher, session), turn)
        self._counts["resumes: in a new server"] += 1
        self._server, self._samples = Served(self._launcher, session), []

    def _play(self, front, turn):
        """True if ketch was killed."""
        self.turns += 1
        signal.alarm(TURN_SECONDS)
        self._trace(f"Turn {self.turns}: {turn.kind} {turn.acts}")
        self._provider.play(turn.steps)
        acts = list(turn.acts)
        while acts and acts[0].name == "fill" and acts[0].after_events <= 1:
            self._act(front, acts.pop(0))
        was_killed, results = self._follow(front, acts) if self._send(front) else (False, [])
        was_full = self._disk.is_full
        has_ended = was_killed or isinstance(front, OneShot)
        errors = front.stop() if has_ended else ""
        self._disk.free()
        if was_killed:
            self._messages.killed()
        elif not self._messages.is_quiet:
            require(was_full and "full" in errors, f"crash: ketch ended in mid-turn: {errors}")
            self._messages.refused(self._last_sent)
        require(not self._provider.refusals, f"invalid request: {self._provider.refusals}")
        self._files.check(was_killed)
        self._messages.check(self._disk)
        was_stopped = was_killed or any(result["outcome"] != "done" for result in results)
        self._replies.check(self._disk, may_lack_results=was_full and was_stopped)
        self._check_results(turn, results, was_full, was_killed)
        resources.check_processes(None if has_ended else front.process.pid)
        return was_killed

    def _follow(self, front, acts):
        was_killed, is_hanging, results = False, False, []
        for seen, event in enumerate(front.events(), 1):
            self._take(event)
            results += [event] if event["type"] == "result" else []
            if not is_hanging and _hangs(event):
                is_hanging = True
                if event["type"] == "tool_started" and not was_killed:
                    self._counts["hung commands, hooks and sensors"] += resources.wait_for_sleeper()
            while acts and (is_hanging or acts[0].after_events <= seen):
                was_killed |= acts[0].name == "kill"
                self._act(front, acts.pop(0))
            if is_hanging and event["type"] == "turn_started":
                is_hanging = False
            if _hangs(event) and not acts and not was_killed and results:
                front.interrupt()  # a steer has begun another turn, which got the hanging step
            if self._messages.is_quiet and not was_killed:
                break
        return was_killed, results

    def _take(self, event):
        if event["type"] not in ("text_delta", "thinking_delta", "tool_output"):
            self._trace(f"  {json.dumps(event)[:260]}")
        self._messages.take(event)
        self._files.take(event)
        self._replies.take(event)
        text = event.get("text", "")
        if event["type"] == "notice" and text.startswith(("Summarised", "Cleared")):
            self._counts[f"context: {text.split()[0].strip(':').lower()}"] += 1
        if event["type"] == "tool_finished":
            require("The tool failed" not in text, f"crash: {text}")
            self._counts["disk: writes of a file refused"] += text.startswith("Cannot write")

    def _check_results(self, turn, results, was_full, was_killed):
        for result in results:
            error = result["error"] or ""
            require("Internal error" not in error, f"crash: {error}")
            if was_full and "full" in error:
                self._counts["disk: turns that it stopped"] += 1
            else:
                problem = f"failed turn: {turn.kind} ended as {result['outcome']}: {error}"
                require(result["outcome"] in turn.outcomes, problem)
        if results and results[-1]["outcome"] == "done" and not was_killed:
            self._messages.check_delivered(self._disk)

    def _act(self, front, act):
        time.sleep(act.pause)
        self._trace(f"  > {act.name}")
        match act.name:
            case "steer":
                self._counts["steers"] += 1
                self._send(front)
            case "interrupt":
                self._counts["interrupts"] += 1
                front.interrupt()
            case "kill":
                self._counts["kill -9"] += 1
                front.process.kill()
            case "switch":
                self._switch()
            case "fill":
                self._counts["disk: filled"] += 1
                self._disk.fill(self._chance.choice(_SPARE_BYTES), self._chance.random() < 0.4)

    def _send(self, front):
        self._last_sent = self._messages.new()
        is_taken = front.send(self._last_sent)
        if not is_taken:
            self._messages.refused(self._last_sent)
        return is_taken

    def _switch(self):
        error = self._server.command(f"/model {wires.name(next(self._dialects))}")
        require(not error or self._disk.is_full, f"failed turn: /model: {error}")
        self._counts["provider switches"] += not error

    def _run_command(self, name):
        if self._chance.random() < 0.25:
            self._counts["disk: filled"] += 1
            self._disk.fill(self._chance.choice(_SPARE_BYTES), self._chance.random() < 0.6)
        error = self._server.confirmed_command(name)
        self._trace(f"  /{name}: {error}")
        self._disk.free()
        self._counts[f"/{name}{' refused' if error else ''}"] += 1
        if name == "undo":
            self._messages.undone()
            self._files.check_undone()

    def _trace(self, line):
        if self._is_traced:
            print(line, flush=True)

    def _environ(self):
        disk = self._disk
        kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        places = {"HOME": disk.root, "KETCH_HOME": disk.home, "TMPDIR": disk.scratch}
        switches = {"LANG": "C.UTF-8", "KETCH_NO_LSP": "1", "AWS_EC2_METADATA_DISABLED": "true"}
        return kept | places | switches

    def _settings(self):
        hook = {"matcher": "Write", "hooks": [{"type": "command", "command": HOOK}]}
        return wires.settings(self._provider.url) | {
            "model": wires.name(wires.DIALECTS[0]),
            "models": {model: {"contextWindow": WINDOW_TOKENS} for model in wires.MODELS.values()},
            "autoMemoryExtract": False,
            "hooks": {"PostToolUse": [hook]},
            "sensors": [SENSOR],
        }


def _hangs(event):
    if event["type"] == "tool_started":
        return HANG in event["summary"]
    return event["type"] == "text_delta" and HANG in event["text"]


def _hung(_signal, _frame):
    raise SoakError(f"hang: a turn took over {TURN_SECONDS} s")
