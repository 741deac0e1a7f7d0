"""Batches, a model that plays each job by its prompt, and a fleet on loopback."""

import asyncio
import json
import os
import re
import secrets
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress

from support.cast import Cast
from support.driver import COMMAND, REPOSITORY, Driver
from support.model import call
from support.slash import git

TEMPORAL = REPOSITORY / ".tools/temporal/bin"
WAIT_SECONDS = 90


class Jobs(Cast):
    """A job's prompt has `job:NAME`. Unless it has a script, it writes NAME.txt and ends."""

    def __init__(self):
        super().__init__()
        self.play("*", then=write_then_end)

    def who(self, request):
        return job_in(request)


def job_in(request):
    return re.findall(r"job:([\w-]+)", request.user_text)[0]


def write_then_end(request):
    name = job_in(request)
    return f"Wrote {name}." if request.results else write(f"{name}.txt", f"by {name}\n")


def write(name, content="text\n"):
    return call("Write", file_path=name, content=content)


def commit_all(agent):
    git(agent, "add", "-A")
    git(agent, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "a")


def write_tasks(agent, *tasks):
    """Each is a name, or a line's fields."""
    rows = [{"id": each} if isinstance(each, str) else each for each in tasks]
    lines = [json.dumps({"prompt": f"Do job:{row['id']}"} | row) + "\n" for row in rows]
    (agent.project.parent / "tasks.jsonl").write_text("".join(lines))


def batch_words(*more):
    return ("batch", "../tasks.jsonl", "--out", "../results.jsonl", *more)


def result_lines(agent):
    text = (agent.project.parent / "results.jsonl").read_text()
    return [json.loads(line) for line in text.splitlines()]


def results(agent):
    return {line["id"]: line for line in result_lines(agent)}


def wait_until(condition, seconds=WAIT_SECONDS):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.05)
    return found


def free_port():
    """Below those that the system hands out, since Temporal takes several of these as it starts."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Running:
    """A ketch that is left running, with all that it has printed."""

    def __init__(self, machine, *words, **environ):
        path = f"{TEMPORAL}{os.pathsep}{os.environ['PATH']}"
        self.process = subprocess.Popen(
            [COMMAND, *map(str, words)],
            cwd=machine.project,
            env=os.environ | {"KETCH_HOME": str(machine.home), "PATH": path} | environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.machine = machine
        self.output = ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.output += line

    def wait_for(self, text):
        wait_until(lambda: text in self.output or not self._reader.is_alive())
        assert text in self.output, self.output
        return self

    def wait(self, seconds=WAIT_SECONDS):
        code = self.process.wait(seconds)
        self._reader.join()
        assert "Traceback" not in self.output, self.output
        return code

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()

    def children(self):
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
        pairs = [tuple(map(int, row.split())) for row in listing.splitlines()]
        return [pid for pid, parent in pairs if parent == self.process.pid]

    def signal_all(self, number):
        """With its jobs, as when a machine dies or freezes."""
        for pid in (*self.children(), self.process.pid):
            os.kill(pid, number)


class Server:
    """`ketch fleet up`, on a free port."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._machine = Driver(folder, folder / "home", None)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        self.running = Running(self._machine, "fleet", "up", "--port", self.port)
        self.running.wait_for("Metrics:")

    def require_alive(self):
        assert self.running.process.poll() is None, f"Temporal ended:\n{self.running.output}"

    def kill(self):
        self.running.stop(signal.SIGKILL)


class Fleet:
    """A bare remote, and workers that each have a home and a clone of their own."""

    def __init__(self, agent, address):
        self.agent = agent
        self.remote = Driver(agent.project.parent / "remote.git", None, None)
        self.settings = {"address": address, "remote": "shared", "queue": os.urandom(4).hex()}
        self._started = []
        git(agent, "clone", "-q", "--bare", ".", str(self.remote.project))
        git(agent, "remote", "add", "shared", str(self.remote.project))
        agent.settings(fleet=self.settings)

    def machine(self, **settings):
        folder = self.agent.project.parent / f"machine-{os.urandom(3).hex()}"
        machine = Driver(folder / "clone", folder / "home", self.agent.model)
        git(self.agent, "clone", "-q", "-o", "shared", str(self.remote.project), machine.project)
        machine.settings(**{"fleet": self.settings, "permissionMode": "acceptEdits"} | settings)
        return machine

    def start(self, machine, *words, **environ):
        self._started.append(Running(machine, *words, **environ))
        return self._started[-1]

    def worker(self, *flags, **settings):
        return self.start(self.machine(**settings), "fleet", "worker", *flags)

    def submit(self, *flags):
        words = batch_words("--fleet", "--permission-mode", "acceptEdits", *flags)
        # The submitter has no key.
        return self.start(self.agent, *words, ANTHROPIC_API_KEY="", OPENAI_API_KEY="")

    def branches(self):
        return git(
            self.remote, "for-each-ref", "--format=%(refname:short)", "refs/heads/ketch"
        ).split()

    def histories(self):
        """All that Temporal has stored of this fleet's jobs."""
        from temporalio.client import Client

        async def fetch():
            client = await Client.connect(self.settings["address"])
            jobs = client.list_workflows(f"TaskQueue = '{self.settings['queue']}'")
            found = [history async for history in jobs.map_histories()]
            return b"".join(event.SerializeToString() for each in found for event in each.events)

        return asyncio.run(fetch())

    def close(self):
        for each in self._started:
            if each.process.poll() is None:
                each.signal_all(signal.SIGKILL)
        for each in self._started:
            each.wait()
