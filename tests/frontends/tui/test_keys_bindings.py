import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch.frontends.tui.keys import keyfile
from ketch.frontends.tui.keys.actions import ACTIONS


def load(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "keybindings.json")
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return keyfile.load(path, ACTIONS)


def entry(keys, action, context="global"):
    return {"keys": keys, "action": action, "context": context}


def test_every_default_names_an_action_and_is_reachable():
    keymap, problems = keyfile.load(None, ACTIONS)
    assert problems == []
    for binding in keyfile.defaults():
        assert binding.action in (
            keyfile.DIALOG_ACTIONS if binding.context == "dialog" else ACTIONS
        )
        assert keymap.action([binding.context], binding.keys) == binding.action


@pytest.mark.parametrize(
    ("written", "key"),
    [("Control-N", "ctrl+n"), ("shift+ctrl+Up", "ctrl+shift+up"), ("Option+PgUp", "alt+pageup")],
)
def test_keys_may_be_spelled_in_the_usual_ways(written, key):
    keymap, problems = load([entry(written, "new_session")])
    assert (keymap.action(["global"], (key,)), problems) == ("new_session", [])


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (entry("Esc", "submit"), "escape cannot be rebound"),
        (entry("ctrl+x ctrl+c", "submit"), "ctrl+c cannot be rebound"),
        (entry("f3", "sumbit"), "submit"),
        (entry("hyper+x", "submit"), "no key hyper+x"),
        (entry("x", "submit"), "could no longer be typed"),
        (entry("f3", "submit", "chat"), "known context"),
        (entry("f2 f3", "submit"), "conflicts with f2, which is bound to /diff"),
        (entry("ctrl+p", "submit"), "(open_palette), which is now off"),
        (entry("space b", "/diff", "normal"), "(next_session), which is now off"),
        ("f3", "needs keys"),
    ],
)
def test_a_bad_or_conflicting_entry_is_reported_and_the_rest_applies(bad, problem):
    keymap, problems = load([entry("f2", "/diff"), bad])
    assert problem in problems[0]
    assert keymap.action(["global"], ("f2",)) == "/diff"


@pytest.mark.parametrize("remedy", [entry("ctrl+p", None), entry("f1", "open_palette")])
def test_a_default_is_replaced_quietly_once_it_is_unbound_or_moved(remedy):
    keymap, problems = load([remedy, entry("ctrl+p", "line_up")])
    assert (keymap.action(["prompt", "global"], ("ctrl+p",)), problems) == ("line_up", [])


@pytest.mark.parametrize("content", [b"[{", b"{}", b"\xff\x00\x00", b"[" * 100_000])
def test_a_broken_file_leaves_the_defaults(content):
    keymap, [problem] = load(content)
    assert "default keys apply" in problem
    assert keymap.action(["prompt"], ("enter",)) == "submit"


_keys = st.sampled_from(["ctrl+c", "esc", "ctrl+x", "ctrl+p", "enter", "space", "b", "n", "f2"])
_entries = st.builds(
    entry,
    st.lists(_keys, max_size=3).map(" ".join),
    st.sampled_from(["submit", "accept", "new_session", "/diff", "nonsense", None]),
    st.sampled_from(["global", "prompt", "normal", "transcript", "dialog"]),
)


@given(st.lists(_entries, max_size=6))
def test_whatever_the_file_says_every_binding_works_and_none_is_reserved(entries):
    keymap, _ = load(entries)
    for context, actions in keymap.by_context().items():
        for action, sequences in actions.items():
            for keys in (tuple(sequence.split()) for sequence in sequences):
                assert not {"ctrl+c", "escape"} & set(keys)
                assert keymap.action([context], keys) == action
                assert all(keymap.action([context], keys[:n]) is None for n in range(1, len(keys)))
