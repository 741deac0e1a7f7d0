import os
import signal

import pytest
from support.cast import Gate, together
from support.jobs import (
    Running,
    batch_words,
    result_lines,
    results,
    write,
    write_tasks,
    write_then_end,
)
from support.model import HttpError, Reply, call
from support.slash import git

EDITING = batch_words("--permission-mode", "acceptEdits")


def persons_side(agent):
    files = {path.name: path.read_text() for path in agent.project.iterdir() if path.is_file()}
    head = git(agent, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
    return files, (agent.project / ".git/index").read_bytes(), head


def test_each_job_gets_a_branch_and_the_persons_checkout_is_left_alone(agent):
    agent.write("staged.txt", "staged\n")
    git(agent, "add", "staged.txt")
    agent.write("README.md", "Changed.\n")
    agent.write("msgspec.py", "raise SystemExit('imported from the project')\n")
    before = persons_side(agent)
    meet = together(2, write_then_end)
    agent.model.play("a", meet, write(str(agent.project / "README.md")))
    agent.model.play("b", meet, "Too early.", write("goal.txt"))
    other = {"id": "B/2", "prompt": "job:b", "until": "test -f goal.txt", "model": "haiku"}
    write_tasks(agent, "a", other)

    done = agent.run(*batch_words("--yolo", "--jobs", "2"))

    assert done.returncode == 0, done.stderr
    assert persons_side(agent) == before
    assert "without your uncommitted changes" in done.stderr
    assert "[2/2]" in done.stderr
    first, second = results(agent)["a"], results(agent)["B/2"]
    assert (first["result"], first["files_changed"]) == ("Wrote a.", ["a.txt"])
    assert git(agent, "show", f"{first['branch']}:a.txt") == "by a"
    assert git(agent, "show", f"{first['branch']}:README.md") == "A project."
    assert "main checkout" in agent.model.of("a")[-1].results[-1]
    assert second["files_changed"] == ["b.txt", "goal.txt"]
    assert second["checks"] == [{"name": "`test -f goal.txt`", "passed": True}]
    assert "haiku" in agent.model.of("b")[0].model
    assert len(git(agent, "worktree", "list").splitlines()) == 1
    assert "Wrote a." in agent.run("session", "show", first["session_id"]).stdout
    assert agent.run("session", "list").stdout == ""


def test_a_second_run_does_only_what_is_unfinished_even_after_a_torn_line(agent):
    agent.model.play("b", write("first.txt"), HttpError(400, "no luck"))
    write_tasks(agent, "b", "a")
    assert agent.run(*EDITING, "--jobs", "1").returncode == 1
    assert "no luck" in results(agent)["b"]["error"]
    done_before, path = results(agent)["a"], agent.project.parent / "results.jsonl"
    path.write_bytes(path.read_bytes()[:-40])

    assert agent.run(*EDITING).returncode == 0

    assert results(agent)["a"] == done_before
    assert len(agent.model.of("a")) == 2
    assert results(agent)["b"]["files_changed"] == ["first.txt"]
    assert agent.model.of("b")[-1].user_text.count("Do job:b") == 1
    assert agent.run(*EDITING).returncode == 0
    assert len(result_lines(agent)) == 3


@pytest.mark.parametrize("ending", ["interrupt", pytest.param("kill", marks=pytest.mark.slow)])
def test_an_interrupted_job_resumes_with_its_files_and_its_conversation(agent, ending):
    gate = Gate()
    agent.model.play("b", write("first.txt"), gate.holding("Lost."), write("second.txt"))
    write_tasks(agent, "a", "b")
    first = Running(agent, *EDITING, "--jobs", "1")
    gate.wait()
    assert "Another `ketch batch` is writing" in agent.run(*EDITING).stderr
    if ending == "interrupt":
        assert first.stop(signal.SIGINT) == 130
    else:
        first.signal_all(signal.SIGKILL)
        first.wait()
    gate.open()
    assert list(results(agent)) == ["a"]

    assert agent.run(*EDITING).returncode == 0

    assert results(agent)["b"]["files_changed"] == ["first.txt", "second.txt"]
    assert len(agent.model.of("b")[-1].results) == 2
    assert [line["id"] for line in result_lines(agent)] == ["a", "b"]


def test_one_budget_covers_all_jobs_and_all_runs(agent):
    agent.settings(models={"claude-sonnet-5-5": {"inputPrice": 1, "outputPrice": 0}})
    agent.model.play("*", then=Reply(calls=[], text="Done.", input_tokens=1_000_000))
    agent.model.play("b", Reply(calls=[write("b.txt")], input_tokens=1_000_000))
    write_tasks(agent, "a", "b", "c")
    words = (*EDITING, "--model", "claude-sonnet-5-5", "--jobs", "1")

    for _ in range(2):
        done = agent.run(*words, "--budget", "1.5")
        assert done.returncode == 3
        assert "spent $2.0000 of its $1.5 budget" in done.stderr
        assert len(agent.model.requests) == 2

    assert [(line["outcome"], line["cost_usd"]) for line in result_lines(agent)] == [
        ("done", 1),
        ("limit", 1),
    ]
    assert results(agent)["b"]["files_changed"] == ["b.txt"]


@pytest.mark.slow
def test_a_job_whose_process_dies_or_lacks_an_approval_spoils_no_other(agent):
    gate = Gate()
    agent.model.play("a", gate.holding("Lost."))
    agent.model.play("b", call("Bash", command="touch x"), "I could not.")
    write_tasks(agent, "a", "b", "c")
    running = Running(agent, *EDITING, "--jobs", "1")
    gate.wait()
    os.kill(*running.children(), signal.SIGKILL)
    gate.open()
    assert running.wait() == 1
    outcomes = [line["outcome"] for line in result_lines(agent)]
    assert outcomes == ["died", "needs_approval", "done"]
    assert results(agent)["a"]["cost_usd"] is None


@pytest.mark.slow
def test_a_job_that_was_refused_is_told_to_try_again_when_it_has_more_rights(agent):
    agent.write("tasks.jsonl", {"id": "a", "prompt": "job:a"})
    words = ("batch", "tasks.jsonl", "--out", "out/results.jsonl")
    first = agent.run(*words)
    assert first.returncode == 4
    assert "edits are refused" in first.stderr and "uncommitted" not in first.stderr
    assert agent.run(*words, "--permission-mode", "acceptEdits").returncode == 0
    assert "may be allowed now" in agent.model.last.user_text


@pytest.mark.parametrize(
    ("line", "complaint"),
    [({"agent": "nobody"}, "nobody"), ({"model": "gemini/gemini-2.5-pro"}, "needs a key")],
)
def test_a_bad_line_stops_the_batch_before_anything_starts(agent, line, complaint):
    write_tasks(agent, "a", {"id": "b", **line})
    done = agent.run(*EDITING)
    assert done.returncode == 2
    assert "tasks.jsonl, line 2: " in done.stderr
    assert complaint in done.stderr
    assert agent.model.requests == []
    assert not (agent.project.parent / "results.jsonl").exists()
