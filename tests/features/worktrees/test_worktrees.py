import shutil
from pathlib import Path

import pytest
from support.driver import require_program
from support.model import call
from support.slash import git, play
from support.turns import only

from ketch.engine import git as engine_git
from ketch.errors import KetchError
from ketch.events import Notice

COMMIT = "git add -A && git commit -qm work"


@pytest.fixture
def agent(agent):
    agent.write("a.txt", "one\n")
    agent.write("private/key", "hidden words")
    agent.write(".gitignore", ".env\n__pycache__/\n")
    git(agent, "config", "user.name", "A")
    git(agent, "config", "user.email", "a@b")
    git(agent, "add", ".")
    git(agent, "commit", "-qm", "first")
    return agent


def enter():
    return call("Gateway", op="call", name="EnterWorktree", args={"name": "try"})


def edit(path="a.txt"):
    return call("Edit", file_path=path, old_string="one", new_string="two")


def folder(agent):
    return next(Path(agent.home / "worktrees").glob("*/try"), None)


def test_work_is_kept_until_it_is_merged_and_hooks_are_told(agent, model):
    hook = [{"hooks": [{"command": 'echo "$KETCH_EVENT ${KETCH_WORKTREE_PATH##*/}" >> ~/log'}]}]
    agent.settings(hooks={"WorktreeCreate": hook, "WorktreeRemove": hook})
    model.script(enter(), edit(), call("Bash", command=COMMIT), call("ExitWorktree"), "Done.")
    assert agent.run("--yolo", "go").returncode == 0
    assert "1 commit not yet merged" in model.last.results[-1]
    assert (agent.project / "a.txt").read_text() == "one\n"

    merge = call("Bash", command="git merge -q ketch/try")
    _, removed = agent.tools(merge, call("ExitWorktree", name="try"))

    assert "is removed" in removed.text and folder(agent) is None
    assert (agent.project / "a.txt").read_text() == "two\n"
    assert git(agent, "branch", "--list", "ketch/*") == ""
    assert (Path.home() / "log").read_text() == "WorktreeCreate try\nWorktreeRemove try\n"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("mkdir __pycache__; touch __pycache__/a", None),
        ("echo x > a.txt", "uncommitted changes: a.txt"),
        ("git config status.showUntrackedFiles no; touch new", "uncommitted changes: new"),
        (f"mkdir target; touch target/a target/.env; {COMMIT}", "ignored files: target/.env"),
        ("touch .env", "ignored files: .env"),
        ("git update-index --assume-unchanged a.txt; echo x > a.txt", "unwatched files: a.txt"),
        (f"git checkout -q --detach; touch b; {COMMIT}", "1 commit not yet merged"),
        (f"touch b; {COMMIT}; git checkout -q --detach HEAD~", "1 commit not yet merged"),
    ],
)
def test_it_is_removed_only_when_nothing_can_be_lost(agent, command, reason):
    left = agent.tools(enter(), call("Bash", command=command), call("ExitWorktree"))[-1]
    assert (reason or "is removed") in left.text
    assert (folder(agent) is None) == (reason is None)


def test_a_file_that_comes_back_into_gits_records_does_not_fail_the_removal(agent, monkeypatch):
    real_run = engine_git.run

    async def as_a_sandbox_starts(workspace, *words, **options):
        output = await real_run(workspace, *words, **options)
        if words[:2] == ("worktree", "remove"):
            agent.write(".git/worktrees/try/commondir", "")
            raise KetchError("failed to delete '.git/worktrees/try': Directory not empty")
        return output

    monkeypatch.setattr(engine_git, "run", as_a_sandbox_starts)
    left = agent.tools(enter(), call("ExitWorktree"))[-1]

    assert "is removed" in left.text
    assert git(agent, "branch", "--list", "ketch/*") == ""
    assert not agent.tools(enter())[-1].is_error


def test_rules_and_the_sandbox_move_with_it(agent):
    require_program("bwrap")
    agent.settings(denyPaths=["private/key"])
    main = agent.project
    calls = [edit(), call("Bash", command="git commit -qm work a.txt"), edit(str(main / "a.txt"))]
    calls += [call("Read", file_path=str(root / "private/key")) for root in (Path(), main)]
    calls += [call("Bash", command="grep -r hidden . ; touch b"), call("Grep", pattern="hidden")]

    results = agent.tools(enter(), calls, permission_mode="auto", trust=True)

    assert [each.is_error for each in results[:6]] == [False, False, False, True, True, True]
    assert "outside the project" in results[3].text
    assert "hidden words" not in str(agent.model.last.body)
    assert (folder(agent) / "b").exists()


def test_a_resumed_session_is_in_it_again_and_undo_works_there(agent):
    agent.tools(enter())
    agent.tools(edit(), call("Bash", command="touch b"), resume=True)
    assert (folder(agent) / "a.txt").read_text() == "two\n"

    assert agent.run("session", "undo", "--yes").returncode == 0

    assert (folder(agent) / "a.txt").read_text() == "one\n"
    assert not (folder(agent) / "b").exists()
    assert git(agent, "status", "--porcelain") == ""
    assert "ketch/try" in play(agent, "/status", resume=True)[0].text


def test_one_that_was_deleted_by_hand_is_named_and_comes_back_with_its_commits(agent):
    agent.tools(enter(), edit(), call("Bash", command=COMMIT))
    shutil.rmtree(folder(agent))
    outside, _, inside = agent.tools(
        call("Read", file_path="a.txt"), enter(), call("Read", file_path="a.txt"), resume=True
    )
    assert (outside.text, inside.text) == ("one\n", "two\n")


@pytest.mark.parametrize("name", ["../up", "-b", "a b", "a..b", "x" * 65])
def test_a_bad_name_makes_nothing(agent, name):
    (result,) = agent.tools(call("EnterWorktree", name=name))
    assert "name is up to 64" in result.text and not (agent.home / "worktrees").exists()


def test_plan_mode_and_a_folder_without_git_are_refused(agent):
    assert "plan mode" in agent.tools(enter(), permission_mode="plan")[0].text
    shutil.rmtree(agent.project / ".git")
    assert "not a git repository" in agent.tools(enter())[0].text


def test_a_live_terminal_keeps_it_and_a_plain_removal_warns_of_nothing(agent):
    require_program("tmux")
    steps = [enter(), call("Terminal", op="start", command="cat"), call("ExitWorktree")]
    assert "a terminal is running" in agent.tools(*steps)[-1].text

    events = agent.turn(enter(), call("ExitWorktree"), "Done.")
    assert (folder(agent), only(events, Notice)) == (None, [])


def test_its_checks_must_pass_before_it_is_left(agent):
    agent.settings(sensors=[{"name": "tests", "on": "stop", "command": "grep -q three a.txt"}])
    cure = call("Edit", file_path="a.txt", old_string="two", new_string="three")
    results = agent.tools(enter(), edit(), call("ExitWorktree"), cure, call("ExitWorktree"))
    assert "tests failed" in results[2].text and results[4].text.startswith("Back in")


def test_servers_borrow_the_main_checkouts_environment(agent, tmp_path):
    log = tmp_path / "log"
    program = agent.write(".venv/bin/serve", f'#!/bin/sh\necho "$1 $PWD $VIRTUAL_ENV" >> {log}\n')
    program.chmod(0o755)
    agent.write(".venv/pyvenv.cfg", "")
    server = {"command": ".venv/bin/serve"}
    agent.settings(
        mcpServers={"own": server | {"args": ["mcp"]}},
        lspServers={"own": server | {"args": ["lsp"], "extensions": [".txt"]}},
    )
    agent.tools(enter(), call("mcp__own__connect"), call("LSP", op="symbols", path="a.txt"))
    started = {tuple(line.split()[:2]): line for line in log.read_text().splitlines()}
    assert started.keys() == {("mcp", str(folder(agent))), ("lsp", str(folder(agent)))}
    assert started["lsp", str(folder(agent))].endswith(f"{agent.project}/.venv")
