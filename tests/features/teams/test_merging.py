"""Worktrees, and MergeWork."""

import json
import os

import pytest
from support.cast import LEAD, Gate, Until, mail_in
from support.model import call
from support.slash import git, play
from support.turns import only

from ketch import events

PASSING = {"name": "tests", "on": "stop", "command": "! grep -r BUG --include=*.py ."}


@pytest.fixture(autouse=True)
def waiting_lead(repository, model):
    model.play(LEAD, then="Waiting.")


def bash(command):
    return call("Bash", command=command)


def merge(name="a"):
    return call("MergeWork", name=name)


def work(agent, command, name="a", **options):
    """A member runs one command in its worktree, and its lead's run ends."""
    agent.model.play(name, bash(command), "Done.")
    agent.turn(call("SpawnTeammate", name=name, prompt="Work."), **options)
    return agent.model.of(name)[-1].results[-1]


def go_on(agent, *steps, **options):
    return only(agent.turn(*steps, resume=True, **options), events.ToolFinished)


def worktree_of(agent, name="a"):
    (path,) = agent.home.glob(f"worktrees/*/team-{name}-*")
    return path


def test_a_worktree_starts_from_the_leads_files_and_git_is_left_as_it_was(agent, repository):
    agent.write("app.py", "staged\n")
    git(agent, "add", "app.py")
    for name in ("app.py", "new file.txt", ".env", "build/tool", "build/junk", "secret.key"):
        agent.write(name, f"{name} of the lead\n")
    worktree = {
        "copy": [".env", "build/tool"],
        "setup": ["mkdir -p build", "echo made > build/out"],
    }
    agent.settings(worktree=worktree, denyPaths=["*.key"])
    before = [git(agent, *each) for each in (["status", "-s"], ["diff", "--cached"], ["log"])]
    seen = work(
        agent, "cat app.py new* .env build/*; ls; git branch --show-current; echo x >> app.py"
    )
    assert seen.startswith(
        "app.py of the lead\nnew file.txt of the lead\n.env of the lead\nmade\nbuild/tool of"
    )
    assert "junk" not in seen and "secret" not in seen and "ketch/team-a-" in seen
    assert (repository / "app.py").read_text() == "app.py of the lead\n"
    diff = agent.run("team", "diff", "a").stdout
    assert diff.count("diff --git") == 1 and diff.endswith(" app.py of the lead\n+x\n")
    go_on(agent, merge())
    assert (repository / "app.py").read_text() == "app.py of the lead\nx\n"
    assert [git(agent, *e) for e in (["status", "-s"], ["diff", "--cached"], ["log"])] == before


def test_a_merge_keeps_what_the_lead_did_meanwhile_and_each_files_identity(agent, repository):
    for name in ("gone/old.txt", "run.sh", "becomes-folder"):
        agent.write(name, f"{name}\n")
    work(
        agent,
        "sed -i s/three/THREE/ app.py; rm -r gone becomes-folder; chmod +x run.sh;"
        "ln -s app.py link; mkdir becomes-folder __pycache__; touch __pycache__/a.pyc;"
        "printf '\\0\\1' > becomes-folder/é*.bin",
    )
    app = agent.write("app.py", "ONE\ntwo\nthree\n")
    app.chmod(0o600)
    os.link(app, agent.home / "twin")
    (result,) = go_on(agent, merge())
    assert (
        result.text.startswith("Merged 6 files from a: app.py, ")
        and "No stop sensor" in result.text
    )
    assert (agent.home / "twin").read_text() == "ONE\ntwo\nTHREE\n"
    assert app.stat().st_mode & 0o777 == 0o600 and os.access(repository / "run.sh", os.X_OK)
    assert (repository / "becomes-folder/é*.bin").read_bytes() == b"\0\1"
    assert str((repository / "link").readlink()) == "app.py"
    assert not (repository / "gone").exists() and not (repository / "__pycache__").exists()
    assert "already" in go_on(agent, merge())[0].text


def test_a_conflict_goes_back_to_the_member_until_no_marker_is_left(agent, model, repository):
    work(agent, "sed -i s/two/theirs/ app.py")
    agent.write("app.py", "one\nours\nthree\n")
    model.play(
        "a",
        bash("cat app.py"),
        "Left as is.",
        bash("printf 'one\\nboth\\nthree\\n' > app.py"),
        "Mended.",
    )

    def merge_again(_request):
        assert (repository / "app.py").read_text() == "one\nours\nthree\n"
        return merge()

    first, second, third = go_on(
        agent, merge(), Until("Left as is.", merge_again), Until("Mended.", merge_again)
    )
    assert first.is_error and "conflicts in app.py" in first.text and "gone back to a" in first.text
    assert second.is_error and "conflicts in app.py" in second.text
    assert "<<<<<<< HEAD\ntheirs\n=======\nours\n" in model.of("a")[3].results[-1]
    assert "conflict in: app.py" in mail_in(model.of("a")[2], "merge_problem")[0][2]
    assert not third.is_error and (repository / "app.py").read_text() == "one\nboth\nthree\n"


def test_a_check_that_fails_only_with_both_sides_goes_back_and_touches_nothing(
    agent, model, repository
):
    check = PASSING | {"command": "test -f .env && ! cat *.py | tr -d '\\n' | grep BUG"}
    agent.settings(sensors=[check], worktree={"copy": [".env"]})
    agent.write(".env", "")
    work(agent, "echo BU > b.py")
    agent.write("c.py", "G\n")
    model.play("a", bash("cat c.py; echo fine > b.py"), "Mended.")

    def merge_again(_request):
        assert not (repository / "b.py").exists()
        return merge()

    failed, merged = go_on(agent, merge(), Until("Mended.", merge_again), permission_mode="auto")
    assert failed.is_error and "tests failed (exit code 1)" in failed.text and "BUG" in failed.text
    assert model.of("a")[-1].results[-1].strip() == "G"
    assert merged.text == "Merged 1 file from a: b.py. Passed: tests."
    (member,) = json.loads(agent.run("team", "show", "members", "--json").stdout)
    assert member["receipt"]["checks"] == [{"name": "tests", "passed": True}]
    assert member["receipt"]["files_changed"] == ["b.py"] and not member["has_unmerged_work"]


def test_a_task_starts_with_its_blockers_changes_even_for_a_reader(agent, model, repository):
    members = [{"name": "a"}, {"name": "b"}, {"name": "reader", "subagent_type": "explore"}]
    model.play("a", bash("echo api > api.py"), "Done.")
    model.play("b", bash("cat api.py lead.py > client.py"), "Done.")
    model.play("reader", bash("cat client.py"), "Looks right.")
    tasks = [
        ("API", "a", []),
        ("Mine", "team-lead", []),
        ("Client", "b", [1, 2]),
        ("Review", "reader", [3]),
    ]
    made = [call("TaskCreate", subject=s, owner=o, blockedBy=b) for s, o, b in tasks]
    own = [bash("echo lead > lead.py"), call("TaskUpdate", taskId="2", status="completed")]
    ending = Until("Looks right.", [merge("b"), call("TeamDelete")])
    seen = agent.turn(
        [call("TeamCreate", name="t", members=members), *made], Until("task 1: API", own), ending
    )
    assert model.of("reader")[-1].results[0].strip() == "api\nlead"
    assert only(seen, events.ToolFinished)[-1].text == "The team t is deleted."
    assert sorted(path.name for path in repository.glob("*.py")) == [
        "api.py",
        "app.py",
        "client.py",
        "lead.py",
    ]
    assert "ketch" not in git(agent, "for-each-ref", "--format=%(refname)")
    assert "\n" not in git(agent, "worktree", "list")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("echo new > a.txt", "it has work that is not merged"),
        ("echo only copy > .env", "it has ignored files: .env"),
        ("git init -q inner", "it has uncommitted changes: inner/"),
    ],
)
def test_unmerged_work_is_never_deleted(agent, command, reason):
    work(agent, command)
    before = sorted(worktree_of(agent).iterdir())
    (deleted,) = go_on(agent, call("TeamDelete"))
    assert f"a's worktree is kept, as {reason}" in deleted.text
    assert reason in agent.run("team", "clean").stdout
    assert sorted(worktree_of(agent).iterdir()) == before


def test_work_can_be_merged_after_its_team_and_even_its_folder_are_gone(agent, repository):
    work(agent, "echo new > a.txt")
    go_on(agent, call("TeamDelete"))
    worktree_of(agent).rename(agent.home / "elsewhere")
    assert "+new" in agent.run("team", "diff", "a").stdout
    go_on(agent, merge())
    assert (repository / "a.txt").read_text() == "new\n"
    assert "ketch" not in git(agent, "for-each-ref", "--format=%(refname)")


def test_undoing_a_merge_makes_the_work_unmerged_again(agent, model, repository):
    work(agent, "echo new > a.txt; echo more >> app.py")
    model.script(merge())
    play(agent, "merge it", "/undo", resume=True)
    assert not (repository / "a.txt").exists() and git(agent, "status", "-s") == ""
    (deleted,) = go_on(agent, call("TeamDelete"))
    assert "not merged" in deleted.text
    go_on(agent, merge())
    assert (repository / "a.txt").read_text() == "new\n"


def test_a_merge_is_judged_as_the_edits_that_it_makes(agent, repository):
    work(agent, "echo new > a.txt")
    asked = []
    (declined,) = go_on(
        agent, merge(), permission_mode="default", approve=lambda r: asked.append(r)
    )
    assert "+new" in asked[0].diff and "declined" in declined.text
    (planning,) = go_on(agent, merge(), permission_mode="plan")
    (denied,) = go_on(agent, merge(), settings={"permissions": {"deny": ["Edit(*.txt)"]}})
    assert "plan mode" in planning.text and "Edit(*.txt)" in denied.text
    assert not (repository / "a.txt").exists()
    assert not go_on(agent, merge(), permission_mode="acceptEdits")[0].is_error


def test_a_merge_replaces_no_ignored_file_and_none_that_changed_during_the_checks(
    agent, repository
):
    work(agent, "echo theirs > .env; git add -f .env; echo more >> app.py")
    agent.write(".env", "mine\n")
    (refused,) = go_on(agent, merge())
    assert ".env would replace a file that git does not track" in refused.text
    (repository / ".env").unlink()
    meddling = PASSING | {"command": f"echo saved > {repository}/app.py"}
    (late,) = go_on(agent, merge(), settings={"sensors": [meddling]})
    assert "app.py changed meanwhile" in late.text
    assert (repository / "app.py").read_text() == "saved\n" and not (repository / ".env").exists()


def test_a_member_that_is_still_working_is_not_merged(agent, model):
    gate = Gate()
    model.play("a", bash("echo half > a.txt"), gate.holding("Done."))
    steps = (call("SpawnTeammate", name="a", prompt="Work."), gate.once_reached(merge()))
    seen = agent.turn(*steps, gate.opening("Waiting."))
    assert "still working" in only(seen, events.ToolFinished)[-1].text
    assert only(seen, events.Notice)[-1].text == "The team is not done. Not merged: a."


def test_a_failed_setup_fails_the_member_with_its_output(agent, model):
    agent.settings(worktree={"setup": "echo no network; exit 3"})
    agent.turn(call("SpawnTeammate", name="a", prompt="Work."))
    assert (
        "worktree.setup failed (exit code 3):\nno network" in mail_in(model.last, "failure")[0][2]
    )


def test_it_works_before_the_first_commit_and_runs_none_of_the_persons_git_hooks(agent, repository):
    git(agent, "update-ref", "-d", "HEAD")
    git(agent, "config", "commit.gpgSign", "true")
    for name in ("pre-commit", "post-checkout", "post-merge", "reference-transaction"):
        agent.write(f".git/hooks/{name}", f"#!/bin/sh\ntouch {agent.home}/ran\n").chmod(0o755)
    work(agent, "echo more >> app.py")
    agent.write("other.py", "")
    go_on(agent, merge())
    assert (repository / "app.py").read_text().endswith("more\n")
    assert not (agent.home / "ran").exists()


def test_the_team_commands_list_show_tail_and_clean(agent, model):
    assert agent.run("team").stdout == "This project has no team.\n"
    work(agent, "echo new > a.txt")
    (listed,) = json.loads(agent.run("team", "list", "--json").stdout)
    assert (listed["name"], listed["is_running"]) == ("team", False)
    assert (
        "a@team  general-purpose  complete  not merged" in agent.run("team", "show", "team").stdout
    )
    assert "a > team-lead (idle_notification): Done." in agent.run("team", "tail").stdout
    assert "Did you mean team?" in agent.run("team", "show", "teem").stderr
    assert "Kept team: it has work left" in agent.run("team", "clean").stdout
    go_on(agent, merge())
    assert agent.run("team", "clean").stdout == "Deleted team.\nRemoved a@team's worktree.\n"
    assert "\n" not in git(agent, "worktree", "list")
