import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch.config.encoding import Encoding
from ketch.engine import diffs
from ketch.errors import ToolError
from ketch.features.files import textfile
from ketch.features.files.matching import apply_edit


@pytest.mark.parametrize(
    ("text", "old", "new", "wanted"),
    [
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\n"),
        ("a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"),
        ("a\nb\nc\r\nd\n", "c", "c\nx", "a\nb\nc\r\nx\r\nd\n"),
        ("say 'a\rb'\nend\n", "'a\rb'", "'a\rb'\nmore", "say 'a\rb'\nmore\nend\n"),
        ("a\nb", "b", "c", "a\nc"),
        ("if a:\n\tb()\n", "if a:\n  b()", "if a:\n  if c:\n    b()", "if a:\n\tif c:\n\t\tb()\n"),
        ("do\n  a\n  b\n", "a\nb", "a\nc\nb", "do\n  a\n  c\n  b\n"),
        ("a = 'x'  \nb = 1\n", 'a = "x"\nb = 1', 'a = "x"\nb = 2', "a = 'x'  \nb = 2\n"),
        ("it\u2019s\nb\n", "it's\nb", "it's\nc", "it\u2019s\nc\n"),
        ("a\n  f(x)\r\nb\n", "f( x )\n", "", "a\nb\n"),
        ("    f(x); g()\n", "f( x );", "", "     g()\n"),
        ("# x = 1\n\tx = 1\n", "    x = 1", "    x = 2", "# x = 1\n\tx = 2\n"),
    ],
)
def test_edits(text, old, new, wanted):
    assert apply_edit(text, old, new, replace_all=False).text == wanted


@pytest.mark.parametrize(
    ("text", "old", "reason"),
    [
        ("aaa", "aa", "several places"),
        ("max = 10\n", "x=1", "not found"),
        ("self.x = 1\n", "    x = 1", "not found"),
        ("# x = 1\n", "\nx = 1", "not found"),
        ("x = 1 + y\n", "x=1\n", "not found"),
        ("ab\n", "a b", "not found"),
        ("", "a", "not found"),
    ],
)
def test_doubtful_matches_are_refused(text, old, reason):
    with pytest.raises(ToolError, match=reason):
        apply_edit(text, old, "new", replace_all=False)


endings = st.sampled_from(["\n", "\r\n"])
indents = st.sampled_from(["", "  ", "    ", "\t"])
margins = st.lists(st.tuples(st.text("ab é\t'\f(", max_size=8), endings).map("".join), max_size=4)
layouts = st.lists(st.tuples(indents, st.sampled_from(["", " "]), endings), min_size=1, max_size=5)
encodings = st.sampled_from(
    [
        Encoding(),
        Encoding("utf-8", b"\xef\xbb\xbf"),
        Encoding("utf-16-le", b"\xff\xfe"),
        Encoding("utf-16-be", b"\xfe\xff"),
        Encoding("cp1252"),
    ]
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("edits") / "file"


@given(margins, layouts, margins, encodings, st.booleans(), st.data())
def test_only_the_changed_word_changes(path, before, layout, after, encoding, is_loose, data):
    changed = data.draw(st.integers(0, len(layout) - 1))
    # A loose edit rewrites the changed line, so that one has no trailing space to keep.
    layout[changed] = (layout[changed][0], "", layout[changed][2])
    rows = [f"{lead}v{n} = 'q'{pad}{end}" for n, (lead, pad, end) in enumerate(layout)]
    text = "".join([*before, *rows, *after])
    old = "".join(rows).replace("\r\n", "\n")
    if is_loose:
        old = "\n".join(f'v{n} = "q"' for n in range(len(rows)))
    new = old.replace(f"v{changed}", "new")
    path.write_bytes(encoding.encode(text))
    file = textfile.load(path, "file", workspace=None)  # only a missing file needs one
    edited = apply_edit(file.text, old, new, replace_all=False)
    wanted = text.replace(f"v{changed} = 'q'", 'new = "q"' if is_loose else "new = 'q'")
    assert edited.was_loose == is_loose
    assert file.encode(edited.text, "file") == encoding.encode(wanted)


@given(margins, layouts, margins, st.text("xy \t\n\r", max_size=12), st.booleans())
def test_any_replacement_leaves_the_other_lines_alone(before, layout, after, new, is_loose):
    rows = [f"{lead}v{n} = 1{pad}{end}" for n, (lead, pad, end) in enumerate(layout)]
    head, tail = "".join(before), "".join(after)
    old = "".join(rows).replace(" = ", "=" if is_loose else " = ")
    edited = apply_edit(head + "".join(rows) + tail, old, new, replace_all=False).text
    assert edited.startswith(head) and edited[len(head) :].endswith(tail)
    assert edited[len(head) : len(edited) - len(tail)].split() == new.split()


line_lists = st.lists(st.sampled_from(["a", "b", "c", "", "dd"]), max_size=30)


@given(line_lists, line_lists)
def test_the_diff_turns_the_old_text_into_the_new(old, new):
    diff = diffs.unified("f", *("".join(f"{line}\n" for line in side) for side in (old, new)))
    rebuilt, at = [], 0
    for row in diff.split("\n")[2:]:
        if header := re.match(r"@@ -(\d+),(\d+)", row):
            start = int(header[1]) - (header[2] != "0")
            rebuilt, at = rebuilt + old[at:start], start
            continue
        if row[0] != "+":
            assert old[at] == row[1:]
            at += 1
        if row[0] != "-":
            rebuilt.append(row[1:])
    assert rebuilt + old[at:] == new


def test_a_diff_of_many_scattered_changes_is_cut():
    before = "".join(f"keep {n}\nold {n}\n" for n in range(9000))
    rows = diffs.unified("f", before, before.replace("old", "new")).split("\n")
    assert rows[3:6] == [" keep 0", "-old 0", "+new 0"]
    assert rows[diffs.MAX_LINES :] == ["[The diff goes on.]"]
