"""Teams under load, under kill -9, with a slow model, and at rest. The model is scripted.

python bench/teams.py load|crashes|parallel|memory [--peer-idle-mb MB]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cast import LEAD, Cast, speaker
from support.driver import Driver
from support.model import KEY, call
from support.slash import git
from support.swarm import Swarm, check_books, crash_and_resume

MODEL_SECONDS = 3
IDLE_SECONDS = 30


@contextmanager
def fresh(in_git, model_type=Cast):
    with tempfile.TemporaryDirectory() as folder:
        model, root = model_type(), Path(folder).resolve()
        for name in [name for name in os.environ if name.startswith(("KETCH_", "TMUX"))]:
            del os.environ[name]
        os.environ.update(HOME=str(root), KETCH_HOME=str(root / "home"), KETCH_NO_LSP="1")
        os.environ.update(ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY=KEY)
        agent = Driver(root / "project", root / "home", model)
        agent.write("README.md", "A project.\n")
        agent.settings(autoMemoryExtract=False)
        if in_git:
            git(agent, "init", "-q")
            git(agent, "add", "-A")
            git(agent, "-c", "user.name=b", "-c", "user.email=b@example.com", "commit", "-qm", "a")
        try:
            yield agent
        finally:
            model.close()
        assert model.refusals == []


def load(options):
    with fresh(in_git=False) as agent:
        tasks = {number: [] for number in range(1, options.tasks + 1)}
        swarm = Swarm(16, tasks, writes=False)
        # Or this script would hold every request of the run.
        swarm.on_request = lambda _request: agent.model.requests.clear()
        agent.model.play("*", then=swarm)
        began = time.monotonic()
        with agent.start("--team", "--teammate-mode", "subprocess", "build it") as lead:
            _, errors = lead.communicate()
        assert lead.returncode == 0, errors[-2000:]
        seconds = time.monotonic() - began
        team, claims = check_books(agent, options.tasks)
        passed_on = Counter(m["text"] for m in team["messages"] if " has job " in m["text"])
        assert set(claims.values()) == set(passed_on.values()) == {1}
        assert len(passed_on) == options.tasks
        shares = sorted(Counter(task["owner"] for task in team["tasks"]).values())
        print(
            f"{len(claims)} tasks, each claimed once, by {len(shares)} processes in {seconds:.0f} s"
        )
        print(f"{len(team['messages'])} letters, each delivered once and in order")
        print(f"{shares[0]} to {shares[-1]} tasks a member")


def crashes(options):
    hits = Counter()
    for seed in range(options.first_seed, options.first_seed + options.runs):
        with fresh(in_git=True) as agent:
            try:
                hits[crash_and_resume(agent, seed)] += 1
            except AssertionError:
                hits["FAILED"] += 1
                print(f"seed {seed}: {traceback.format_exc()}", flush=True)
                print(agent.run("team", "show").stdout, flush=True)
    for what, count in sorted(hits.items()):
        print(f"{count:4} {what}")


def parallel(_options):
    for backend in ("in-process", "subprocess"):
        one, eight = (statistics.median(_timed(n, backend) for _ in range(3)) for n in (1, 8))
        print(f"{backend}: one task {one:.1f} s, eight {eight:.1f} s, {eight / one:.2f}x")


def _timed(count, backend):
    """The whole run, in a git repository: start, worktrees, work, merges and clean-up."""

    def step(request):
        time.sleep(MODEL_SECONDS)
        who, results = speaker(request), request.results
        if who != LEAD:
            steps = [call("Read", file_path="README.md"), call("Write", file_path=who, content="x")]
            return [*steps, call("Bash", command=f"cat {who}"), "Done."][len(results)]
        members = [f"m{number}" for number in range(count)]
        if not results:
            team = call("TeamCreate", name="t", members=[{"name": each} for each in members])
            return [team, *(call("TaskCreate", subject=each, owner=each) for each in members)]
        if request.user_text.count("Completed task") == count and "is deleted" not in results[-1]:
            return [*(call("MergeWork", name=each) for each in members), call("TeamDelete")]
        return "Waiting."

    with fresh(in_git=True) as agent:
        agent.model.play("*", then=step)
        began = time.monotonic()
        done = agent.run("--yolo", "--team", "--teammate-mode", backend, "go")
        assert done.returncode == 0 and len(list(agent.project.glob("m*"))) == count, done.stderr
        return time.monotonic() - began


def memory(options):
    everyone, is_idle = threading.Barrier(65), threading.Event()

    def step(request):
        if speaker(request) != LEAD:
            if not request.results:
                return [call("Read", file_path="README.md"), call("Bash", command="ls")]
            everyone.wait()
            everyone.wait()
            return "Done."
        if not request.results:
            team = call("TeamCreate", name="t", members=[{"name": f"m{n}"} for n in range(64)])
            return [team, *(call("TaskCreate", subject=f"Job {n}") for n in range(64))]
        if request.user_text.count("It is idle") == 64:
            is_idle.set()
        return "Waiting."

    with fresh(in_git=True) as agent:
        agent.settings(autoMemoryExtract=False, maxAgents=64)
        agent.model.play("*", then=step)
        with subprocess.Popen(
            [sys.executable, "-c", _INTERACTIVE], cwd=agent.project, stdin=subprocess.PIPE
        ) as lead:
            everyone.wait(120)
            working = megabytes(lead.pid)
            everyone.wait()
            assert is_idle.wait(120)
            time.sleep(2)
            calls, ticks = len(agent.model.requests), _cpu_seconds(lead.pid)
            time.sleep(IDLE_SECONDS)
            share = (_cpu_seconds(lead.pid) - ticks) / IDLE_SECONDS
            peak = megabytes(lead.pid, "VmHWM")
            print(f"64 agents in mid-turn: {working:.0f} MB; peak {peak:.0f} MB")
            print(f"idle: {len(agent.model.requests) - calls} model calls, {share:.2%} of a core")
            if options.peer_idle_mb:
                print(f"peak, against two idle peers: {peak / 2 / options.peer_idle_mb:.2f}x")
            lead.stdin.close()


_INTERACTIVE = """
import asyncio, sys, ketch
async def main():
    async with ketch.Session(team="", interactive=True, permission_mode="auto") as session:
        await session.run("go")
        await asyncio.to_thread(sys.stdin.read)
asyncio.run(main())
"""


def megabytes(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def _cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main():
    parts = {each.__name__: each for each in (load, crashes, parallel, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--peer-idle-mb", type=float, help="another agent's memory at rest")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
