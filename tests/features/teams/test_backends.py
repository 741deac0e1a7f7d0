"""Workers in other processes: their protocol, their deaths, and their panes."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile

import pytest
from support.cast import LEAD, Gate, Until, mail_in
from support.driver import require_program
from support.model import Reply, call
from support.swarm import rows

pytestmark = pytest.mark.usefixtures("outside_git", "waiting_lead")

WORKER = [sys.executable, "-m", "ketch.frontends.worker"]
TEAM = [call("TeamCreate", name="t", members=[{"name": "a"}]), call("TaskCreate", subject="Job")]
OUTSIDE = call("Read", file_path="../elsewhere.txt")
# It knows the two commands that ketch uses, and answers as it2 0.2 does.
STAND_IN = """#!/bin/sh
echo "$*" >> "$HOME/it2.log"
case "$1 $2" in
  "session split") echo "Created new pane: PANE-1" ;;
  "session run") env -i HOME="$HOME" sh -c "$5" </dev/null >"$HOME/pane.txt" 2>&1 & ;;
  *) exit 2 ;;
esac
"""


@pytest.fixture
def tmux(monkeypatch):
    """Runs a command on ketch's own server, whose socket is the test's."""
    require_program("tmux")
    with tempfile.TemporaryDirectory(prefix="tmux", dir="/tmp") as folder:
        monkeypatch.setenv("TMUX_TMPDIR", folder)

        def run(*arguments):
            command = ["tmux", "-L", "ketch", *arguments]
            return subprocess.run(command, capture_output=True, text=True).stdout

        yield run
        run("kill-server")


def member_pid(agent):
    query = "SELECT pid FROM leases JOIN agents ON agents.id = leases.session_id"
    return rows(agent, query)[0][0]


def signalled(agent, number):
    def step(_request):
        os.kill(member_pid(agent), number)
        return Reply(fault="stall")

    return step


def shown(agent):
    return json.loads(agent.run("team", "show", "--json").stdout)


def test_a_member_that_keeps_dying_is_reported_each_time_and_then_left_failed(agent, model):
    model.script(TEAM)
    model.play("a", then=signalled(agent, signal.SIGKILL))
    done = agent.run("--teammate-mode", "subprocess", "go")
    deaths = [text for _, _, text in mail_in(model.of(LEAD)[-1], "failure")]
    assert len(deaths) == len(model.of("a")) == 3
    assert all("was killed" in text and "Released to the board: task 1" in text for text in deaths)
    assert "The team is not done. Open tasks: 1." in done.stderr
    team = shown(agent)
    assert (team["members"][0]["status"], team["tasks"][0]["owner"]) == ("failed", None)


def test_a_killed_workers_commands_end_with_it(agent, model):
    pipe = agent.project / "pipe"
    os.mkfifo(pipe)
    # Each process holds the pipe open for as long as it lives.
    holding = "exec 3> pipe; trap '' TERM; "
    left = call("Bash", command=f"{holding} set -m; sleep 100 &")
    running = call("Bash", command=f"{holding} sleep 100", run_in_background=True)
    model.script(TEAM)
    model.play("a", running, left, signalled(agent, signal.SIGKILL), "Done.")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        agent.turn(settings={"teammateMode": "subprocess"})
        assert "was killed" in mail_in(model.last, "failure")[0][2]
        assert select.select([reader], [], [], 30)[0] == [reader]
        assert reader.read() == b""


def test_heartbeats_tell_a_slow_member_from_a_dead_one(agent, model):
    agent.settings(agentTimeout=1.2)
    model.script(TEAM)
    model.play("a", signalled(agent, signal.SIGSTOP), call("Bash", command="sleep 1.6"), "Done.")
    assert agent.run("--yolo", "--teammate-mode", "subprocess", "go").returncode == 0
    (death,) = mail_in(model.last, "failure")
    assert "no heartbeat for 1.2 s" in death[2]
    assert shown(agent)["tasks"][0]["status"] == "completed"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("nonsense", "not a worker's spec"),
        ('{"version": 2}', "version 1, not 2"),
        ('{"version": 1}', "session_id"),
    ],
)
def test_a_worker_refuses_a_spec_that_it_cannot_read(line, complaint):
    done = subprocess.run(WORKER, input=f"{line}\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr


def test_a_worker_speaks_json_lines_and_takes_steers_answers_and_a_cancel(agent, model):
    model.script(TEAM)
    model.play(
        "a",
        Reply(fault="stall"),
        call("Write", file_path="a.txt", content="x"),
        then=Reply(fault="stall"),
    )
    with agent.start("go") as lead:
        assert model.stalled.wait(30)
        lead.kill()
    ((member, root),) = rows(agent, "SELECT id, root FROM agents")
    spec = {"version": 1, "session_id": member, "parent_id": root, "root_id": root, "name": "a"}
    spec |= {"agent_type": "general-purpose", "team": "t", "mode": "default"}
    spec |= {
        "cwd": str(agent.project),
        "folder": str(agent.project),
        "may_ask": ["approval_request"],
    }
    with subprocess.Popen(
        WORKER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as worker:

        def send(message):
            print(json.dumps(message), file=worker.stdin, flush=True)

        def next_of(kind):
            return next(each for each in map(json.loads, worker.stdout) if each["type"] == kind)

        send(spec)
        assert next_of("heartbeat")["pid"] == worker.pid
        request = next_of("approval_request")
        send({"type": "steer", "text": "Hurry."})
        send({"type": "answer", "request_id": request["request_id"], "allow": True})
        assert (next_of("mail_received")["sender"], (agent.project / "a.txt").exists()) == (
            "user",
            True,
        )
        send({"type": "cancel"})
        receipt = next_of("receipt")["receipt"]
        assert worker.wait(30) == 0
    assert receipt["files_changed"] == ["a.txt"] and receipt["cost_usd"] > 0
    assert shown(agent)["members"][0]["status"] == "shut down"


def test_tmux_members_outlive_their_lead_and_a_later_one_finds_them(agent, model, tmux):
    first, second = Gate(), Gate()
    model.script([*TEAM, call("TaskCreate", subject="Next")])
    model.play(
        "a", first.holding([call("Write", file_path="a.txt", content="x"), OUTSIDE]), "One done."
    )
    model.play("a", second.holding("Two done."))
    with agent.start("--teammate-mode", "tmux", "--permission-mode", "acceptEdits", "go") as lead:
        first.wait()
        pid = member_pid(agent)
        lead.kill()
        assert "tmux -L ketch attach -t ketch-" in lead.stderr.read()
    first.open()
    second.wait()
    assert "nobody is here" in model.of("a")[1].results[1]
    screen = tmux("capture-pane", "-p")
    assert "a@t (general-purpose)" in screen and "> Write a.txt" in screen
    assert "test-key" not in tmux("show-environment", "-g")
    model.script(second.opening("Waiting."), Until("Two done.", call("TeamDelete")))
    assert member_pid(agent) == pid
    assert agent.run("-c", "go on").returncode == 0
    assert len(model.of("a")) == 3
    assert [path for path in agent.home.glob("run/*") if not path.is_dir()] == []


def test_auto_opens_a_pane_through_it2_inside_iterm2(agent, model, monkeypatch):
    agent.write(agent.home / "bin/it2", STAND_IN).chmod(0o755)
    monkeypatch.setenv("PATH", f"{agent.home}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("ITERM_SESSION_ID", "w0t0p0:LEAD-PANE")
    model.script(TEAM, Until("Done here.", call("Agent", prompt="look")))
    model.play("a", "Done here.")
    model.play("look", "Seen.")
    assert agent.run("go").returncode == 0
    user = agent.home.parent / "user"
    split, run = (user / "it2.log").read_text().splitlines()
    assert split == "session split --vertical --session LEAD-PANE"
    assert run.startswith("session run --session PANE-1 exec ")
    assert "Done here." in (user / "pane.txt").read_text()
    assert shown(agent)["members"][0]["backend"] == "iterm2"


def test_a_back_end_that_is_missing_or_broken_says_so(agent, model, monkeypatch):
    monkeypatch.setenv("KETCH_SPAWN_BACKEND", "screen")
    assert "KETCH_SPAWN_BACKEND" in agent.run("go").stderr
    monkeypatch.setenv("KETCH_SPAWN_BACKEND", "iterm2")
    monkeypatch.setenv("PATH", f"{agent.home}/bin:/usr/bin:/bin")
    assert "pip install it2" in agent.tools(TEAM[0])[0].text
    agent.write(agent.home / "bin/it2", "#!/bin/sh\necho API is off >&2; exit 1").chmod(0o755)
    agent.turn(TEAM)
    (failure,) = mail_in(model.last, "failure")
    assert "could not start: it2 could not open a pane: API is off" in failure[2]
