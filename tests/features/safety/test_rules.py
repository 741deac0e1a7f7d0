import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.judging import Court
from support.model import call

from ketch.config.rule_matching import matches_text
from ketch.config.rules import from_short_form
from ketch.features.safety.sandbox import availability

MODES = ("default", "acceptEdits", "plan", "auto", "bypassPermissions", "deny")


def rule(behavior, pattern=None, tool="Bash"):
    return {"tool": tool, "pattern": pattern, "behavior": behavior}


@pytest.mark.parametrize(
    ("tool", "text", "by_mode"),
    [
        ("Read", "a.txt", "allow allow allow allow allow deny"),
        ("Read", "../a.txt", "ask ask ask ask allow deny"),
        ("Write", "a.txt", "ask allow deny allow allow deny"),
        ("Write", "../a.txt", "ask ask deny ask allow deny"),
        ("Write", ".git/hooks/pre-commit", "ask ask deny ask allow deny"),
        ("Edit", ".ketch/settings.json", "ask ask deny ask allow deny"),
        ("Bash", "git status", "allow allow allow allow allow deny"),
        ("Bash", "ls > a.txt", "ask allow deny allow allow deny"),
        ("Bash", "ls > .git/config", "ask ask deny ask allow deny"),
        ("Bash", "cp a.txt .ketch/settings.json", "ask ask deny ask allow deny"),
        ("Bash", "pytest", "ask ask deny allow allow deny"),
        ("Bash", "mv a b", "ask ask deny allow allow deny"),
        ("Bash", "ketch trust", "ask ask deny ask allow deny"),
        ("Bash", "rm -rf build", "ask ask deny ask allow deny"),
    ],
)
def test_each_mode_has_its_rights(project, tool, text, by_mode):
    courts = [Court(project, permissionMode=mode, sandbox="off") for mode in MODES]
    assert [court.on(tool, text) for court in courts] == by_mode.split()


def test_auto_asks_where_there_is_no_sandbox(project, monkeypatch):
    monkeypatch.setattr(availability, "program", lambda: None)
    verdict = Court(project, permissionMode="auto").verdict("Bash", "mv a b")
    assert (verdict.behavior, "there is no sandbox" in verdict.reason) == ("ask", True)


def test_tests_run_in_a_trusted_project_but_no_rule_or_trust_widens_plan_mode(project):
    assert Court(project, trust=True).bash("pytest -q") == "allow"
    planning = Court(project, True, permissionMode="plan", permissions={"allow": ["Bash", "Edit"]})
    assert (planning.bash("pytest -q"), planning.on("Edit", "a.txt")) == ("deny", "deny")


@pytest.mark.parametrize("mode", MODES)
def test_deny_rules_hold_in_every_mode(project, mode):
    rules = {"deny": ["Bash(ls *)", "Edit(*.lock)"]}
    court = Court(project, permissionMode=mode, permissions=rules, denyTools=["Grep"])

    assert court.bash("pwd && ls") == court.bash("echo > uv.lock") == "deny"
    assert court.on("Write", "web/yarn.lock") == court.on("Grep", ".") == "deny"


def test_one_denied_part_stops_the_line_and_the_refusal_names_its_rule(agent):
    agent.settings(permissions={"deny": ["Bash(mkdir *)"]})
    (result,) = agent.tools(call("Bash", command="touch first; mkdir second"))

    assert "Bash(mkdir *) in permissions.deny (home)" in result.text
    assert [path.name for path in agent.project.iterdir()] == [".git"]


@pytest.mark.parametrize("rest", [rule("deny", "git *"), rule("deny")])
def test_the_first_match_wins_within_a_layer(project, rest):
    court = Court(project, permissionRules=[rule("allow", "git add *"), rest])

    assert court.bash("git add -A") == court.bash("git add a && git add b") == "allow"
    assert court.bash("git push") == court.bash("git add a && git push") == "deny"
    assert court.bash("git add 'open") == "deny"


def test_short_forms_come_first_and_the_strictest_layer_wins(project):
    short = {"allow": ["Bash(touch *)"], "ask": ["Bash(touch b*)"], "deny": ["Bash(touch bb)"]}
    home = {"permissions": short, "permissionRules": [rule("deny", "touch a")]}
    court = Court(
        project, home=home, permissions={"allow": ["Bash(touch b)"], "ask": ["Bash(* c)"]}
    )

    verdicts = [court.bash(f"touch {name}") for name in ("a", "b", "bb", "c")]
    assert verdicts == ["allow", "ask", "deny", "ask"]


def test_a_deny_rule_can_be_about_a_whole_line(project):
    court = Court(project, permissions={"deny": ["Bash(* | wc *)"]})
    assert (court.bash("ls | wc -l"), court.bash("wc -l a.txt")) == ("deny", "allow")


@pytest.mark.parametrize(
    "line",
    ["make; rm x", "make $(rm x)", "make > a.txt", "sudo make", "./make", "A=1 make", "maker"],
)
def test_an_allow_rule_covers_only_its_own_command(project, line):
    court = Court(project, permissions={"allow": ["Bash(make:*)"]})
    assert court.bash("make") == court.bash("make all 2>&1 | tail") == "allow"
    assert court.bash(line) == "ask"


def test_a_tool_in_lower_case_is_still_denied(project):
    assert Court(project, permissions={"deny": ["bash(ls *)"]}).bash("ls") == "deny"


def test_denying_the_read_tool_leaves_commands_alone(project):
    court = Court(project, denyTools=["Read"], denyPaths=[".env"])
    assert (court.on("Read", "a.txt"), court.bash("ls")) == ("deny", "allow")


def test_only_a_rule_that_names_a_guarded_folder_spares_its_question(project):
    def on_settings(pattern):
        return Court(project, permissions={"allow": [pattern]}).on("Edit", ".ketch/settings.json")

    assert [on_settings(f"Edit{each}") for each in ("", "(**)", "(.ketch/**)")] == [
        *("ask", "ask", "allow")
    ]


def test_links_are_followed_and_allow_paths_widen_the_project(project):
    (project.parent / "common").mkdir()
    (project / "link").symlink_to(project.parent / "common")
    (project / "innocent").symlink_to(".git/config")
    court = Court(project, permissionMode="acceptEdits")
    wider = Court(project, permissionMode="acceptEdits", allowPaths=["../common"])

    assert court.on("Write", "link/new.txt") == court.on("Write", "innocent") == "ask"
    assert wider.on("Write", "link/new.txt") == "allow"
    assert wider.on("Write", "../common-not/new.txt") == "ask"


@given(pattern=st.text("ab*", min_size=1, max_size=7), text=st.text("ab", max_size=8))
def test_a_star_stands_for_any_text(pattern, text):
    expected = re.fullmatch(pattern.replace("*", ".*"), text) is not None
    assert matches_text(from_short_form(f"Bash({pattern})", "deny", ""), [text]) == expected
