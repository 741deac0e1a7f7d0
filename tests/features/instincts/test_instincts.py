import json
import time

import pytest
from support.memories import project_home
from support.model import KEY, call
from support.slash import play
from support.turns import only

from ketch.events import Notice
from ketch.features.instincts import noticing

BUILD = 'test -f ready || { echo "/tmp/$$/make:$$: error: missing header zlib"; exit 1; }'
DAY = 86_400


@pytest.fixture(autouse=True)
def learning(monkeypatch):
    monkeypatch.delenv("KETCH_AUTO_MEMORY_EXTRACT")


def bash(*commands):
    return [call("Bash", command=command) for command in commands]


def kept(agent):
    path = project_home(agent) / "instincts.json"
    return json.loads(path.read_text())["instincts"] if path.exists() else []


def test_a_fix_is_learned_given_at_the_same_error_and_confirmed(agent, model):
    agent.write("build", BUILD)
    agent.tools(*bash("sh build", "ls", "touch ready", "sh build"))
    (instinct,) = kept(agent)
    assert (instinct["category"], instinct["confidence"]) == ("debugging", 0.5)

    (agent.project / "ready").unlink()
    agent.tools(*bash("false", "sh build", "sh build", "touch ready", "sh build"))

    advice = "When `sh build` failed like this, it passed after `touch ready`."
    assert [each.user_text.count(advice) for each in model.requests[-6:]] == [0, 0, 1, 1, 1, 1]
    assert [each["confidence"] for each in kept(agent)] == [0.6]


def test_another_way_to_run_it_is_a_workaround(agent):
    agent.write("build", 'test -n "$MODE" || { echo "fatal: mode is unset"; exit 1; }')
    agent.tools(*bash("sh build", "MODE=1 sh build"))
    assert [(each["category"], each["pattern"]) for each in kept(agent)] == [
        ("workaround", "fatal mode unset")
    ]


@pytest.mark.parametrize(
    "cure",
    [
        [call("Write", file_path="ready", content=""), *bash("touch other", "sh build")],
        bash("sh build || true"),
        bash("echo > ready", "sh build"),
        bash(f"touch ready # {KEY}", "sh build"),
    ],
)
def test_an_edit_a_hidden_failure_and_a_secret_teach_nothing(agent, cure):
    agent.write("build", BUILD)
    agent.tools(*bash("sh build"), *cure)
    assert kept(agent) == []


def test_a_correction_is_learned_given_at_a_like_prompt_and_confirmed(agent, model):
    model.script("Used npm.", "ok")
    play(agent, "install lodash", "No, use pnpm instead of npm. Then go on.")

    agent.turn("ok", prompt="fix the typo")
    assert "pnpm" not in model.last.user_text
    model.script("Used npm.", "ok")
    play(agent, "please install react", "no, use pnpm instead of npm.")

    assert "The user said: No, use pnpm instead of npm." in model.requests[-2].user_text
    assert [(each["category"], each["confidence"]) for each in kept(agent)] == [("convention", 0.6)]


@pytest.mark.parametrize(
    "prompt",
    [
        "No, the other file.",
        "Never mind.",
        "Never seen this error before.",
        "Always fails on the second run.",
        "No, don't use a loop here.",
        "It always fails here.",
        "Always use tabs?",
        "Use the first one.",
    ],
)
def test_what_lays_down_no_rule_is_no_correction(prompt):
    assert noticing.from_correction(prompt, lambda: "go") is None


def test_unused_ones_fade_and_are_pruned_and_one_can_be_forgotten(agent):
    ages = {"fresh": 29, "fading": 31, "faint": 50, "gone": 52}
    instincts = [
        {"pattern": "x", "response": name, "usedAt": time.time() - days * DAY}
        for name, days in ages.items()
    ]
    agent.write(project_home(agent) / "instincts.json", {"instincts": instincts})

    shown, _ = play(agent, "/instincts", "/instincts forget 1")

    assert [line.split(", ")[1] for line in shown.text.split("\n")[1::2]] == ["0.5", "0.4", "0.2"]
    assert [each["response"] for each in kept(agent)] == ["fading", "faint"]


def test_a_damaged_file_is_named_once_and_left_as_it_is(agent):
    path = agent.write(project_home(agent) / "instincts.json", '{"instincts": [1]}')
    agent.write("build", BUILD)
    events = agent.turn(*bash("sh build", "touch ready", "sh build"), "ok")
    assert ["damaged" in each.text for each in only(events, Notice)] == [True]
    assert path.read_text() == '{"instincts": [1]}'


@pytest.mark.parametrize(
    ("prompt", "pattern"),
    [
        ("No, use pnpm.", "pnpm"),
        ("No, that's wrong. We use pnpm here.", "pnpm"),
        ("No! Don't mock the database.", "mock | database"),
    ],
)
def test_an_objection_lays_down_a_rule_that_no_general_word_brings_up(prompt, pattern):
    assert noticing.from_correction(prompt, lambda: "fix the login").pattern == pattern


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("uv run pytest -q", True),
        ("pytest -q --forked", True),
        ("pytest -q -k b", False),
        ("pytest -q --ignore=a", False),
        ("echo pytest -q", False),
    ],
)
def test_doing_less_is_no_retry(later, expected):
    assert noticing.is_retry("pytest -q", later) is expected


def test_a_later_rule_replaces_its_opposite_and_a_password_is_not_kept(agent, model):
    model.script(*"abcd")
    rules = ["Always use npm instead of yarn.", "No, use yarn instead of npm."]
    play(agent, "go", *rules, "Always use the password Tr0ub4dor3xyz for staging.")
    assert [each["response"] for each in kept(agent)] == [f"The user said: {rules[1]}"]
