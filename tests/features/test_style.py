import pytest
from support.slash import play


def test_the_usual_style_costs_nothing(agent, model):
    agent.turn("one")
    assert model.last.user_text.count("<note>") == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"outputStyle": "concise"}, "Keep replies short"),
        ({"outputStyle": "verbose"}, "Explain fully"),
        ({"outputStyle": "markdown"}, "in Markdown"),
        ({"cavemanMode": "lite"}, "without filler"),
        ({"cavemanMode": "full"}, "clipped prose"),
        ({"cavemanMode": "ultra"}, "as few words"),
    ],
)
def test_a_style_is_told_once_and_spares_code_and_warnings(agent, model, settings, words):
    agent.settings(**settings)
    agent.turn("one")
    agent.turn("two", resume=True)
    assert model.last.user_text.count(words) == 1
    assert "safety warnings stay in full" in model.last.user_text


def test_a_command_changes_the_style_for_the_session(agent, model):
    model.script("one", "two", "three")
    play(agent, "a", "/output-style concise", "b", "/output-style normal", "c")
    text = model.last.user_text
    assert text.index("Keep replies short") < text.index("usual style again")
    model.assert_append_only()


def test_caveman_cycles_and_refuses_an_unknown_level(agent):
    *cycled, refused = play(agent, *["/caveman"] * 4, "/caveman loud")
    assert [each.text.split()[3] for each in cycled] == ["lite,", "full,", "ultra,", "off,"]
    assert "Expected one of" in refused.error
