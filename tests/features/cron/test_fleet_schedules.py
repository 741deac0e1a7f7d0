"""`ketch cron --fleet`, against a real Temporal server."""

import json
import os
import socket
import subprocess
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from support.driver import REPOSITORY, require_program
from support.slash import git


@pytest.fixture
def temporal(monkeypatch):
    monkeypatch.setenv("PATH", str(REPOSITORY / ".tools/temporal/bin"), prepend=os.pathsep)
    require_program("temporal")
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    command = ["temporal", "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any(f":{port}" in line for line in server.stdout)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.slow
def test_schedules_are_added_listed_and_removed(agent, temporal, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    git(agent, "init", "-q", "--bare", tmp_path / "remote")
    git(agent, "remote", "add", "shared", tmp_path / "remote")
    git(agent, "-c", "user.name=a", "-c", "user.email=a@b.c", "commit", "--allow-empty", "-m", "a")
    agent.settings(fleet={"address": temporal, "remote": "shared"})

    flags = ["--fleet", "--permission-mode", "auto", "--budget", "2", "--json"]
    added = agent.run("cron", "add", "09:30", "Check.", *flags)
    assert added.returncode == 0, added.stderr
    daily = json.loads(added.stdout)
    firing = datetime.fromisoformat(daily["next_firing"]).astimezone(ZoneInfo("Asia/Tokyo"))
    assert (f"{firing:%H:%M}", daily["mode"], daily["budget"]) == ("09:30", "auto", 2)
    assert "every 1800 s" in agent.run("cron", "add", "@every 30m", "Again.", "--fleet").stdout
    assert agent.run("cron", "logs", daily["id"], "--fleet").stderr == "No runs yet.\n"
    assert "has no schedule" in agent.run("cron", "logs", "cron-none", "--fleet").stderr

    assert agent.run("cron", "remove", daily["id"], "--fleet").returncode == 0
    listed = agent.run("cron", "list", "--fleet").stdout
    assert "Again." in listed and daily["id"] not in listed
    assert not (agent.home / "ketch.db").exists()
