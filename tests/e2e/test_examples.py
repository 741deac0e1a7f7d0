"""The extensions in examples/, through the installed command."""

import shutil

import pytest
from support.driver import REPOSITORY
from support.model import call
from support.slash import git


@pytest.fixture
def agent(agent):
    shutil.copytree(REPOSITORY / "examples" / "extensions", agent.project / ".ketch")
    return agent


def test_the_skill_reads_its_reference_and_the_log_but_cannot_write(agent, model):
    git(agent, "-c", "user.name=A", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "Fly")
    reference = ".ketch/skills/release-notes/references/format.md"
    calls = [call("Read", file_path=reference), call("Bash", command="git log --oneline | head")]
    model.script([*calls, call("Write", file_path="a", content="")], "Notes.")

    done = agent.run("--trust", "--yolo", "/release-notes v1.0")

    assert (done.returncode, done.stdout) == (0, "Notes.\n")
    assert 'after the tag "v1.0"' in model.last.user_text
    reference, log, refusal = model.last.results
    assert "Breaking" in reference and "Fly" in log and "does not allow Write" in refusal


def test_the_agent_edits_markdown_unasked_and_nothing_else(agent, model):
    model.script([call("Write", file_path=name, content="x") for name in ("a.md", "a.py")], "Done.")
    assert agent.run("--trust", "--agent", "proofreader", "go").returncode == 0
    assert [path.name for path in agent.project.glob("a.*")] == ["a.md"]


def test_the_template_the_hook_the_sensor_and_the_filter(agent, model):
    for number in range(30):
        agent.write(f"shop/module_{number}.py", "")
    calls = [call("Write", file_path="uv.lock", content="x")]
    calls += [call("Write", file_path="a.txt", content="<<<<<<< ours\n")]
    calls += [call("Bash", command="python3 -m compileall shop && rm a.txt")]
    calls += [call("Bash", command="python3 -m compileall -f shop")]
    model.script(calls, "Done.")

    assert agent.run("--trust", "--yolo", "/explain a.py").returncode == 0

    assert "Explain a.py to someone" in model.last.user_text
    blocked, sensed, _, filtered = model.last.results
    assert "Lock files are generated" in blocked
    assert "conflict markers failed" in sensed
    assert filtered.startswith("Everything compiles.")
