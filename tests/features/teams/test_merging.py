"""MergeWork."""

import json
import os

import pytest
from features.teams.steps import bash, go_on, lead, merge, spawn, work, worktree_of
from support.cast import Gate, Until, mail_in
from support.model import call
from support.slash import git, play
from support.turns import only

from ketch import events

pytestmark = pytest.mark.usefixtures("repository", "waiting_lead")

PASSING = {"name": "tests", "on": "stop", "command": "! grep -r BUG --include=*.py ."}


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
    git(agent, "config", "color.diff", "always")
    agent.write(".gitattributes", "app.py -diff\n")
    agent.write("logo.bin", b"\0base")
    work(agent, "sed -i s/two/theirs/ app.py; printf '\\0theirs' > logo.bin")
    agent.write("app.py", "one\nours\nthree\n")
    agent.write("logo.bin", b"\0ours")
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
    ((_, _, problem),) = mail_in(model.of("a")[2], "merge_problem")
    assert "conflict in: app.py." in problem and "as the team has them: logo.bin." in problem
    assert (repository / "logo.bin").read_bytes() == b"\0ours"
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


def test_work_can_be_merged_after_its_team_and_even_its_folder_are_gone(agent, repository):
    work(agent, "echo new > a.txt")
    go_on(agent, call("TeamDelete"))
    worktree_of(agent).rename(agent.home / "elsewhere")
    assert "+new" in agent.run("team", "diff", "a").stdout
    go_on(agent, merge())
    assert (repository / "a.txt").read_text() == "new\n"
    assert "ketch" not in git(agent, "for-each-ref", "--format=%(refname)")


def test_work_that_is_undone_or_put_back_is_unmerged_again(agent, model, repository):
    work(agent, "touch new.txt stays.txt; echo more >> app.py")
    model.script(merge(), "Merged.", merge(), "Merged.")
    play(agent, "merge it", "/undo", "merge it again", resume=True)
    assert (
        model.last.results[-1]
        == "Merged 3 files from a: app.py, new.txt, stays.txt. No stop sensor checked it."
    )
    git(agent, "checkout", "--", "app.py")
    (repository / "new.txt").unlink()
    deleted, merged = go_on(agent, call("TeamDelete"), merge())
    assert "kept, as its change to app.py has been taken back" in deleted.text
    assert merged.text == "Merged 2 files from a: app.py, new.txt. No stop sensor checked it."
    assert (repository / "app.py").read_text() == "one\ntwo\nthree\nmore\n"


def test_after_an_undo_neither_team_delete_nor_clean_removes_the_work(agent, model, repository):
    work(agent, "echo new > a.txt; echo more >> app.py")
    model.script(merge(), "Merged.", call("TeamDelete"))
    play(agent, "merge it", "/undo", "delete the team", resume=True)
    assert git(agent, "status", "-s") == ""
    assert "a's worktree is kept, as it has work that is not merged" in model.last.results[-1]
    assert "it has work that is not merged" in agent.run("team", "clean").stdout
    assert (worktree_of(agent) / "a.txt").read_text() == "new\n"


def test_a_merge_keeps_what_git_does_not_see_in_the_leads_files(agent, repository):
    files = {
        "skipped.txt": b"MINE\none\ntwo\n",
        "assumed.txt": b"MINE\none\ntwo\n",
        "filtered.txt": b"OUTPUT\none\ntwo\n",
        "crlf.txt": b"one\r\ntwo\r\n",
        "lf.txt": b"one\ntwo\n",
    }
    git(agent, "config", "core.safecrlf", "false")
    git(agent, "config", "filter.strip.clean", "sed /^OUTPUT/d")
    agent.write(".gitattributes", "filtered.txt filter=strip\ncrlf.txt eol=lf\nlf.txt eol=crlf\n")
    for name, flag in (("skipped.txt", "--skip-worktree"), ("assumed.txt", "--assume-unchanged")):
        agent.write(name, "one\ntwo\n")
        git(agent, "add", name)
        git(agent, "update-index", flag, name)
    for name, content in files.items():
        agent.write(name, content)
    work(agent, "sed -i s/two/TWO/ *.txt")
    go_on(agent, merge())
    for name, content in files.items():
        assert (repository / name).read_bytes() == content.replace(b"two", b"TWO")


def test_work_on_the_persons_branch_does_not_move_it_and_may_quote_markers(agent, repository):
    git(agent, "branch", "develop")
    guide = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic\n"
    work(agent, f"git checkout -q develop; printf '{guide}' > guide.md")
    go_on(agent, merge())
    assert (repository / "guide.md").read_text() == guide
    assert git(agent, "rev-parse", "develop") == git(agent, "rev-parse", "HEAD")


def test_the_lead_is_told_of_the_work_of_a_members_own_member_and_can_merge_it(
    agent, model, repository
):
    model.play("a", spawn("sub", team_name="inner"), then="Done.")
    model.play("sub", bash("echo deep > deep.py"), "Done.")
    advice = "MergeWork sub brings in its worktree's changes."
    results, _ = lead(agent, spawn("a"), Until(advice, [merge("sub"), call("TeamDelete")]))
    assert results[-1] == "The team team is deleted."
    assert (repository / "deep.py").read_text() == "deep\n"
    assert "ketch" not in git(agent, "for-each-ref", "--format=%(refname)")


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


def test_a_refused_merge_leaves_a_persons_work_in_the_worktree_as_it_is(agent, repository):
    work(agent, "echo new > a.txt")
    worktree = worktree_of(agent)
    (worktree / "a.txt").write_text("staged\n")
    git(agent, "-C", worktree, "switch", "-qc", "mine")
    git(agent, "-C", worktree, "add", "a.txt")
    (worktree / "a.txt").write_text("by hand\n")
    looking = ("-C", worktree, "status", "--porcelain=v2", "--branch")
    before = git(agent, *looking)

    assert go_on(agent, merge(), permission_mode="plan")[0].is_error
    assert git(agent, *looking) == before

    go_on(agent, merge(), call("TeamDelete"))
    assert (repository / "a.txt").read_text() == "by hand\n" and not worktree.exists()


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


def test_work_that_was_merged_in_the_leads_worktree_can_be_merged_outside_it(agent, repository):
    work(agent, "echo new > a.txt")
    steps = (call("EnterWorktree", name="side"), merge(), call("ExitWorktree"), merge())
    _, inside, _, outside = go_on(agent, *steps)
    assert inside.text == outside.text == "Merged 1 file from a: a.txt. No stop sensor checked it."
    assert (repository / "a.txt").read_text() == "new\n"
