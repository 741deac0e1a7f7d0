"""Every example, as it ships."""

import json
import re
from pathlib import Path

from features.teams.steps import bash
from support.cast import LEAD, together
from support.model import call
from support.slash import git, play
from support.staff import EXAMPLES, assignment, install

from ketch.events import Answer


def run(agent, example, given="the thing", **options):
    """Returns what the lead is told of the run."""
    install(agent, example)
    (result,) = play(agent, f"/{example} {given}", **options)
    assert (result.outcome, result.result) == ("done", "Reported."), result.error
    (report,) = agent.model.of(LEAD)
    return report.user_text


def commit(agent):
    git(agent, "add", "-A")
    git(agent, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "More")


def test_each_passes_its_check_and_has_a_test_here(agent):
    names = [each.name for each in EXAMPLES.iterdir()]
    for name in names:
        install(agent, name)
    checked = agent.run("harness", "check")
    assert (checked.returncode, checked.stdout.count("No problems.")) == (0, 11), checked.stdout
    with Path(__file__).open() as tests:
        assert set(re.findall(r'run\(agent, "([\w-]+)"', tests.read())) == set(names)


def test_pipeline(agent, model):
    told = run(agent, "release-notes", "v1..HEAD")

    assert model.subjects == ["collect", "draft", "polish"]
    assert "From git log v1..HEAD," in model.asked("collect")
    assert "# From the step draft\nOutput of draft." in model.asked("polish")
    assert "Output of collect" not in model.asked("polish")
    assert "Show the notes as they are" in told and "Output of polish." in told
    outputs = agent.project / "_workspace/release-notes/1"
    assert {each.name: each.read_text() for each in outputs.iterdir()} == {
        f"{step}.md": f"Output of {step}.\n" for step in model.subjects
    }
    assert "_workspace" not in git(agent, "status", "--short")


def test_fan_out_and_fan_in(agent, model):
    at_once = together(3, lambda request: f"Found by {assignment(request)[0]}.")
    for reader in ("faults", "holes", "gaps"):
        model.play(reader, at_once)
    run(agent, "inspect")

    assert re.findall(r"Found by (\w+)", model.asked("verdict")) == ["faults", "holes", "gaps"]


def test_expert_pool(agent, model):
    model.play("sort", 'It crashes, and leaks.\n["bug", "security"]')
    run(agent, "triage")

    assert sorted(model.subjects) == ["answer", "bug", "security", "sort"]
    assert re.findall(r"From the step (\w+)", model.asked("answer")) == ["bug", "security"]


def test_producer_and_reviewer(agent, model):
    model.play("fix: review 1", "The test would PASS anyway.")
    told = run(agent, "fix-and-review")

    assert model.subjects == ["fix", "fix: review 1", "fix: revision 1", "fix: review 2"]
    (revising,) = model.of("fix: revision 1")
    assert revising.every("assistant") == ["Output of fix."]
    assert "The test would PASS anyway." in revising.user_text
    assert "Output of fix: revision 1." in told and "Still open" not in told


def test_supervisor(agent, model):
    model.play("gaps", '["empty cart", "refund"]')
    model.play("write: refund, review 1", "It asserts nothing.")
    run(agent, "cover")

    assert [each for each in model.subjects if "revision" in each] == ["write: refund, revision 1"]
    assert len(model.subjects) == 7


def test_hierarchical_delegation(agent, model):
    model.play("packages", '["shop", "bank"]')
    model.play("modules: shop", '["shop/cart.py", "shop/tax.py"]')
    model.play("modules: bank", "All is documented.\n[]")
    run(agent, "document")

    assert sorted(model.subjects[3:]) == ["write: shop/cart.py", "write: shop/tax.py"]


def test_swarm(agent, model):
    questions = [f"Question {number}?" for number in range(9)]
    at_once = together(3, "Known.")
    for question in questions[:3]:
        model.play(f"answers: {question}", at_once)
    told = run(agent, "answer-all", "\n".join(questions))

    assert len(model.requests) == 10
    assert sum(not request.every("assistant") for request in model.requests[:-1]) == 3
    assert model.asked("answers: Question 8?").count("Question") == 1
    assert re.findall(r"## (Question \d\?)", told) == questions


def test_research_then_build(agent, model):
    model.play("code", call("Write", file_path="early.py", content="x"), "Copy cart.py.")
    model.play("build", call("Write", file_path="built.py", content="x = 1\n"), "Built.")
    run(agent, "research-build")

    assert model.subjects[2:] == ["build", "verify"]
    assert [each.name for each in agent.project.glob("*.py")] == ["built.py"]


def test_plan_approval(agent, model):
    asked = []

    def respond(request):
        asked.append(request.plan)
        return Answer(request.request_id, allow=len(asked) > 1, reason="Back up first.")

    model.play("plan", bash("touch early"), "Drop the table.")
    model.play("plan: plan 2", "Back up, then drop.")
    run(agent, "migrate", respond=respond)

    assert asked == ["Drop the table.", "Back up, then drop."]
    assert "The user says: Back up first." in model.asked("plan: plan 2")
    assert "Back up, then drop." in model.asked("apply")
    assert not (agent.project / "early").exists()


def test_multi_file_refactoring(agent, model, repository):
    names = [f"src/pkg/{letter}.py" for letter in "abcde"]
    for name in names:
        agent.write(name, "old = 1\n")
        model.play(f"change: {name}", bash(f"echo 'new = 1' > {name}"), "Renamed.")
    commit(agent)
    model.play("check", bash("cat src/pkg/*.py"), "All new.")
    run(agent, "refactor-files")

    assert model.of("check")[-1].results[0].count("new = 1") == 5
    assert {(repository / name).read_text() for name in names} == {"new = 1\n"}
    assert len(git(agent, "worktree", "list").splitlines()) == 1


def test_mixture(agent, model, repository):
    model.play("plan", f"Two parts.\n{json.dumps(['api', 'page'])}")
    for part in ("api", "page"):
        model.play(f"build: {part}", bash(f"echo draft > {part}.txt"), "Built.")
    model.play("build: api, review 1", bash("cat api.txt"), "It is a draft.")
    model.play("build: api, revision 1", bash("echo final > api.txt"), "Mended.")
    model.play("build: api, review 2", bash("cat api.txt"), "PASS")
    run(agent, "feature", "--yes a shop")

    assert [each.strip() for each in model.of("build: api, review 2")[-1].results] == [
        "draft",
        "final",
    ]
    assert [(repository / f"{part}.txt").read_text() for part in ("api", "page")] == [
        "final\n",
        "draft\n",
    ]
    assert model.subjects[-1] == "verify"
    assert len(git(agent, "worktree", "list").splitlines()) == 1
