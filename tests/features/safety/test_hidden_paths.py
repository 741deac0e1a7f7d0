import pytest
from support.judging import Court
from support.model import call

from ketch.config import pathglobs


@pytest.fixture(autouse=True)
def hidden_files(agent):
    agent.settings(denyPaths=[".env", "vault/"])
    for name in (".env", "api/.env", "vault/ledger.txt"):
        agent.write(name, "needle hush\n\nneedle hush\n")
    for name in ("api/open.txt", "zebra.txt"):
        agent.write(name, "needle plain\n")
    (agent.project / "alias").symlink_to(".env")


def test_no_file_tool_opens_a_hidden_path(agent):
    results = agent.tools(
        [
            call("Read", file_path=".env"),
            call("Read", file_path="alias"),
            call("Grep", pattern="needle", path="vault"),
            call("Glob", pattern="vault/*"),
            call("Write", file_path="vault/new.txt", content="x"),
            call("Edit", file_path="api/.env", old_string="needle", new_string="x"),
        ]
    )
    assert ["in denyPaths (home)" in result.text for result in results] == [True] * 6
    assert not (agent.project / "vault" / "new.txt").exists()


@pytest.mark.parametrize("mode", ["content", "files_with_matches", "count"])
def test_grep_answers_as_if_hidden_files_were_not_there(agent, mode):
    search = {"pattern": "needle", "output_mode": mode, "-C": 1}
    (filtered,) = agent.tools(call("Grep", **search))
    for name in (".env", "api/.env", "vault/ledger.txt"):
        (agent.project / name).unlink()
    agent.settings()
    (plain,) = agent.tools(call("Grep", **search))

    assert "zebra.txt" in plain.text
    assert filtered.text == plain.text


def test_listings_and_imports_leave_hidden_paths_out(agent, model):
    agent.write("AGENTS.md", "@vault/ledger.txt\n@zebra.txt\n")
    results = agent.tools([call("Glob", pattern="**/*"), call("Read", file_path="api")])
    shown = "\n".join(result.text for result in results)

    assert "api/open.txt" in shown
    assert ".env" not in shown
    assert "vault" not in shown
    assert "needle plain" in str(model.last.body)
    assert "hush" not in str(model.last.body)


@pytest.mark.parametrize(
    "line",
    [
        *("cat .env", "cat alias", "cat < api/.env", "cat .e?v", "cd api && head .env"),
        *("echo x >> .env", "cp vault/ledger.txt .", "grep --file=.env x", "git show HEAD:.env"),
        *("ls vault", "sh -c 'cat .env'", "for f in zebra.txt .env; do cat $f; done"),
    ],
)
def test_a_command_that_names_a_hidden_path_is_refused(project, line):
    court = Court(project, permissionMode="bypassPermissions", permissions={"allow": ["Bash"]})
    assert court.bash(line) == "deny"


@pytest.mark.parametrize(
    ("pattern", "hidden", "visible"),
    [
        ("*.pem", "a/b/key.pem", "a/key.pem.txt"),
        ("./notes", "notes/a", "src/notes"),
        ("src/**/*.key", "src/a/b.key", "lib/b.key"),
        ("~/.ssh", "~/.ssh/id", ".ssh/id"),
        ("$HOME/.ssh/**", "~/.ssh/id", ".ssh/id"),
        ("cafe\u0301/", "caf\u00e9/a", "cafe/a"),
        ("/private", "private/a", "src/private"),
    ],
)
def test_path_patterns(project, pattern, hidden, visible):
    court = Court(project, denyPaths=[pattern])
    assert (court.on("Read", hidden), court.on("Read", visible)) == ("deny", "allow")


def test_where_the_disk_ignores_case_so_does_a_deny_rule(project, monkeypatch):
    monkeypatch.setattr(pathglobs, "_DISK_IGNORES_CASE", True)
    court = Court(project)
    assert court.on("Read", "api/.ENV") == court.on("Read", "Vault/ledger.txt") == "deny"
