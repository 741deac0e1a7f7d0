import json
import time

import pytest

import ketch


def test_the_first_request_is_under_1400_tokens(agent, model, dialect):
    agent.turn("ok", prompt="hi", permission_mode="default")
    canonical = json.dumps(model.last.body, separators=(",", ":"), sort_keys=True)
    # The folder's name is the machine's, and not ketch's.
    assert len(canonical.replace(str(agent.project), "/project").encode()) / 4 < 1400


def test_a_new_date_is_appended_and_an_old_one_is_not_repeated(agent, model, monkeypatch):
    for turn, date in enumerate(["2030-01-01", "2030-01-01", "2030-01-02"]):
        monkeypatch.setattr(time, "strftime", lambda *_, date=date: date)
        agent.turn("ok", resume=turn > 0)

    assert model.last.user_text.count("2030-01-01") == 1
    assert model.last.user_text.count("2030-01-02") == 1
    model.assert_append_only()


@pytest.mark.parametrize("name", ["dev", "review", "research"])
def test_a_built_in_profile_joins_the_system_prompt(agent, model, name):
    agent.turn("ok", context=name)
    assert "Focus: " in model.last.system


def test_the_nearest_profile_wins_and_a_file_works_too(agent, model):
    for path in (agent.home / "contexts/dev.md", ".ketch/contexts/dev.md", "notes.md"):
        agent.write(path, f"---\nname: x\n---\nFrom {path}")
        agent.turn("ok", context="notes.md" if path == "notes.md" else "dev")
        assert model.last.system.endswith(f"\n\nFrom {path}")


def test_an_unknown_profile_lists_the_known_ones(agent):
    with pytest.raises(ketch.UsageError, match="dev, research, review"):
        agent.turn(context="reveiw")


def test_appended_guidance_outlives_a_model_switch(agent, model):
    agent.turn("ok", append_system_prompt="Speak French.")
    agent.turn("ok", resume=True, model="gpt-4.1")
    assert all(request.system.endswith("Speak French.") for request in model.requests)
    assert "French" not in model.last.user_text
