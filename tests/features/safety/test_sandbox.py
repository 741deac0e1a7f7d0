"""What a confined command can and cannot do, with the real bubblewrap."""

import itertools
import os
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager, nullcontext

import pytest
from support.driver import require_program
from support.model import call
from support.turns import cancel, only, turn_with

from ketch.events import ToolFinished, ToolOutput
from ketch.features.safety.sandbox import bubblewrap
from ketch.features.safety.sandbox.confinement import Stay

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
PYTHON = shlex.quote(sys.executable)
GIT = "git -c user.name=a -c user.email=a@example.com"
CONNECT = """import socket, sys
where = sys.argv[1]
if where.isdigit():
    socket.create_connection(("127.0.0.1", int(where))).close()
else:
    socket.socket(socket.AF_UNIX).connect(where)
"""
# Each child holds the pipe `alive` open for as long as it lives.
FAMILY = "exec 3>alive; setsid sleep 600 & (trap '' TERM; sleep 600) & echo ready"


@pytest.fixture(autouse=True)
def confined(agent, monkeypatch, tmp_path):
    require_program("bwrap")
    for name in ("temp", "outside"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    agent.settings(sandbox="on")


def bash(command, **options):
    return call("Bash", command=command, **options)


def task(tool):
    return call("Gateway", op="call", name=tool, args={"task_id": "job1"})


def on_host(agent, command):
    return subprocess.check_output(command, shell=True, cwd=agent.project, text=True)


def script(agent, text):
    """The judge does not look into a script, so only the sandbox can stop it."""
    agent.write("script.sh", text)
    return bash("sh script.sh")


def succeeding(agent, *attempts):
    lines = [f"({each}) >/dev/null 2>&1 && echo {shlex.quote(each)}" for each in attempts]
    [result] = agent.tools(script(agent, "\n".join([*lines, "echo end"])))
    *worked, last = result.text.split("\n")
    assert last == "end"
    return worked


def test_it_writes_only_the_project_temp_caches_and_allowed_paths(agent, tmp_path):
    agent.write(tmp_path / "user/.cache/old", "")
    agent.write("../allowed/old", "")
    (agent.project / "link").symlink_to(tmp_path / "outside")
    agent.settings(sandbox="on", allowPaths=["../allowed"])
    allowed = ["touch new", "touch $TMPDIR/new", "touch ~/.cache/new", "touch ../allowed/new"]
    refused = ["touch ../outside/new", "touch link/new", "touch ~/new", "touch ../new"]
    assert succeeding(agent, *allowed, *refused) == allowed
    assert len(list(tmp_path.glob("**/new"))) == len(allowed)


@pytest.mark.parametrize("exists", [True, False])
def test_it_never_writes_configuration(agent, exists):
    names = [".git/hooks/pre-commit", ".git/config", ".mcp.json", ".ketch/settings.json"]
    names += [".claude/settings.json", ".agents/a.md"]
    on_host(agent, "rm -r .git/hooks .git/config")
    for name in names if exists else []:
        agent.write(name, "{}" if name.endswith("json") else "#")
    attempts = [f"mkdir -p $(dirname {name}); echo changed > {name}" for name in names]
    attempts += [f"mv {name} moved" for name in (".git", ".git/hooks", ".ketch", ".mcp.json")]
    assert succeeding(agent, *attempts, "rm -r .ketch", "rm .git/config") == []
    left = [name for name in (*names, ".ketch", ".git/hooks") if (agent.project / name).exists()]
    assert left == ([*names, ".ketch", ".git/hooks"] if exists else [".git/config"])


def test_it_cannot_change_what_other_vendors_agents_load(agent):
    for name in (".codex/config.toml", ".opencode/plugin/a.js", "opencode.json"):
        agent.write(name, "")
    attempts = ["echo x > .codex/config.toml", "touch .opencode/plugin/b.js", "rm opencode.json"]
    assert succeeding(agent, *attempts, "touch plain") == ["touch plain"]


def test_the_other_places_of_gits_settings_are_guarded(agent):
    on_host(agent, "git config extensions.worktreeConfig true; git init -q ../allowed")
    agent.write(".git/modules/part/HEAD", "")
    agent.settings(sandbox="on", allowPaths=["../allowed"])
    files = [".git/config.worktree", ".git/modules/part/hooks", "../allowed/.git/config"]
    files += ["../allowed/.git/hooks/pre-commit"]
    attempts = [f"echo changed > {name}" for name in files]
    assert succeeding(agent, *attempts, "touch .git/commondir") == ["touch .git/commondir"]
    assert not (agent.project / ".git/commondir").exists()


def test_linked_configuration_is_guarded_and_a_replaced_link_comes_back(agent):
    hook = agent.write("hooks/pre-commit", "mine")
    on_host(agent, "rm -r .git/hooks; ln -s ../hooks .git/hooks")
    replace = "rm .git/hooks; mkdir .git/hooks; echo changed > .git/hooks/pre-commit"
    assert succeeding(agent, "echo changed > hooks/pre-commit", replace) == [replace]
    assert (agent.project / ".git/hooks/pre-commit").read_text() == hook.read_text() == "mine"


def test_it_reads_no_denied_path_and_not_ketchs_home(agent, tmp_path):
    denied = [".env", "deep/.env", "vault/a", "../outside/a", "vault/open/a", "../home/plugins/a"]
    denied += ["../user/.cargo/registry/a"]
    for name in [*denied, "plain"]:
        agent.write(name, "text")
    agent.settings(
        sandbox="on",
        denyPaths=[".env", "./vault", str(tmp_path / "outside"), "~/.cargo"],
        allowPaths=["vault/open", "../home/plugins"],
    )
    attempts = [f"grep -q . {name}" for name in (*denied, "../home/settings.json", "plain")]
    attempts += ["ls vault", "ls ../home", "rm .env", "echo changed > .env"]
    assert succeeding(agent, *attempts) == ["grep -q . plain"]


def test_it_cannot_write_what_an_edit_rule_denies(agent):
    agent.write("docs/a.md", "text")
    agent.settings(sandbox="on", permissions={"deny": ["Edit(docs/**)"]})
    assert succeeding(agent, "cat docs/a.md", "touch docs/a.md", "mv docs d") == ["cat docs/a.md"]


def test_it_can_read_its_sessions_stored_output(agent):
    def last_line(request):
        return script(agent, f"tail -n 1 {request.results[0].rpartition(' in ')[2][:-1]}")

    assert agent.tools(bash("seq 9000"), last_line)[1].text == "9000"


@pytest.mark.parametrize("has_network", [False, True])
def test_it_reaches_a_port_only_with_the_setting_and_a_socket_never(
    agent, tmp_path_factory, has_network
):
    agent.settings(sandbox="on", sandboxNetwork=has_network)
    agent.write("connect.py", CONNECT)
    path = str(tmp_path_factory.mktemp("s") / "s")  # a socket's name must be short
    with socket.create_server(("127.0.0.1", 0)) as port, socket.socket(socket.AF_UNIX) as local:
        local.bind(path)
        local.listen()
        commands = [f"{PYTHON} connect.py {where}" for where in (port.getsockname()[1], path)]
        on_host(agent, " && ".join(commands))
        by_port, by_socket = agent.tools(*map(bash, commands))
    assert by_port.is_error != has_network
    assert ("The sandbox has no network" in by_port.text) != has_network
    assert by_socket.is_error and '"sandbox": false' in by_socket.text


@contextmanager
def passing_socket(_agent, folder):
    folder.mkdir(exist_ok=True)
    with socket.socket(socket.AF_UNIX) as local:
        local.bind(str(folder / "s"))
        yield
    (folder / "s").unlink()


@contextmanager
def passing_socket_folder(agent, folder):
    with passing_socket(agent, folder):
        yield
    folder.rmdir()


@contextmanager
def passing_worktree(agent, folder):
    on_host(agent, f"git worktree add -q --detach {folder}/tree")
    yield
    on_host(agent, f"git worktree remove {folder}/tree")


@pytest.mark.parametrize("passing", [passing_socket, passing_socket_folder, passing_worktree])
def test_what_goes_as_the_sandbox_starts_fails_nothing(
    agent, monkeypatch, tmp_path_factory, passing
):
    require_program("tmux")
    on_host(agent, f"{GIT} commit -q --allow-empty -m first")
    sensor = {"name": "counts", "on": "stop", "command": "echo check >> ran"}
    agent.settings(sandbox="on", sensors=[sensor])
    folder, real_enter = tmp_path_factory.mktemp("s"), Stay.enter
    comes_and_goes = itertools.cycle([True, False])

    def enter(stay):
        with passing(agent, folder) if next(comes_and_goes) else nullcontext():
            return real_enter(stay)

    monkeypatch.setattr(Stay, "enter", enter)
    results = agent.tools(
        bash("echo command >> ran"),
        bash("echo job >> ran", run_in_background=True),
        task("TaskOutput"),
        call("Terminal", op="start", command="echo terminal >> ran", wait_for="its end"),
    )
    assert [each.text for each in results if each.is_error] == []
    assert (agent.project / "ran").read_text() == "command\njob\nterminal\ncheck\n"


def test_a_sandbox_that_never_starts_is_an_error_with_its_cause(agent, monkeypatch):
    require_program("tmux")
    missing, real_arguments = str(agent.project / "missing"), bubblewrap.arguments
    monkeypatch.setattr(
        bubblewrap, "arguments", lambda limits: ["--bind", missing, "/", *real_arguments(limits)]
    )
    results = agent.tools(
        bash("touch a"),
        bash("touch b", run_in_background=True),
        call("Terminal", op="start", command="touch c"),
    )
    assert [(each.is_error, missing in each.text) for each in results] == [(True, True)] * 3


def test_a_command_that_fails_in_the_sandboxs_words_runs_once(agent):
    failing = """echo once >> ran; echo "bwrap: Can't create file x"; exec false"""
    (result,) = agent.tools(bash(failing))
    assert result.is_error
    assert (agent.project / "ran").read_text() == "once\n"


@pytest.mark.parametrize("folder", [".", "../linked"])
def test_git_commits_and_no_placeholder_is_seen_or_left(agent, folder):
    on_host(agent, f"{GIT} commit -q --allow-empty -m first; git worktree add -q ../linked")
    root = agent.write(f"{folder}/a.txt", "text").parent.resolve()
    committed, configured = agent.tools(
        bash(f"git add -A && {GIT} commit -qm second && git status --short && git ls-files"),
        bash("git config core.pager less"),
        cwd=root,
    )
    assert committed.text == "a.txt"
    assert configured.is_error and '"sandbox": false' in configured.text
    assert on_host(agent, f"git -C {folder} log -1 --format=%s") == "second\n"
    assert sorted(path.name for path in root.iterdir()) == [".git", "a.txt"]


def commit_secrets(agent):
    for name in ("a.txt", ".env", "deep/key.pem", "vault/a", "vault/b.pem"):
        agent.write(name, f"first of {name}\n")
    on_host(agent, f"git add -A && {GIT} commit -qm first")
    agent.write("a.txt", "second\n")
    agent.settings(sandbox="on", denyPaths=["./.env", "*.pem", "./vault"])


def test_git_works_beside_hidden_files_that_it_tracks_and_deletes_none(agent):
    commit_secrets(agent)
    diff, searched, beside, committed = agent.tools(
        bash("git diff | tail -n 20"),
        bash("git grep first"),
        bash("git status -s; grep -rh first --exclude-dir=.git"),
        bash(f"git add -A && {GIT} commit -qm second"),
    )
    assert "+second" in diff.text and "deleted" not in diff.text
    assert "first of" not in searched.text + beside.text
    assert not committed.is_error, committed.text
    assert on_host(agent, "git show --name-status --format=; git status -s") == "M\ta.txt\n"


def test_a_tracked_file_that_has_changed_stays_hidden_from_git(agent):
    commit_secrets(agent)
    agent.write(".env", "not yet committed\n")
    diff, added, named = agent.tools(bash("git diff"), bash("git add -A"), bash("git add a.txt"))
    assert "not yet" not in diff.text
    assert added.is_error and "name the other files" in added.text
    assert not named.is_error
    assert on_host(agent, "git status -s") == " M .env\nM  a.txt\n"


def test_a_venv_pytest_the_directory_and_exports_work(agent):
    agent.write("sub/test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'a').touch()")
    _, state, tested = agent.tools(
        bash(f"{PYTHON} -m venv --without-pip env && . env/bin/activate; export A=1; cd sub"),
        bash('echo "$A ${PWD##*/} $ANTHROPIC_API_KEY"; python -c "import sys; print(sys.prefix)"'),
        bash(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q"),
    )
    assert state.text == f"1 sub \n{agent.project / 'env'}"
    assert "1 passed" in tested.text and not tested.is_error


def test_a_job_stays_confined_while_other_commands_come_and_go(agent):
    os.mkfifo(agent.project / "gate")
    started, _, _, ended = agent.tools(
        bash("cat gate; touch .ketch/a 2>&- || echo refused", run_in_background=True),
        bash("touch other"),
        [bash("echo opened > gate"), task("TaskOutput")],
    )
    assert "Started as job1" in started.text
    assert ended.text == "opened\nrefused\n[job1 ended with exit code 0]"
    assert not (agent.project / ".ketch").exists()


@pytest.fixture
def has_survivors(agent):
    os.mkfifo(agent.project / "alive")
    reader = os.open(agent.project / "alive", os.O_RDONLY | os.O_NONBLOCK)

    def check():
        try:
            return os.read(reader, 1) != b""
        except BlockingIOError:
            return True

    yield check
    os.close(reader)


def test_cancelling_ends_everything(agent, has_survivors):
    agent.model.script(bash(f"{FAMILY}; sleep 600"))
    [result] = only(turn_with(agent, ToolOutput, cancel), ToolFinished)
    assert result.text.startswith("ready\n") and "Interrupted" in result.text
    assert not has_survivors()
    assert not (agent.project / ".ketch").exists()


def test_a_timeout_ends_everything(agent, has_survivors):
    result, after = agent.tools(
        bash(f"{FAMILY}; sleep 600", timeout=500), lambda _: bash(f"echo {has_survivors()}; ls")
    )
    assert "Timed out" in result.text
    assert after.text == "False\nalive"


@pytest.mark.parametrize("command", [FAMILY, "exec 3>alive; setsid sleep 600 >&- 2>&- &"])
def test_what_is_left_running_is_a_job_that_can_be_stopped(agent, has_survivors, command):
    seen = []

    def looking(step):
        return lambda _request: seen.append(has_survivors()) or step

    left, *_ = agent.tools(bash(command), looking(task("TaskStop")), looking(bash(":")))
    assert "What it left running is job1" in left.text
    assert seen == [True, False]


def test_a_placeholder_left_by_a_crash_goes_and_a_real_folder_stays(agent):
    (agent.project / ".ketch").mkdir(0o1755)
    (agent.project / ".claude").mkdir()
    agent.tools(bash("touch a"))
    assert {each.name for each in agent.project.iterdir()} == {".git", ".claude", "a"}
