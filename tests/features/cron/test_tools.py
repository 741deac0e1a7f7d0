import json
import time

import pytest
from support import cron, slash
from support.driver import COMMAND, require_program
from support.model import call


def create(**changes):
    arguments = {"schedule": "09:00", "prompt": "Check the build."} | changes
    return call("Gateway", op="call", name="CronCreate", args=arguments)


def noting(asked, answer):
    return lambda request: asked.append(request) or answer


def test_the_first_request_has_only_their_names(agent, model):
    agent.turn("Hello.")
    sent = model.last.raw_body.decode()
    assert "CronCreate, CronList, CronDelete" in sent and sent.count("Cron") == 3


@pytest.mark.parametrize("mode", ["default", "auto", "bypassPermissions"])
def test_creating_asks_whatever_allows_it_and_shows_everything(agent, mode):
    allowing = json.dumps({"hookSpecificOutput": {"permissionDecision": "allow"}})
    hook = {"type": "command", "command": f"echo '{allowing}'"}
    agent.settings(permissions={"allow": ["CronCreate"]}, hooks={"PreToolUse": [{"hooks": [hook]}]})
    asked, prompt = [], "Check. " * 500 + "Then push."
    step = create(prompt=prompt, permission_mode="auto", budget=0.5)
    (result,) = agent.tools(step, permission_mode=mode, approve=noting(asked, True))
    (request,), (job,) = asked, cron.jobs_of(agent)
    assert request.input["prompt"] == job.prompt == prompt and request.always is None
    for term in ("09:00", str(agent.project), "mode auto", "$0.5 a run", job.settings["model"]):
        assert term in request.reason
    assert f"Added job {job.id}" in result.text


def test_a_job_inherits_no_rights_from_its_session(agent):
    settings = {"permissions": {"allow": ["Bash"]}}
    agent.tools(create(), trust=True, settings=settings, approve=lambda _request: True)
    (job,) = cron.jobs_of(agent)
    assert (job.permission_mode, job.trust) == ("default", False)
    assert "permissions" not in job.settings


@pytest.mark.parametrize(
    ("options", "changes", "cause"),
    [
        ({}, {}, "nobody is here to approve it"),
        ({"approve": lambda _request: False}, {}, "the user declined"),
        ({"permission_mode": "plan"}, {}, "plan mode only reads"),
        ({"settings": {"denyTools": ["CronCreate"]}}, {}, "matches the rule"),
        ({"settings": {"sessionPersist": False}}, {}, "need sessionPersist"),
        ({}, {"schedule": "soon"}, '"soon" is no schedule'),
        ({}, {"prompt": " "}, "The prompt is empty"),
        ({}, {"prompt": "x" * 20_001}, "may have 20,000 characters"),
        ({}, {"budget": 0}, "budget"),
    ],
)
def test_refusals(agent, options, changes, cause):
    (result,) = agent.tools(create(**changes), **options)
    assert result.is_error and cause in result.text
    assert cron.jobs_of(agent) == []


def test_a_model_sees_and_deletes_only_its_project_s_jobs(agent, tmp_path):
    (tmp_path / "other").mkdir()
    own, other = (
        cron.job_in(folder, time.time()) for folder in (agent.project, tmp_path / "other")
    )
    for job in (own, other):
        cron.ask(agent, lambda timetable, job=job: timetable.add(job))
    (panel,) = slash.play(agent, "/cron")
    assert own.id in panel.text and other.id in panel.text
    (listed,) = agent.tools(call("CronList"), permission_mode="plan")
    assert own.id in listed.text and other.id not in listed.text
    refused, removed = agent.tools(call("CronDelete", id=other.id), call("CronDelete", id=own.id))
    assert "No job in this project" in refused.text and not removed.is_error
    assert cron.jobs_of(agent) == [other]


@pytest.mark.parametrize(
    "command",
    [
        "ketch cron add @daily x",
        f"true && env A=1 {COMMAND} --cwd . cron 'add' @daily x",
        "sh -c 'python3 -m ketch cron add @daily x'",
        "uv run ketch cron add --fleet @daily x",
    ],
)
def test_the_command_asks_too(agent, command):
    agent.settings(permissions={"allow": ["Bash"]})
    (result,) = agent.tools(call("Bash", command=command), permission_mode="bypassPermissions")
    assert "it schedules a job, which always needs approval" in result.text


def test_a_mention_of_the_command_does_not_ask(agent):
    (result,) = agent.tools(call("Bash", command="echo ketch cron add"))
    assert not result.is_error


def test_a_script_in_the_sandbox_cannot_reach_the_jobs(agent):
    require_program("bwrap")
    agent.write("add.sh", f"{COMMAND} cron add @daily x")
    (result,) = agent.tools(call("Bash", command="sh add.sh"), permission_mode="auto")
    assert result.is_error and "ketch: Cannot" in result.text
    assert cron.jobs_of(agent) == []
