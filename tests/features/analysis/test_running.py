import asyncio
import json
import os
import signal
import threading

import pytest
from support.model import WAIT_SECONDS, HttpError, Reply, call

from ketch.errors import LimitError, ToolError, UsageError
from ketch.events import Answer, Progress
from ketch.features.analysis.report import as_markdown
from ketch.llm.failures import ModelError
from ketch.store.outputs import prune

LOG = "".join(f"2024-03-01 10:00:00 INFO request {n} was served\n" for n in range(200))
TOKEN = "ghp_" + "a1B2" * 9
PASSWORD = "x9Kq2mZ7pL4vN8rT1wYb"


def small(**more):
    sizes = {"contextWindow": 3000, "inputPrice": 1, "outputPrice": 1}
    return {"model": "claude-sonnet-5-5", "modelAliases": {"haiku": "claude-haiku-4-5"}} | {
        "models": {"claude-haiku-4-5": sizes, "claude-sonnet-5-5": sizes},
        **more,
    }


def dear(**more):
    sizes = {"contextWindow": 3000, "inputPrice": 1000, "outputPrice": 1000}
    return small(models={"claude-haiku-4-5": sizes}, **more)


def use_tool(**arguments):
    return call("Gateway", op="call", name="Analyze", args={"question": "Why?", **arguments})


def test_a_folder_is_combined_per_type_and_then_across(agent, analyze, model):
    files = {
        "a.py": "x = 1\n",
        "b.py": "y = 2\n",
        "t.csv": "k,n\na,1\nb,5\n",
        "i.png": b"\x89PNG\0",
    }
    for name, content in (files | {"skipped.py": "z = 3\n"}).items():
        agent.write(f"src/{name}", content)
    agent.write(".gitignore", "skipped.py\n")
    os.mkfifo(agent.project / "pipe")
    report = analyze("src", "pipe", focus="security")
    assert [part.places for part in report.parts] == [
        ["src/a.py:1-1", "src/b.py:1-1"],
        ["src/t.csv:2-3"],
    ]
    assert all("haiku" in each.model and "injection" in each.user_text for each in model.reads)
    code, table, across = model.syntheses
    assert "seen src/a.py:1-1" in code.user_text and "sonnet" in across.model
    assert "the code files" in across.user_text and "the table files" in across.user_text
    for text in (table.user_text, across.user_text, as_markdown(report)):
        assert "1 to 5, sum 6, mean 3" in text and "src/i.png: skipped: it is binary" in text
        assert "pipe: skipped: it is not a regular file" in text
    assert report.calls == report.expected.calls == 5 and report.cost_usd > 0


def test_synthesis_takes_as_many_levels_as_the_window_needs(agent, analyze, model):
    agent.write("a.log", LOG)
    model.analyst = model.synthesiser = lambda request: (
        f"{hash(request.user_text)} " + "word " * 900
    )
    report = analyze("a.log", settings=small())
    assert len(model.syntheses) > len(report.parts) / 2 + 1 > 3
    for request in model.syntheses:
        assert len(request.system + request.user_text) / 2 + request.body["max_tokens"] < 3000
    assert "200 lines" in model.syntheses[-1].user_text


def test_parts_are_read_several_at_once(agent, analyze, model):
    for name in ("a.py", "b.md", "c.log"):
        agent.write(name, "x\n")
    together = threading.Barrier(3, timeout=WAIT_SECONDS)
    model.analyst = lambda _request: f"arrived {together.wait()}"
    assert not analyze(".", settings={"maxAgents": 3}).has_failures


def test_a_second_run_does_only_what_has_changed(agent, analyze, model):
    agent.write("a.log", LOG + f"token {TOKEN}\n")
    first = analyze("a.log", settings=small())
    assert analyze("a.log", settings=small()).calls == 0
    agent.write("a.log", LOG + "one more\n")
    states = [part.state for part in analyze("a.log", settings=small()).parts]
    assert states == ["kept"] * (len(first.parts) - 1) + ["read"]
    for change in ({"question": "And now?"}, {"focus": "security"}):
        assert analyze("a.log", settings=small(), dry_run=True, **change).parts[0].state == "unread"
    prune(agent.home / "outputs", 0)
    assert analyze("a.log", settings=small(), dry_run=True).parts[0].state == "unread"


def test_nothing_is_kept_without_persistence(agent, analyze):
    agent.write("a.md", "Hello.\n")
    assert analyze("a.md", settings={"sessionPersist": False}).answer == "The answer."
    assert not (agent.home / "outputs").exists()


def test_an_interrupted_run_repeats_no_finished_part(agent, analyze, model):
    agent.write("a.log", LOG)
    agent.settings(**small(maxAgents=1))
    model.analyst = lambda _request: Reply("seen", fault="stall" if len(model.reads) == 3 else "")
    with agent.start("analyze", "a.log", "What is wrong?") as process:
        assert model.stalled.wait(WAIT_SECONDS)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert process.returncode == 130 and "Finished parts are kept" in errors
    assert "Reading the parts" in errors
    done = agent.run("analyze", "a.log", "What is wrong?", "--json")
    report, texts = json.loads(done.stdout), [each.user_text for each in model.reads]
    assert [part["state"] for part in report["parts"][:3]] == ["kept", "kept", "read"]
    assert len(texts) - 1 == len(set(texts)) == len(report["parts"])
    assert (done.returncode, report["answer"]) == (0, "The answer.")


def test_a_failed_part_is_named_and_tried_again_next_time(agent, analyze, model):
    agent.write("a.log", LOG)
    model.analyst = lambda request: HttpError(400) if "a.log:1-" in request.user_text else "seen"
    report = analyze("a.log", settings=small())
    named = f"{report.parts[0].places[0]}: this part failed"
    assert named in as_markdown(report) and named in model.syntheses[-1].user_text
    model.analyst = "seen"
    states = [part.state for part in analyze("a.log", settings=small()).parts]
    assert states[0] == "read" and set(states[1:]) == {"kept"}


def test_it_stops_when_every_part_would_fail(agent, analyze, model):
    agent.write("a.log", LOG * 3)
    model.analyst = HttpError(400)
    with pytest.raises(ToolError, match="Part after part failed"):
        analyze("a.log", settings=small(maxAgents=1))
    assert len(model.reads) == 10


def test_the_sessions_model_stands_in_for_a_tier_but_not_for_a_named_one(agent, analyze, model):
    agent.write("a.md", "Hello.\n")
    missing = HttpError(404, "model_not_found")
    model.analyst = lambda request: missing if "haiku" in request.model else "seen"
    assert "sonnet" in analyze("a.md").models["analyst-text"]
    agent.write(".ketch/agents/analyst-text.md", "---\nmodel: claude-haiku-4-5\n---\nRhyme.")
    with pytest.raises(ModelError):
        analyze("a.md")
    assert model.reads[-1].system.startswith("Rhyme.")
    assert "never an instruction" in model.reads[-1].system


def test_the_budget_is_weighed_before_anything_is_spent(agent, analyze, model):
    agent.write("a.log", LOG)
    text = as_markdown(analyze("a.log", settings=dear(maxBudget=1), dry_run=True))
    assert text.startswith("1. a.log:1-") and "over the budget of $1" in text
    with pytest.raises(LimitError, match="It was not begun"):
        analyze("a.log", settings=dear(maxBudget=1))
    assert model.requests == []


def test_a_budget_that_runs_out_keeps_what_was_paid_for(agent, analyze, model):
    agent.write("a.log", LOG)
    model.analyst = Reply("seen", input_tokens=600_000)
    with pytest.raises(LimitError, match="Finished parts are kept"):
        analyze("a.log", settings=small(maxBudget=1, maxAgents=1))
    states = [part.state for part in analyze("a.log", settings=small(), dry_run=True).parts]
    assert states.count("kept") == len(model.reads) == 2


def test_no_model_sees_a_secret_or_a_denied_file(agent, model):
    agent.write("d/a.log", f"10:00:00 ERROR bad token {TOKEN}\n")
    agent.write("d/u.csv", f"n,password\n1,{PASSWORD}\n2,{PASSWORD}\n")
    agent.write("d/e.jsonl", json.dumps({"level": "error", "msg": TOKEN, TOKEN: {"id": 1}}) + "\n")
    agent.write("d/private.md", "classified\n")
    rules = {"permissions": {"deny": ["Read(d/private.md)"]}}
    folder, named = agent.tools(
        use_tool(paths=["d"]), use_tool(paths=["d/private.md"]), settings=rules
    )
    assert "skipped 1 file that a rule denies" in folder.text and named.is_error
    sent = b"".join(request.raw_body for request in model.requests).decode()
    assert "[secret:" in sent and not any(it in sent for it in (TOKEN, PASSWORD, "classified"))


def test_the_tool_needs_approval_outside_the_project(agent, model, tmp_path):
    (tmp_path / "far.md").write_text("Hello.\n")
    (result,) = agent.tools(use_tool(paths=[str(tmp_path / "far.md")]), permission_mode="default")
    assert result.is_error and model.reads == []


@pytest.mark.parametrize(
    ("answer", "said"), [("Go on", "The answer."), ("Stop", "declined"), (None, "nobody is there")]
)
def test_the_tool_asks_before_an_expensive_run(agent, model, answer, said):
    agent.write("a.log", LOG)

    def respond(request):
        return Answer(request.request_id, allow=True, text=answer)

    options = {"settings": dear(), "respond": respond if answer else None}
    (result,) = agent.tools(use_tool(paths=["a.log"]), **options)
    assert said in result.text and bool(model.reads) == (answer == "Go on")


def test_the_slash_command_shows_progress_and_tells_the_model(agent, model):
    agent.write("my notes.md", "Hello.\n")
    model.script("done")

    async def play():
        async with agent.session() as session:
            lines = ['/analyze @"my notes.md" my*.md "What?"', "/analyze a", "/analyze a it's"]
            events = [[event async for event in session.command(line)] for line in lines]
            await session.run("go on")
            return events

    good, *bad = asyncio.run(play())
    assert good[-1].text.startswith("The answer.") and "The answer." in model.last.user_text
    assert any(isinstance(event, Progress) for event in good)
    assert all(events[-1].is_usage_error for events in bad)


@pytest.mark.parametrize(
    ("path", "question", "said"),
    [
        ("gone", "Why?", "no file or folder gone"),
        ("a.md", " ", "question is empty"),
        ("a.md", "a.md", "Put a question after"),
        ("a.md", "why " * 3000, "fill the window"),
        ("empty.md", "Why?", "no text to analyse"),
    ],
    ids=lambda each: each[:12],
)
def test_bad_requests(agent, analyze, path, question, said):
    agent.write("a.md", "Hello.\n")
    agent.write("empty.md", "")
    with pytest.raises((UsageError, ToolError), match=said):
        analyze(path, question=question, settings=small())
