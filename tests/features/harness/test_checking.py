import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import call
from support.slash import play
from support.staff import declare, install

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.errors import UsageError
from ketch.features.harness import answers, loading
from ketch.features.harness.graph import Harness, Step


def load(agent, content):
    config = layers.load(Paths.discover(agent.project, os.environ), {}, {})
    return loading.load(config, declare(agent, content))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("id: b, needs: [a, b]", "There is a cycle"),
        ("id: b, route: a, needs: a", "each needs the next: a -> b -> a"),
        ("id: b, agent: explorer", "Did you mean explore?"),
        ("id: b, review_until: {agent: nobody, prompt: x}", "nobody"),
    ],
)
def test_a_cycle_or_an_unknown_agent_is_refused_before_anything_is_spent(agent, step, cause):
    declare(agent, f"steps: [{{id: a, prompt: Go.}}, {{{step}, prompt: Go.}}]")
    assert cause in play(agent, "/job x")[0].error
    assert not agent.model.requests and not (agent.project / "_workspace").exists()


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("id: a, prompt: x", "two steps have that id"),
        ("id: ../b, prompt: x", "an id is up to 30"),
        ("id: b, prompt: x, needs: aa", "there is no step aa"),
        ("id: b, prompt: 'Use {{a}}'", "{{a}} stands for nothing"),
        ("id: b, prompt: 'Use {{item}}'", "{{item}} stands for nothing"),
        ("id: b, prompt: x, workers: 2", "workers needs for_each"),
        ("id: b, prompt: x, for_each: [p], plan_approval: yes", "neither route nor"),
    ],
)
def test_a_fault_of_the_graph_is_named(agent, step, cause):
    (fault,) = load(agent, f"steps: [{{id: a, prompt: Go.}}, {{{step}}}]").faults()
    assert cause in fault


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "must have `steps:`"),
        ("steps:\n- id: a\n  prompt: Do this: now", "line 3"),
        ("steps:\n- id: a\n  prompt: {{input}}", "after |"),
        ("steps:\n- id: a\n  id: b", "line 3: id is given twice"),
        ("steps: [{id: a, promt: x}]", "Did you mean prompt?"),
        ("steps: [{id: a}]", "prompt"),
        ("steps: [a]", "expected keys and values"),
        ("steps: [{id: a, prompt: x, review_until: {agent: qa, prompt: x, rounds: 4}}]", "<= 3"),
        ("steps: " + "[" * 5000, "harness.yaml"),
        (b"\x00\x01\x02", "harness.yaml"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_names_its_cause(agent, content, cause):
    with pytest.raises(UsageError) as raised:
        load(agent, content)
    assert cause in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_is_read_as_editors_save_it(agent, encoding):
    text = "steps:\r\n\t- id: a\r\n\t\tforEach: [no, 1.10, é]\r\n\t\tneeds:\r\n\t\tprompt: Go.\r\n"
    assert load(agent, text.encode(encoding)).steps == [
        Step(id="a", prompt="Go.", for_each=["no", "1.10", "é"])
    ]


def test_check_draws_the_graph_and_finds_placeholders(agent):
    install(agent, "inspect")
    declare(agent, "steps: [{id: a, agent: mine, prompt: 'Read [YOUR FILE]. Find TODO notes.'}]")
    agent.write(".ketch/agents/mine.md", "---\ndescription: Mine.\n---\nTODO: write this")
    declare(agent, "steps: [{id: a, needs: a, prompt: x}]", "loop")

    drawn = agent.run("harness", "check", "inspect")
    assert drawn.returncode == 0
    assert [line.split()[:2] for line in drawn.stdout.splitlines()[1:6]] == [
        *(["┌─", "faults"], ["├─", "holes"], ["└─", "gaps"], ["▼"], ["●─", "verdict"])
    ]
    checked = agent.run("harness", "check", "job", "--json")
    assert checked.returncode == 1
    assert json.loads(checked.stdout)[0]["placeholders"] == [
        "The step a has a placeholder: [YOUR FILE]",
        "The agent mine has a placeholder: TODO: write this",
    ]
    listed = [line.split()[:2] for line in agent.run("harness", "list").stdout.splitlines()[1:]]
    assert listed == [["inspect", "ready"], ["job", "ready"], ["loop", "broken"]]
    unknown = agent.run("harness", "run", "inspec")
    assert unknown.returncode == 2 and "Did you mean inspect?" in unknown.stderr


def test_a_harness_that_was_just_generated_is_checked_and_runs_in_the_same_session(agent, model):
    agent.write(".ketch/agents/editor.md", "---\ndescription: Edits prose.\n---\nEdit.")
    folder = ".ketch/skills/blog"
    steps = "steps: [{id: edit, agent: editor, prompt: Edit it.}]"
    model.script(
        call("Harness", action="list"),
        call("Write", file_path=f"{folder}/harness.yaml", content=steps),
        call("Write", file_path=f"{folder}/SKILL.md", content="---\ndescription: Posts.\n---\nx"),
        call("Harness", action="check", name="blog"),
        "Made.",
    )
    made, ran = play(agent, "/harness blog posts", "/blog a draft")

    assert (made.result, ran.result, model.subjects) == ("Made.", "Reported.", ["edit"])
    assert "Build a harness for: blog posts" in model.requests[0].user_text
    assert "- editor: Edits prose." in model.last.results[0]
    assert "No problems." in model.last.results[3]


@given(st.lists(st.sets(st.integers(0, 5), max_size=2), min_size=6, max_size=6))
def test_a_graph_has_a_cycle_or_an_order_that_respects_every_need(needs):
    steps = [Step(id=str(n), prompt="x", needs=[*map(str, each)]) for n, each in enumerate(needs)]
    harness = Harness("h", "", "", Path(), steps)
    reachable = set()
    for _ in needs:
        reachable |= {number for number, each in enumerate(needs) if each <= reachable}
    assert bool(harness.faults()) == (len(reachable) < len(needs))
    if not harness.faults():
        stage = {step.id: at for at, each in enumerate(harness.stages()) for step in each}
        assert all(stage[need] < stage[step.id] for step in steps for need in step.needs)


@given(st.text(), st.lists(st.text().map(str.strip).filter(bool)), st.sampled_from([None, 2]))
def test_the_items_at_the_end_of_any_answer_are_read(before, items, indent):
    listed = json.dumps(items, indent=indent, ensure_ascii=False)
    assert answers.items_in(f"{before}.\n```json\n{listed}\n```") == items


@pytest.mark.parametrize(
    ("review", "has_passed"),
    [("Fine.\n**PASS**", True), ("Verdict: PASS.", True), ("It does not PASS", False), ("", False)],
)
def test_only_a_plain_verdict_passes(review, has_passed):
    assert answers.has_passed(review) == has_passed
