"""Keys, rules and screens, without a terminal."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ketch.config.rules import from_short_form
from ketch.errors import ToolError
from ketch.features.terminal import keys, restrictions
from ketch.features.terminal.screen import Screen

RULES = [
    from_short_form("Bash(git push:*)", "deny", "user"),
    from_short_form("Bash(make deploy)", "ask", "user"),
]


@pytest.mark.parametrize(
    ("typed", "in_shell", "elsewhere"),
    [
        ("git status\n", None, None),
        ("git  push", "deny", "deny"),
        ("ls && 'git' push origin\n", "deny", "deny"),
        ("os.system('git push')\n", "deny", "deny"),
        ("env A=1 /usr/bin/git push\n", "deny", None),
        ("make deploy\n", "ask", "ask"),
        ("git -C app push\n", "ask", None),
        ("$COMMAND\n", "ask", None),
        ("git pu\t\n", "ask", None),
        ("cat steps | sh\n", "ask", None),
    ],
)
def test_typed_text_is_held_to_the_rules(typed, in_shell, elsewhere):
    decisions = [restrictions.judge(typed, RULES, is_shell) for is_shell in (True, False)]
    assert [each and each.behavior for each in decisions] == [in_shell, elsewhere]


def test_keys_have_several_spellings():
    written = ["Ctrl+C", "^c", "esc", "shift+tab", "alt-x", "ArrowUp", "ctrl+left", "Q"]
    expected = ["C-c", "C-c", "Escape", "BTab", "M-x", "Up", "C-Left", "Q"]
    assert [keys.tmux_name(each) for each in written] == expected


@settings(max_examples=50)
@given(st.lists(st.sampled_from(["C-", "M-", "S-", "^", ";", "#", "-", "x", "Up"])).map("".join))
def test_no_key_is_syntax_to_tmux(written):
    try:
        name = keys.tmux_name(written)
    except ToolError as error:
        assert "There is no key" in str(error)
    else:
        assert len(name) == 1 or not set(name) & set(";#")


def test_what_is_new_is_found_after_the_oldest_lines_are_dropped():
    old = Screen([*map(str, range(200)), ">"])
    new = Screen([*map(str, range(20, 200)), "> go", "gone"])
    assert new.text_since(old) == " go\ngone"
