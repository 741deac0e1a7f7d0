import asyncio
import base64
import json
import os
import pty
import random
import re
import subprocess
from contextlib import suppress

import pytest
from support.driver import COMMAND
from support.model import KEY, Reply, call
from support.turns import only

from ketch.engine.secrets import PLACEHOLDER
from ketch.events import ApprovalRequest, ToolFinished, ToolOutput

RANDOM = base64.b64encode(random.Random(2).randbytes(600), b"xy").decode()
SECRET = "abc123" + "XYZ987" + "qwerty55"
TOKEN = "gh" + "p_" + RANDOM[:36]
ENV = f"API_KEY={SECRET}\nDEBUG=0\n"


def bash(command, **options):
    return call("Bash", command=command, **options)


def edit(old, new, name=".env"):
    return call("Edit", file_path=name, old_string=old, new_string=new)


def placeholder(request):
    return re.search(PLACEHOLDER, "".join(request.results))[0]


def leaks(agent, events, secret):
    """Of the requests, the events and ketch's files (ledger, audit, outputs), which hold it."""
    files = [path for path in agent.home.rglob("*") if path.is_file()]
    assert agent.home / "ketch.db" in files
    places = {str(path): path.read_bytes() for path in files}
    places["requests"] = json.dumps([each.body for each in agent.model.requests]).encode()
    places["events"] = repr(events).encode()
    return [name for name, content in places.items() if secret.encode() in content]


def test_a_secret_that_tools_show_is_sent_and_stored_nowhere(agent):
    agent.write(".env", ENV)
    events = agent.turn(
        bash("seq 9000; cat .env; seq 9000"),
        call("Read", file_path=".env"),
        call("Grep", pattern="API"),
        bash("cat .env >&2; exit 1"),
        edit("API_KEY=wrong\nDEBUG=0", "x"),
        edit("DEBUG=0", "DEBUG=1"),
        "done",
        permission_mode="default",
        approve=lambda _request: True,
    )
    spilled, read, grep, failed, _, edited = only(events, ToolFinished)
    line = f"API_KEY={placeholder(agent.model.last)}"
    spill = agent.project / re.search(r" in (\S+)\]", spilled.text)[1]
    preview = only(events, ApprovalRequest)[-1].diff
    for shown in (spill.read_text(), read.text, grep.text, failed.text, edited.diff, preview):
        assert line in shown
    assert leaks(agent, events, SECRET) == []
    assert (agent.project / ".env").read_text() == ENV.replace("=0", "=1")


def test_the_audit_log_redacts_what_the_model_wrote(agent):
    agent.tools(bash(f": {TOKEN}"))
    logged = agent.run("audit", "--json").stdout
    assert re.search(f": {PLACEHOLDER}", logged)
    assert TOKEN not in logged


def test_a_secret_that_arrives_in_halves_is_not_shown_live(agent):
    agent.write("one", f"first {TOKEN[:20]}")
    agent.write("two", f"{TOKEN[20:]} second\n")
    os.mkfifo(agent.project / "gate")
    agent.model.script(bash("cat one gate two; sleep 600"))

    async def follow():
        events = []
        async with agent.session() as session:
            async for event in session.prompt("go"):
                events.append(event)
                if isinstance(event, ToolOutput) and "first" in event.text:
                    await asyncio.to_thread((agent.project / "gate").write_text, "")
                if isinstance(event, ToolOutput) and "second" in event.text:
                    session.cancel()
        return events

    events = asyncio.run(follow())
    live = "".join(event.text for event in only(events, ToolOutput))
    assert re.fullmatch(f"first {PLACEHOLDER} second\n", live)
    assert leaks(agent, events, TOKEN[20:]) == []


def test_provider_keys_leave_the_environment_and_are_redacted_anywhere(agent, monkeypatch):
    monkeypatch.setenv("MY_GATEWAY", RANDOM[100:130])
    monkeypatch.setenv("OTHER_TOKEN", "plain-words-only")
    gateway = {"apiBase": agent.model.url, "apiKey": "$MY_GATEWAY"}
    agent.settings(providers={"mine": gateway})
    agent.write("notes", f"it is {KEY}")
    variables, notes = agent.tools(
        bash('echo "$ANTHROPIC_API_KEY|$OPENAI_API_KEY|$MY_GATEWAY|$OTHER_TOKEN"'),
        call("Read", file_path="notes"),
    )
    assert re.fullmatch(rf"\|\|\|{PLACEHOLDER}", variables.text)
    assert re.fullmatch(f"it is {PLACEHOLDER}", notes.text)


def test_part_of_a_file_shows_no_part_of_a_secret(agent):
    rows = [RANDOM[at : at + 64] for at in range(0, 640, 64)]
    header, footer = (f"-----{mark} PRIVATE" + " KEY-----" for mark in ("BEGIN", "END"))
    agent.write("key.pem", "\n".join([header, *rows, footer]))
    agent.write("long.js", "," * 1975 + TOKEN + "," * 99)
    page, clipped = agent.tools(
        call("Read", file_path="key.pem", offset=4, limit=1),
        call("Read", file_path="long.js", offset=1),
    )
    assert re.match(f"4\t{PLACEHOLDER}\n", page.text)
    assert clipped.text.endswith(", [+139 characters]")


@pytest.mark.parametrize("secret", [SECRET, "hunter" + "22"])
def test_edit_and_write_put_the_secret_back(agent, secret):
    agent.write(".env", f"DB_PASSWORD={secret}\n")
    events = agent.turn(
        call("Read", file_path=".env"),
        lambda seen: edit(f"DB_PASSWORD={placeholder(seen)}", f"PG_PASSWORD={placeholder(seen)}"),
        lambda seen: call("Write", file_path="copy", content=f"bare {placeholder(seen)}"),
        call("Read", file_path="copy"),
        "done",
    )
    assert (agent.project / ".env").read_text() == f"PG_PASSWORD={secret}\n"
    assert (agent.project / "copy").read_text() == f"bare {secret}"
    assert leaks(agent, events, secret) == []


def test_after_a_resume_a_secret_comes_from_its_file_or_the_write_is_refused(agent):
    agent.write(".env", ENV)
    agent.tools(call("Read", file_path=".env"))
    held = placeholder(agent.model.last)
    unknown, rewritten, known = agent.tools(
        call("Write", file_path="early", content=held),
        call("Write", file_path=".env", content=f"DEBUG=2\nAPI_KEY={held}\n"),
        call("Write", file_path="late", content=held),
        resume=True,
    )
    assert "no longer known" in unknown.text and not (agent.project / "early").exists()
    assert not rewritten.is_error and not known.is_error
    assert (agent.project / ".env").read_text() == f"DEBUG=2\nAPI_KEY={SECRET}\n"
    assert (agent.project / "late").read_text() == SECRET


def test_a_command_that_holds_a_placeholder_is_refused(agent):
    agent.write(".env", ENV)
    _, refused = agent.tools(
        call("Read", file_path=".env"), lambda seen: bash(f"echo '{placeholder(seen)}' > .env")
    )
    assert "only stands for a secret" in refused.text
    assert (agent.project / ".env").read_text() == ENV


def test_control_sequences_never_reach_the_terminal(agent, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    noise = "\x1b]0;title\x07\x1b[2J\x9b2J\x08\x1bc"
    agent.write("noisy", f"tool{noise}said\n")
    calls = [bash(f"cat noisy; false # {noise}"), edit("said", f"wrote{noise}", "noisy")]
    agent.model.script(Reply(f"first{noise}words", calls), f"last{noise}words")
    ours, theirs = pty.openpty()
    command = [COMMAND, "--yolo", "--verbose", "-p", "go"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    shown = b""
    with subprocess.Popen(command, cwd=agent.project, **streams):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    text = shown.decode()
    assert all(word in text for word in ("first", "tool", "wrote", "last"))
    assert not set(text) & set("\x1b\x07\x9b\x08")
