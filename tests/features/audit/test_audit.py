import json
import subprocess

from support.model import KEY, Call, call
from support.turns import cancel, turn_with

from ketch.events import ApprovalRequest


def write(name, content="x"):
    return call("Write", file_path=name, content=content)


def audit(agent, *arguments):
    return json.loads(agent.run("audit", "--json", *arguments).stdout)


def verdicts(agent):
    return [(r["tool"], r["decision"], r["decided_by"], r["outcome"]) for r in audit(agent)]


def guard(command):
    return {"PreToolUse": [{"matcher": "Write", "hooks": [{"command": command}]}]}


def test_each_kind_of_decision_and_outcome_is_logged(agent):
    allow = """echo '{"decision": "approve"}'"""
    hooks = guard(f"case $KETCH_FILE_PATH in */blocked) exit 2;; */waved) {allow};; esac")
    agent.settings(hooks=hooks, permissions={"allow": ["Write(free)"], "deny": ["Write(barred)"]})
    writes = map(write, ("free", "barred", "waved", "blocked", "yes", "no"))
    reads = [call("Read", file_path=name) for name in ("free", "missing")]
    agent.tools(
        *writes,
        *reads,
        Call("Read", "{broken"),
        call("Unknown"),
        permission_mode="default",
        approve=lambda request: request.summary == "yes",
    )
    agent.tools(write("alone"), permission_mode="default")

    assert verdicts(agent) == [
        ("Write", "allow", "rule", "ok"),
        ("Write", "deny", "rule", "refused"),
        ("Write", "allow", "hook", "ok"),
        ("Write", "deny", "hook", "refused"),
        ("Write", "allow", "user", "ok"),
        ("Write", "deny", "user", "refused"),
        ("Read", "allow", "mode", "ok"),
        ("Read", "allow", "mode", "error"),
        ("Read", "none", "nobody", "invalid"),
        ("Unknown", "none", "nobody", "invalid"),
        ("Write", "deny", "nobody", "refused"),
    ]


def test_a_cancel_logs_the_waiting_call_and_those_that_never_came_up(agent, model):
    agent.settings(hooks=guard("""echo '{"hookSpecificOutput": {"permissionDecision": "ask"}}'"""))
    model.script([write("a"), write("b")])
    turn_with(agent, ApprovalRequest, cancel, interactive=True, permission_mode="default")

    assert verdicts(agent) == [("Write", "none", "nobody", "interrupted")] * 2


def test_a_hook_that_ends_the_turn_is_named(agent):
    agent.settings(hooks=guard("""echo '{"continue": false}'"""))
    agent.turn(write("a"))

    assert verdicts(agent) == [("Write", "deny", "hook", "refused")]


def test_gateway_calls_are_logged_under_the_inner_name(agent):
    def double(number: int) -> int:
        """Double a number."""
        return 2 * number

    inputs = [{"number": 2}, {"wrong": 2}]
    calls = [call("Gateway", op="call", name="double", args=given) for given in inputs]
    agent.tools(*calls, tools=[double])

    logged = [(record["tool"], record["input"], record["outcome"]) for record in audit(agent)]
    assert logged == [("double", inputs[0], "ok"), ("double", inputs[1], "invalid")]


def test_a_record_has_its_origin_and_a_cut_input_without_keys(agent):
    step = write("a", f"{KEY} {'x' * 30_000}")
    session = agent.turn(step, "done")[-1].session_id
    (record,) = audit(agent)

    assert (record["session_id"], record["agent"], record["call_id"]) == (session, "main", step.id)
    assert len(record["input"]["content"]) == 10_000 + len("[...]")
    assert KEY not in record["input"]["content"]


def test_the_listing_by_project_session_and_limit(agent, tmp_path):
    assert "No tool calls yet" in agent.run("audit").stderr
    subprocess.run(["git", "init", "-q", tmp_path / "other"], check=True)
    agent.tools(write("far"), cwd=tmp_path / "other")
    first = agent.turn(write("a"), "done")[-1].session_id
    agent.tools(write("b"))
    agent.run("session", "undo")

    def summaries(*arguments):
        return [record["summary"] for record in audit(agent, *arguments)]

    assert summaries("--all") == ["far", "a", "b"]
    assert summaries(first[:8]) == ["a"]
    assert summaries("--limit", 1) == ["b"]
    agent.run("session", "delete", first)
    assert " ".join(agent.run("audit").stdout.split()[3:]) == "main allow by mode ok Write b"
