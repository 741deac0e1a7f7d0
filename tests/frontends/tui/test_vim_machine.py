"""The engine as its host sees it: modes, pastes, outside changes, limits and invariants."""

import re
import time

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from ketch.frontends.tui.vim import limits
from ketch.frontends.tui.vim.grammar import NAMED_KEYS
from ketch.frontends.tui.vim.machine import Vim


def press(vim, keys):
    """Keys are characters, or names between « and »."""
    for name, character in re.findall(r"«(.+?)»|(.)", keys):
        vim.press(name or character)
    return vim


def normal(text, keys="", cursor=0):
    return press(Vim(text, cursor, "normal"), keys)


@pytest.mark.parametrize(
    ("keys", "mode", "pending", "selection"),
    [
        ("", "normal", "", None),
        ('"a12', "normal", '"a12', None),
        ("f", "normal", "f", None),
        ("2d", "operator-pending", "2d", None),
        ("ci", "operator-pending", "ci", None),
        ("d«escape»", "normal", "", None),
        ("dz", "normal", "", None),
        ("d«f5»", "operator-pending", "d", None),
        ("cw", "insert", "", None),
        ("ve", "visual", "", (0, 3)),
        ("wvb", "visual", "", (0, 5)),
        ("v$", "visual", "", (0, 8)),
        ("vi", "visual", "i", (0, 1)),
        ("wV", "visual-line", "", (0, 8)),
        ("Vj", "visual-line", "", (0, 13)),
        ("vv", "normal", "", None),
    ],
)
def test_the_host_can_show_the_state(keys, mode, pending, selection):
    vim = normal("one two\nthree", keys)
    assert (vim.mode, vim.pending, vim.selection) == (mode, pending, selection)


def test_unknown_key_names_are_not_typed():
    assert press(Vim(), "a«tab»«ctrl+r»«shift+left»b").text == "ab"


def test_a_paragraph_back_in_a_single_line_is_its_start():
    assert normal("one two", "{", cursor=4).cursor == 0
    assert normal("one two", "d{", cursor=4).text == "two"


def test_numbered_registers_are_walked_by_repeating_a_put():
    assert normal("a\nb\nc\nend", 'dddddd"1p..').text == "end\nc\nb\na"


def test_a_paste_while_inserting_is_its_own_undo_step():
    vim = press(Vim(), "a")
    vim.insert("one\ntwo")
    press(vim, "b")
    assert (vim.text, vim.cursor, vim.mode) == ("aone\ntwob", 9, "insert")
    assert press(vim, "«escape»u").text == "aone\ntwo"
    assert press(vim, "u").text == "a"


def test_a_paste_while_inserting_is_repeated():
    vim = normal("a\nb", "A-")
    vim.insert("日本")
    assert press(vim, "«escape»j.").text == "a-日本\nb-日本"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [("w", "one ddtwo"), ("w2d", "one ddtwo"), ("wve", "one dd"), ("V", "dd")],
)
def test_a_paste_in_another_mode_is_text_and_not_commands(keys, expected):
    vim = normal("one two", keys)
    vim.insert("dd")
    assert (vim.text, vim.mode, vim.pending) == (expected, "normal", "")
    assert press(vim, "u").text == "one two"


def test_a_replacement_is_its_own_undo_step():
    vim = press(Vim(), "@re")
    vim.replace("@README.md", 10)
    assert press(vim, "!").text == "@README.md!"
    assert press(vim, "«escape»u").text == "@README.md"
    assert press(vim, "u").text == "@re"
    assert press(vim, "2«ctrl+r»").text == "@README.md!"


@pytest.mark.parametrize(
    ("keys", "mode", "cursor"),
    [("i", "insert", 3), ("", "normal", 2), ("v", "normal", 2), ("2d", "normal", 2)],
)
def test_a_replacement_clamps_the_cursor_and_drops_what_was_unfinished(keys, mode, cursor):
    vim = normal("one two", keys)
    vim.replace("new", 99)
    assert (vim.mode, vim.cursor, vim.pending, vim.selection) == (mode, cursor, "", None)
    vim.replace("new", -5)
    assert vim.cursor == 0


def test_the_host_may_assign_the_text_and_the_cursor():
    vim = Vim("one", 3)
    vim.cursor = 1
    vim.text = "two"
    assert press(vim, "-").text == "t-wo"
    assert press(vim, "«escape»uu").text == "one"


def test_a_reset_keeps_the_registers_and_forgets_the_history():
    vim = normal("one two", '"adwv2')
    vim.reset()
    assert (vim.text, vim.cursor, vim.mode, vim.pending) == ("", 0, "insert", "")
    assert press(vim, "«escape»u").text == ""
    assert press(vim, '"ap').text == "one "


@pytest.mark.parametrize(
    "keys",
    [
        "yl999999999p",
        "yy999999999P",
        "ylv999999999p",
        "99999999ix«escape»",
        "99999999o«escape»",
        "99999999ixy«backspace»«escape»",
        "ix«escape»" + "9" * 5000 + ".",
    ],
    ids=lambda keys: keys[:24],
)
def test_a_huge_count_adds_a_bounded_amount(keys):
    assert 100 < len(normal("a", keys).text) <= limits.MAX_REPEATED_CHARACTERS + 2


def test_one_copy_is_put_however_large():
    text = "x" * (limits.MAX_REPEATED_CHARACTERS + 1)
    assert normal(text, "y$5P").text == text * 2


def test_undo_forgets_the_oldest_steps():
    vim = normal("x" * (limits.MAX_UNDO_STEPS + 5), "x" * (limits.MAX_UNDO_STEPS + 5))
    assert len(press(vim, "9999u").text) == limits.MAX_UNDO_STEPS


def test_undo_forgets_large_steps_sooner():
    size = limits.MAX_UNDO_CHARACTERS // 4
    vim = normal("")
    for letter in "abcdefg":
        vim.replace(letter * size, 0)
    assert press(vim, "99u").text[0] == "c"


@pytest.mark.parametrize("separator", ["\n", " "], ids=["many lines", "one line"])
def test_keys_stay_quick_in_a_large_text(separator):
    text = f'\tsay("日本語", [one]) 🙂 \ue000{separator}' * 8000
    keys = 'wbegejk$0%}{xuyiwPdi(ci"a«escape».vapy«ctrl+r»Guggo«escape»J'
    vim = Vim(text, len(text) // 2, "normal")
    started = time.process_time()
    press(vim, keys)
    assert time.process_time() - started < 2


KEYS = st.sampled_from(
    [
        *"hjklwbeWBE0^$gGfFtT;,%{}dcypPxXrsSoOaAiIJ~uUvVDCY.\"'()[]<>_-129 日\u0301",
        *sorted(NAMED_KEYS),
    ]
)
TEXTS = st.text("ab \t\n\n.(){}\"'\\ß日🙂\ue000\u0301", max_size=30)
PASTES = st.tuples(TEXTS)
REPLACEMENTS = st.tuples(TEXTS, st.integers(-2, 40))
EVENTS = st.lists(st.lists(KEYS, max_size=12) | PASTES | REPLACEMENTS, max_size=10)


def assert_sound(vim):
    assert 0 <= vim.cursor <= len(vim.text)
    if vim.mode in ("normal", "operator-pending") and vim.text[vim.cursor :][:1] in ("", "\n"):
        assert vim.text[: vim.cursor][-1:] in ("", "\n"), "only an empty line has no character"
    assert (vim.selection is not None) == vim.mode.startswith("visual")
    if vim.selection is not None:
        start, end = vim.selection
        assert 0 <= start <= vim.cursor <= end <= len(vim.text)


@seed(1)
@settings(max_examples=400, deadline=None, database=None)
@given(TEXTS, st.integers(-2, 40), st.sampled_from(["normal", "insert", "visual"]), EVENTS)
def test_any_input_leaves_a_sound_state_that_undo_takes_back(text, cursor, mode, events):
    vim = Vim(text, cursor, mode)
    for event in events:
        if isinstance(event, list):
            for key in event:
                vim.press(key)
                assert_sound(vim)
        elif len(event) == 1:
            vim.insert(*event)
        else:
            vim.replace(*event)
        assert_sound(vim)
    latest = press(vim, "«escape»«escape»999«ctrl+r»").text
    assert press(vim, "999u").text == text
    assert press(vim, "999«ctrl+r»").text == latest
