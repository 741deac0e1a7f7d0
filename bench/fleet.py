"""A fleet through faults, and with a slow model. Temporal is real, and the model is scripted.

python bench/fleet.py faults [--jobs N]
python bench/fleet.py scaling [--jobs N] [--model-seconds S]
"""

import argparse
import signal
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cast import Gate
from support.jobs import (
    Fleet,
    Jobs,
    Server,
    result_lines,
    results,
    wait_until,
    write,
    write_tasks,
    write_then_end,
)
from support.slash import git
from teams import fresh

# After this much silence Temporal gives a job to another worker. The default is 60.
PATIENCE_SECONDS = 20
LONGEST_RUN_SECONDS = 3600
HELD = "held"


@contextmanager
def fleet_on_loopback():
    with fresh(in_git=True, model_type=Jobs) as agent:
        server = Server(agent.project.parent / "temporal")
        fleet = Fleet(agent, server.address)
        try:
            yield agent, fleet, server
        finally:
            fleet.close()
            server.kill()


def started_worker(fleet, slots):
    return fleet.worker("--slots", slots, autoMemoryExtract=False)


def faults(options):
    count = options.jobs or 50
    names = [f"j{number}" for number in range(count - 1)]
    names.insert(count // 5, HELD)
    with fleet_on_loopback() as (agent, fleet, server):
        agent.settings(fleet=fleet.settings, agentTimeout=PATIENCE_SECONDS)
        gate = Gate()
        agent.model.play(HELD, write("first.txt"), gate.holding("Lost."), write("second.txt"))
        write_tasks(agent, *names)
        workers = [started_worker(fleet, 2).wait_for("takes jobs") for _ in range(2)]
        began, submitter = time.monotonic(), fleet.submit()

        wait_until(lambda: len(agent.model.of(HELD)) == 2, LONGEST_RUN_SECONDS)
        (doomed,) = (each for each in workers if f"-{HELD}: started" in each.output)
        doomed.signal_all(signal.SIGKILL)
        gate.open()
        ended = len(result_lines(agent))
        print(f"a worker was killed with {ended} of {count} jobs done", flush=True)

        wait_until(lambda: len(result_lines(agent)) >= count // 2, LONGEST_RUN_SECONDS)
        server.kill()
        ended = len(result_lines(agent))
        server.start()
        print(f"the server was killed and started again with {ended} done", flush=True)

        assert submitter.wait(LONGEST_RUN_SECONDS) == 0, submitter.output
        _check_branches(agent, fleet, names)
        print(f"{count} jobs, each with one result and one branch, in {_since(began):.0f} s")
        _check_resumed(agent)
        calls = Counter(map(agent.model.who, agent.model.requests))
        repeated = calls.total() - 2 * count - 1
        print(f"the interrupted job went on from its checkpoint; calls made again: {repeated}")


def _check_branches(agent, fleet, names):
    lines = result_lines(agent)
    assert sorted(line["id"] for line in lines) == sorted(names)
    assert sorted(line["branch"] for line in lines) == sorted(fleet.branches())
    for line in lines:
        files = ["first.txt", "second.txt"] if line["id"] == HELD else [f"{line['id']}.txt"]
        changed = git(fleet.remote, "diff", "--name-only", line["base"], line["branch"])
        assert (line["outcome"], line["files_changed"], changed.split()) == ("done", files, files)
        assert git(fleet.remote, "rev-parse", line["branch"]) == line["commit"]
        assert git(agent, "rev-parse", line["branch"]) == line["commit"]


def _check_resumed(agent):
    """Its next worker's first request has the first call's result, and the prompt only once."""
    resumed = agent.model.of(HELD)[2]
    assert (len(resumed.results), resumed.user_text.count(f"Do job:{HELD}")) == (1, 1)


def scaling(options):
    count = options.jobs or 8
    one, four = (_timed(workers, count, options.model_seconds) for workers in (1, 4))
    print(f"{count} jobs of two calls of {options.model_seconds:g} s, and one slot a worker")
    print(f"one worker {one:.1f} s, four {four:.1f} s, {four / one:.2f}x")


def _timed(workers, count, model_seconds):
    """From the submitter's start to its end, with the workers up."""

    def slowly(request):
        time.sleep(model_seconds)
        return write_then_end(request)

    with fleet_on_loopback() as (agent, fleet, _server):
        agent.model.play("*", then=slowly)
        write_tasks(agent, *(f"j{number}" for number in range(count)))
        for worker in [started_worker(fleet, 1) for _ in range(workers)]:
            worker.wait_for("takes jobs")
        began, submitter = time.monotonic(), fleet.submit()
        assert submitter.wait(LONGEST_RUN_SECONDS) == 0, submitter.output
        seconds = _since(began)
        assert len(results(agent)) == len(fleet.branches()) == count
        return seconds


def _since(began):
    return time.monotonic() - began


def main():
    parts = {each.__name__: each for each in (faults, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--jobs", type=int, help="default: 50 for faults, and 8 for scaling")
    parser.add_argument("--model-seconds", type=float, default=10, help="for scaling")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
