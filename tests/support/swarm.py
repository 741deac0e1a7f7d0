"""A team that works through a board, played by a model that goes only by each request.

So any process may be killed at any moment, and the play goes on.
"""

import json
import os
import random
import re
import signal
import sqlite3
import threading
from collections import Counter
from contextlib import closing, suppress

from support.cast import LEAD, mail_in, speaker
from support.model import call
from support.slash import git

CRASH_TASKS = {1: [], 2: [], 3: [1], 4: [1, 2], 5: [], 6: [3, 4]}


def since_last_reply(request):
    """The texts that have come in since it last spoke."""
    texts = []
    for kind, value in reversed(request.said):
        if kind in ("assistant", "call"):
            break
        texts.append(str(value))
    return "\n".join(reversed(texts))


class Swarm:
    """Each task's worker mails the next member, and with `writes` makes a file."""

    def __init__(self, members, tasks, writes):
        self.members = [f"m{number}" for number in range(members)]
        self.tasks = tasks
        self.writes = writes
        self.on_request = lambda _request: None
        self.on_work = lambda _number: None

    def __call__(self, request):
        self.on_request(request)
        who = speaker(request)
        return self._lead(request) if who == LEAD else self._member(who, request)

    def _lead(self, request):
        news, calls = since_last_reply(request), request.every("call")
        if not calls or "go on" in news:
            return call("TaskList")
        spoken = [value for kind, value in request.said if kind in ("assistant", "call")]
        if spoken[-1][0] == "TaskList" and (making := self._missing(request.results[-1])):
            return making
        named = re.findall(r"MergeWork (m\d+) brings", news)
        named += re.findall(r"m\d+", "".join(re.findall(r"Not merged: [^.]*", news)))
        return [call("MergeWork", name=name) for name in dict.fromkeys(named)] or "Waiting."

    def _missing(self, listing):
        missing = [n for n in self.tasks if f"{n}. Job {n} [" not in listing]
        if "completed." in listing or not missing:
            return []
        members = [{"name": name} for name in self.members]
        tasks = [call("TaskCreate", subject=f"Job {n}", blockedBy=self.tasks[n]) for n in missing]
        return [call("TeamCreate", name="swarm", members=members), *tasks]

    def _member(self, who, request):
        handed = re.findall(r"Task (\d+) is yours", since_last_reply(request))
        if not handed:
            is_cut_short = re.search(
                "Not run|Outcome unknown|Interrupted", since_last_reply(request)
            )
            is_released = "no longer yours" in since_last_reply(request)
            if not is_cut_short or is_released:
                return "Done."
            handed = re.findall(r"Task (\d+) is yours", request.user_text)
        number = int(handed[-1])
        self.on_work(number)
        neighbour = self.members[(self.members.index(who) + 1) % len(self.members)]
        calls = [call("SendMessage", to=neighbour, message=f"{who} has job {number}")]
        if self.writes:
            calls += [call("Read", file_path=f"job{each}.txt") for each in self.tasks[number]]
            calls += [call("Bash", command=f"echo {number} > job{number}.txt")]
        return calls


def rows(agent, query):
    with closing(sqlite3.connect(agent.home / "ketch.db", timeout=30)) as db:
        return db.execute(query).fetchall()


def check_books(agent, task_count):
    """Every task was completed once, and every delivered letter is in its conversation once."""
    team = json.loads(agent.run("team", "show", "--json").stdout)
    assert [task["status"] for task in team["tasks"]] == ["completed"] * task_count
    completed, claims = set(), Counter()
    for message in team["messages"]:
        if message["kind"] in ("task_assignment", "task_completed"):
            number = re.search(r"\d+", message["summary"])[0]
            assert number not in completed, f"task {number} was taken up after its completion"
            claims[number] += message["kind"] == "task_assignment"
            completed |= {number} if message["kind"] == "task_completed" else set()
    assert len(completed) == task_count
    sent, received = {}, {}
    letters = (
        "SELECT recipient, body ->> 'summary', is_delivered, wakes FROM mail ORDER BY position"
    )
    for recipient, summary, is_delivered, wakes in rows(agent, letters):
        assert is_delivered or not wakes, f"{summary!r} was never delivered"
        if is_delivered:
            sent.setdefault(recipient, []).append(summary)
    notes = "SELECT session_id, body ->> '$.envelope.summary' FROM entries ORDER BY position"
    for session, summary in rows(agent, notes):
        if summary is not None:
            received.setdefault(session, []).append(summary)
    assert received == sent
    return team, claims


def crash_and_resume(agent, seed):
    """Kills the lead or a member once, at a moment that the seed picks. Returns which it hit."""
    chance = random.Random(seed)
    victim = chance.choice(["lead", "member"])
    backend = "subprocess" if victim == "member" else chance.choice(["in-process", "subprocess"])
    at_request, delay = chance.randint(3 if victim == "member" else 1, 17), chance.uniform(0, 0.06)
    swarm, redone = Swarm(3, CRASH_TASKS, writes=True), []
    agent.model.play("*", then=swarm)
    arguments = ("--yolo", "--team", "--teammate-mode", backend)

    def kill():
        pids = sorted({pid for (pid,) in rows(agent, "SELECT pid FROM leases")} - {lead.pid})
        with suppress(ProcessLookupError, IndexError):
            os.kill(lead.pid if victim == "lead" else chance.choice(pids), signal.SIGKILL)

    def note_if_finished(number):
        if rows(agent, f"SELECT 1 FROM tasks WHERE number = {number} AND status = 'completed'"):
            redone.append(number)

    timer, counter = threading.Timer(delay, kill), iter(range(1, 10_000))
    swarm.on_request = lambda _request: timer.start() if next(counter) == at_request else None
    swarm.on_work = note_if_finished
    with agent.start(*arguments, "build it") as lead:
        _, errors = lead.communicate(timeout=100)
        timer.join()
    if lead.returncode:
        assert lead.returncode == -signal.SIGKILL, errors
        resumed = agent.run(*arguments, "--continue", "go on")
        assert resumed.returncode == 0, resumed.stderr
    check_books(agent, len(CRASH_TASKS))
    assert redone == []
    made = {path.name: path.read_text() for path in agent.project.glob("job*")}
    assert made == {f"job{number}.txt": f"{number}\n" for number in CRASH_TASKS}
    for request in agent.model.requests:  # each task found its blockers' files
        assert not any(
            "No such file" in each or "does not exist" in each for each in request.results
        )
    assert git(agent, "diff", "--cached", "--name-only") == ""
    deaths = [mail for request in agent.model.of(LEAD)[-1:] for mail in mail_in(request, "failure")]
    return f"{victim}, {backend}" + ("" if lead.returncode or deaths else ", while it was idle")
