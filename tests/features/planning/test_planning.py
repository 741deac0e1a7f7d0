from pathlib import Path

import pytest
from support.model import call

from ketch.events import Answer, ApprovalRequest, PlanRequest

PLAN = "# Add a file\n\n1. Write it."


def through_gateway(name, **arguments):
    return call("Gateway", op="call", name=name, args=arguments)


def answered(agent, *steps, mode="default", **answer):
    """The requests and the results' texts. Approvals of calls are declined."""
    asked = []

    def respond(request):
        asked.append(request)
        given = {"allow": False} if isinstance(request, ApprovalRequest) else answer
        return Answer(request.request_id, **given)

    results = agent.tools(*steps, permission_mode=mode, respond=respond)
    return asked, [result.text for result in results]


@pytest.mark.parametrize(
    ("answer", "told", "then"),
    [
        ({"allow": True, "always": True}, "Approved", "Created"),
        ({"allow": True}, "Approved", "the user declined"),
        ({"allow": False}, "rejected", "plan mode only reads"),
        ({"allow": False, "reason": "Test it too"}, "Test it too", "plan mode only reads"),
    ],
)
def test_the_answer_to_a_plan_settles_what_may_follow(agent, answer, told, then):
    asked, results = answered(
        agent,
        through_gateway("EnterPlanMode"),
        call("Write", file_path="early.txt", content="x"),
        through_gateway("ExitPlanMode", plan=PLAN),
        call("Write", file_path="late.txt", content="x"),
        **answer,
    )
    request = asked[0]

    assert isinstance(request, PlanRequest)
    assert Path(request.path).parent == agent.home / "plans"
    assert Path(request.path).read_text().strip() == request.plan == PLAN
    assert not (agent.project / "early.txt").exists()
    assert told in results[2]
    assert then in results[3]
    assert (agent.project / "late.txt").exists() == (then == "Created")


def test_approval_returns_to_the_earlier_mode(agent):
    steps = [through_gateway("EnterPlanMode"), through_gateway("ExitPlanMode", plan=PLAN)]
    answered(agent, *steps, call("Bash", command="touch a"), mode="bypassPermissions", allow=True)
    assert (agent.project / "a").exists()


def test_without_a_person_plan_mode_cannot_be_left(agent, model):
    steps = [through_gateway("ExitPlanMode", plan=PLAN), call("Bash", command="touch a")]
    proposed, touched = agent.tools(*steps, permission_mode="plan")

    assert "Plan mode" in model.requests[0].user_text
    assert "as your answer" in proposed.text
    assert touched.text.startswith("Refused")


def test_without_a_person_nothing_waits(agent):
    steps = [through_gateway("EnterPlanMode"), through_gateway("AskUser", question="Which?")]
    assert [result.text[:14] for result in agent.tools(*steps)] == ["Nobody is here"] * 2


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ({"allow": True, "text": "Neither"}, "The user answered: Neither"),
        ({"allow": False}, "The user did not answer."),
    ],
)
def test_a_question_carries_its_options_and_brings_the_answer(agent, answer, told):
    step = through_gateway("AskUser", question="Which?", options=["A", "B"])
    (request,), (result,) = answered(agent, step, mode="plan", **answer)

    assert (request.question, request.options) == ("Which?", ["A", "B"])
    assert result.startswith(told)
