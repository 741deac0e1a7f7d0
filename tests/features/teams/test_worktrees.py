"""What a member's worktree has, and when it is removed."""

import asyncio
import json

import pytest
from features.teams.steps import (
    bash,
    go_on,
    lead,
    merge,
    send,
    spawn,
    task,
    team,
    work,
    worktree_of,
)
from support.cast import Gate, Until, mail_in, status_when
from support.model import call
from support.slash import git
from support.turns import only

from ketch import events

pytestmark = pytest.mark.usefixtures("repository", "waiting_lead")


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


def test_a_member_starts_in_the_leads_folder_and_is_held_to_its_own_tree_and_the_rules(
    agent, model, repository
):
    secret = agent.write("pkg/secret.txt", "hush\n")
    agent.write("pkg/x.py", "x\n")
    git(agent, "add", "pkg")
    agent.settings(permissions={"deny": [f"Read(/{secret})"]})
    direct = call("Write", file_path=str(repository / "direct.py"), content="x")
    model.play("a", bash("pwd"), direct, call("Read", file_path="secret.txt"), "Done.")
    agent.turn(spawn("a"), cwd=repository / "pkg")
    folder, written, read = model.of("a")[-1].results
    own = worktree_of(agent)
    assert folder == str(own / "pkg")
    assert written == f"That is your lead's file. Change your own: {own}/direct.py"
    assert not (repository / "direct.py").exists()
    assert f"Read(/{secret})" in read and "hush" not in read


def test_a_task_starts_with_what_the_lead_changed_after_it_was_made(agent, model):
    gate = Gate()
    model.play("a", gate.holding("Done."), bash("cat lead.py"), "Done.")
    model.script(
        [team("a"), task("One", owner="a"), task("Two", owner="a")],
        gate.once_reached(bash("echo lead > lead.py")),
    )

    async def run():
        async with agent.session(interactive=True) as session:
            await session.run("go")
            gate.open()
            await status_when(session, lambda now: now.agents[0].status == "complete")

    asyncio.run(run())
    assert model.of("a")[-1].results == ["lead"]


def test_subagents_can_take_up_tasks_that_follow_a_members(agent, model, repository):
    model.play("a", bash("echo api > api.py"), "Done.")
    model.play("write", bash("cp api.py client.py"), "Wrote it.")
    model.play("look", "Fine.")
    writer = [task("Client", blockedBy=[1]), call("Agent", prompt="write", task_ids=[2])]
    reader = call("Agent", prompt="look", subagent_type="explore", task_ids=[3])
    results, _ = lead(
        agent,
        [team("a"), task("API")],
        Until("It is idle", [merge(), call("TeamDelete")]),
        writer,
        [task("Review", blockedBy=[1]), reader],
    )
    assert (results[-3], results[-1]) == ("Wrote it.", "Fine.")
    assert (repository / "client.py").read_text() == "api\n"


def test_one_that_only_plans_runs_no_setup(agent, model, repository):
    agent.settings(worktree={"setup": f"touch {repository}/ran", "sandbox": False})
    model.play("job", "Planned.")
    results, _ = lead(
        agent, call("Agent", prompt="job", isolation="worktree"), permission_mode="plan"
    )
    assert results == ["Planned."]
    assert not (repository / "ran").exists()


def test_unmerged_work_is_never_deleted(agent, model, repository):
    (repository / "lib").mkdir()
    git(agent, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    cases = {
        "a": ("echo new > a.txt", "it has work that is not merged"),
        "b": ("echo only copy > .env", "it has ignored files: .env"),
        "c": ("git init -q inner", "it has uncommitted changes: inner/"),
        "d": ("echo new > lib/new.py", "it has files in submodules: lib"),
    }
    for name, (command, _) in cases.items():
        model.play(name, bash(command), "Done.")
    agent.turn([spawn(name) for name in cases])
    before = sorted(agent.home.glob("worktrees/*/team-*/**/*"))
    (deleted,) = go_on(agent, call("TeamDelete"))
    cleaned = agent.run("team", "clean").stdout
    for name, (_, reason) in cases.items():
        assert f"{name}'s worktree is kept, as {reason}" in deleted.text
        assert reason in cleaned
    assert sorted(agent.home.glob("worktrees/*/team-*/**/*")) == before


def test_a_stale_lock_stops_no_work_and_work_amended_into_ketchs_commit_is_kept(agent, model):
    work(agent, "echo one > a.txt")
    agent.write("lead.txt", "lead\n")
    agent.write(f".git/worktrees/{worktree_of(agent).name}/index.lock", "")
    amend = "git -c user.name=a -c user.email=a@example.com commit -q --amend --no-edit"
    model.play("a", "Caught up.", bash(f"touch b.txt; git add -A; {amend}; git log -1 --format=%s"))
    model.play("a", "Amended.")
    *_, deleted = go_on(
        agent,
        task("More", owner="a"),
        Until("Caught up.", [merge(), send("a", "Add b.txt.")]),
        Until("Amended.", call("TeamDelete")),
    )
    assert model.of("a")[-1].results[-1] == "ketch: bring in the team's work"
    assert "a's worktree is kept, as it has work that is not merged" in deleted.text
    assert (worktree_of(agent) / "b.txt").exists()
