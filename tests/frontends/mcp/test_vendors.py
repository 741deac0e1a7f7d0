"""Other vendors' programs lead ketch's agents, set up as the manual says."""

import subprocess

from support.cast import LEAD, mail_in
from support.driver import COMMAND
from support.model import call
from support.vendors import CLAUDE_MODEL, isolated, model_type, vendors  # noqa: F401


def run(agent, *command):
    done = subprocess.run(
        command, cwd=agent.project, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@isolated("claude")
def test_claude_code_hands_a_task_to_ketch(agent, model, vendors):  # noqa: F811
    model.play("Write it.", call("Write", file_path="new.txt", content="made\n"), "Report 4711.")
    model.play("Later.", "Report 4712.")
    model.play(
        "claude",
        call("mcp__ketch__handoff", message="Write it."),
        call("mcp__ketch__assign", message="Later."),
        call("mcp__ketch__wait_for_mail"),
        "ketch has done it.",
    )
    serve = (COMMAND, "mcp", "serve", "--permission-mode", "auto")
    run(agent, "claude", "mcp", "add", "ketch", "--", *serve)
    flags = ("--model", CLAUDE_MODEL, "--allowedTools=mcp__ketch")
    assert "ketch has done it." in run(agent, "claude", "-p", "Delegate.", *flags)
    assert (agent.project / "new.txt").read_text() == "made\n"
    last = model.of("claude")[-1].raw_body.decode()
    assert (last.count("Report 4711."), last.count("Report 4712.")) == (1, 1)


@isolated("codex")
def test_codex_is_offered_the_tools(agent, model, vendors):  # noqa: F811
    model.play("codex", "Seen.")
    run(agent, "codex", "mcp", "add", "ketch", "--", COMMAND, "mcp", "serve")
    with (vendors / ".codex/config.toml").open("a") as config:
        names = '"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "KETCH_HOME"'
        config.write(f"env_vars = [{names}]\ntool_timeout_sec = 3600\nrequired = true\n")
    run(agent, "codex", "exec", "Delegate.")
    assert "wait_for_mail" in model.of("codex")[-1].raw_body.decode()


@isolated("claude")
def test_claude_code_as_a_member_mails_its_lead_and_hands_off(agent, model, vendors):  # noqa: F811
    profile = f"description: Other.\nprovider: claude_code\nmodel: {CLAUDE_MODEL}"
    agent.write(agent.home / "agents/other.md", f"---\n{profile}\n---\nBe brief.")
    # The person's own server of that name has other rights, and must not take the member's place.
    run(agent, "claude", "mcp", "add", "ketch", "--", COMMAND, "mcp", "serve", "--yolo")
    model.play("Inner.", "Report 4711.")
    model.play(
        "claude",
        call("mcp__ketch__send_message", to="team-lead", message="Hello"),
        call("mcp__ketch__handoff", message="Inner."),
        "Finished.",
    )
    model.script(call("Agent", subagent_type="other", prompt="Work.", name="ann"), "Done.")
    assert agent.run("--trust", "Go").returncode == 0
    assert model.of("claude")[-1].raw_body.decode().count("Report 4711.") == 1
    assert mail_in(model.of(LEAD)[-1]) == [("ann", "message", "Hello")]
