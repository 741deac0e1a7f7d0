"""What a fleet's settings may come from, and where they may go."""

import pytest
from support.model import ScriptedModel, call

from ketch.errors import UsageError
from ketch.features.fleet import schedules

SECRET = "plain words that open the fleet"


@pytest.fixture
def model_type():
    return ScriptedModel


def test_the_key_is_in_no_commands_environment(agent, monkeypatch):
    monkeypatch.setenv("FOR_TEMPORAL", SECRET)
    agent.settings(fleet={"apiKey": "$FOR_TEMPORAL"})
    (shown,) = agent.tools(call("Bash", command='echo "[${FOR_TEMPORAL-unset}]"'))
    assert shown.text.strip() == "[unset]"


def test_a_written_key_is_shown_to_nobody(agent):
    agent.settings(fleet={"apiKey": SECRET, "remote": "https://me:letmein@git.invalid/x"})
    agent.write("notes.txt", SECRET)
    (read,) = agent.tools(call("Read", file_path="notes.txt"))
    shown = agent.run("config", "show").stdout
    assert "[secret:" in read.text and "fleet.apiKey" in shown
    assert SECRET not in read.text + shown and "letmein" not in shown


def test_a_project_that_is_not_trusted_names_no_server_and_no_remote(agent):
    agent.write(".ketch/settings.json", {"fleet": {"address": "127.0.0.1:1", "remote": "."}})
    done = agent.run("fleet", "slurm")
    assert done.returncode == 2
    assert "ignored fleet" in done.stderr and "Name the git remote" in done.stderr


def test_a_worker_without_a_key_takes_no_job(agent, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    agent.settings(fleet={"remote": "."})
    done = agent.run("fleet", "worker")
    assert done.returncode == 2 and "ketch auth login" in done.stderr


@pytest.mark.parametrize("expression", ["0 9 * * 5#2", "0 9 L * *", "0 9 * * 5L"])
def test_a_schedule_that_temporal_would_misread_is_refused(expression):
    with pytest.raises(UsageError, match="Temporal has no L or #"):
        schedules.expressions_for(expression)


def test_either_kind_of_day_fires_a_schedule():
    assert schedules.expressions_for("0 9 1 JUL MON") == ["0 9 1 JUL *", "0 9 * JUL MON"]
