import codecs
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from ketch.frontends.tui.keys.decoder import Decoder, name_of

KEYS = {
    "a": ["a"],
    "é": ["é"],
    "🙂": ["🙂"],
    " ": ["space"],
    "\r": ["enter"],
    "\n": ["ctrl+j"],
    "\x00": ["ctrl+space"],
    "\x7f": ["backspace"],
    "\x1f": ["ctrl+underscore"],
    "\x1b[A": ["up"],
    "\x1bOP": ["f1"],
    "\x1b[Z": ["shift+tab"],
    "\x1b[1;5D": ["ctrl+left"],
    "\x1b[5~": ["pageup"],
    "\x1bb": ["alt+b"],
    "\x1b\r": ["alt+enter"],
    "\x1b\x7f": ["alt+backspace"],
    "\x1b[<64;3;4M": ["MouseScrollUp"],
    "\x1b[I": ["AppFocus"],
    # Kitty's protocol
    "\x1b[27u": ["escape"],
    "\x1b[13;2u": ["shift+enter"],
    "\x1b[99;5u": ["ctrl+c"],
    "\x1b[97;2;65u": ["A"],
    "\x1b[32;;32u": ["space"],
    "\x1b[57441;2u": [],
    "\x1b[0;;26085:26412:35486:12391:12377:12397u": list("日本語ですね"),
    # A report that nobody asked for, and the end of a paste that was given up on
    "\x1b[?62;22c": [],
    "\x1b[201~": [],
    "\x1b[200~a\r\x1b[Ab\x1b[201~": [("paste", "a\r\x1b[Ab")],
}
FRAGMENTS = [*KEYS, "\x1b", "[", "O", "\x1b[200~", "200", "~", ";", "1", "u", "M", "<"]


def described(message):
    if isinstance(message, events.Key):
        return name_of(message)
    return ("paste", message.text) if isinstance(message, events.Paste) else type(message).__name__


def decoded(data, cuts=(), splits_escapes=False):
    decoder = Decoder()
    decoder.splits_escapes = splits_escapes
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    reads = [data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])]
    messages = [message for read in reads for message in decoder.feed(decode(read))]
    messages += decoder.flush()
    assert decoder.patience is None
    return [described(message) for message in messages]


@given(st.lists(st.sampled_from(list(KEYS)), max_size=12))
def test_each_key_means_the_same_whatever_surrounds_it(sequences):
    expected = [name for sequence in sequences for name in KEYS[sequence]]
    assert decoded("".join(sequences).encode()) == expected


@given(
    st.lists(st.sampled_from(FRAGMENTS).map(str.encode) | st.binary(max_size=3), max_size=15),
    st.sets(st.integers(0, 80)),
    st.booleans(),
)
def test_any_split_of_the_same_bytes_gives_the_same_events(pieces, cuts, splits_escapes):
    data = b"".join(pieces)
    whole = decoded(data, (), splits_escapes)
    assert decoded(data, cuts, splits_escapes) == whole
    assert decoded(data, range(len(data)), splits_escapes) == whole


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("\x1b", ["escape"]),
        ("\x1bdd", ["escape", "d", "d"]),
        ("\x1bOhi", ["escape", "O", "h", "i"]),
        ("\x1b\x1b[A", ["escape", "up"]),
    ],
)
def test_with_vims_keys_escape_is_never_a_chord(text, names):
    assert decoded(text.encode(), splits_escapes=True) == names


def test_a_paste_whose_end_is_lost_is_still_a_paste():
    assert decoded(b"\x1b[200~rm -rf\r") == [("paste", "rm -rf\r")]


@pytest.mark.parametrize(
    "text", ["\x1b[9999999u", "\x1b[0;;999999999:1u", "\x1b[1:2u", "\x1b[<1;2M", "\x1b[48;;;;t"]
)
def test_a_malformed_sequence_is_dropped(text):
    assert decoded(f"a{text}b".encode()) == ["a", "b"]
