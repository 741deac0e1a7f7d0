import json

import pytest
from support.judging import Court
from support.model import call

from ketch.events import Answer
from ketch.features.safety.always import Offer


def always(agent, *calls, **options):
    """Answer every question with "always", and return the questions."""
    asked = []

    def respond(request):
        asked.append(request)
        return Answer(request.request_id, allow=True, always=True)

    agent.settings(sandbox="off", checkpoints=False)
    agent.tools(*calls, permission_mode="default", respond=respond, **options)
    return asked


@pytest.mark.parametrize(
    ("tool", "text", "stored"),
    [
        ("Bash", "git add -A && git commit -m 'Fix it'", ["git add *", "git commit *"]),
        ("Bash", "npm install left-pad", ["npm install *"]),
        ("Bash", "git push origin main", ["git push origin main"]),
        ("Bash", "git diff --output=x", ["git diff --output=x"]),
        ("Bash", "ls && rm -rf build", ["rm -rf build"]),
        ("Bash", "rm 'a*'", ["rm a\\*"]),
        ("Bash", "touch 'two  blanks'", ["touch two  blanks"]),
        ("Bash", "sudo git add .", ["sudo git add ."]),
        ("Write", "app/[id].tsx", ["./app/\\[id\\].tsx"]),
    ],
)
def test_the_narrowest_useful_rule_is_stored_and_spares_the_question(project, tool, text, stored):
    court = Court(project)
    offer = Offer.to_spare(court.verdict(tool, text))

    assert [rule.pattern for rule in offer.rules] == stored
    assert offer.store(court.standing.config.paths)
    assert Court(project).on(tool, text) == "allow"


@pytest.mark.parametrize(
    "line",
    [
        "python - <<EOF\nprint(1)\nEOF",
        "cat x | python3",
        "rm $x",
        "ls 'open",
        "ls > .git/x",
        "make",
    ],
)
def test_nothing_is_offered_where_no_narrow_rule_would_do(project, line):
    court = Court(project, permissions={"ask": ["Bash(make)"]})
    assert Offer.to_spare(court.verdict("Bash", line)) is None


def test_a_rule_for_a_file_outside_covers_that_file_alone(project):
    court, outside = Court(project), str(project.parent / "notes.txt")
    Offer.to_spare(court.verdict("Write", outside)).store(court.standing.config.paths)

    assert Court(project).on("Write", outside) == "allow"
    assert Court(project).on("Write", f".{outside}") == "ask"


def test_the_rule_is_shown_first_and_holds_now_and_later_without_trusting_more(agent):
    local = agent.write(".ketch/settings.local.json", '{\n  // mine\n  "maxRetries": 1\n}\n')
    (request,) = always(agent, call("Bash", command="touch a"), call("Bash", command="touch a"))

    assert "Bash(touch a)" in request.always
    assert "// mine" in local.read_text()
    assert always(agent, call("Bash", command="touch a")) == []
    assert Court(agent.project).bash("pytest") == "ask"


def test_always_does_not_trust_what_the_repository_put_in_that_file(agent):
    local = agent.write(".ketch/settings.local.json", {"permissions": {"allow": ["Bash"]}})
    always(agent, call("Bash", command="touch a"))

    assert json.loads(local.read_text())["permissions"]["allow"] == ["Bash", "Bash(touch a)"]
    assert Court(agent.project).bash("touch b") == "ask"


def test_a_repository_cannot_have_the_rule_stored_elsewhere(agent):
    elsewhere = agent.write(agent.home / "local.json", "{}")
    (agent.project / ".ketch").mkdir()
    (agent.project / ".ketch" / "settings.local.json").symlink_to(elsewhere)
    asked = always(agent, call("Bash", command="touch a"), call("Bash", command="touch a"))

    assert len(asked) == 1
    assert elsewhere.read_text() == "{}"


def test_the_first_test_command_offers_trust(agent):
    agent.write("bin/pytest", "#!/bin/sh\n").chmod(0o755)
    (request,) = always(agent, *(call("Bash", command=f"bin/pytest {name}") for name in "ab"))

    assert "trust this project" in request.always
    assert Court(agent.project).bash("cargo build") == "allow"


def test_an_agent_takes_over_new_rules_with_their_exceptions(agent):
    def add_rules(_request):
        agent.settings(permissions={"allow": ["Bash(touch *)"], "deny": ["Bash(touch no)"]})
        return [call("Bash", command=f"touch {name}") for name in ("yes", "no")]

    steps = [call("Agent", prompt="work"), add_rules, "reported"]
    agent.tools(*steps, permission_mode="default")
    assert [(agent.project / name).exists() for name in ("yes", "no")] == [True, False]
