import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.color import Color

from ketch import events
from ketch.frontends.tui import items
from ketch.frontends.tui.calls import Call, Calls
from ketch.frontends.tui.draw import blocks, draft, palette, statusline
from ketch.frontends.tui.prompt.draft import Draft
from ketch.frontends.tui.reader import Reader

DARK = palette.named("dark")
LETTERS = ["a", "word", "x" * 23, "日本語", "한글", "🙂", "👩‍👩‍👧", "❤️", "e\u0301", "ที่", "[/bold]"]
MARKUP = ["- ", "> ", "123456789. ", "# ", "```", "**", "`", "|", "\n|-|-|\n", "[a](b)", "\t"]
CONTROLS = ["\x1b[31m", "\x1b]52;c;eA==\x07", "\x1b", "\r", "\0", "\x9b", "&#27;", "\u202e"]
WIDTHS = st.one_of(st.integers(20, 30), st.integers(20, 300))


def texts(*kinds):
    pieces = [" ", "\n", *(piece for kind in kinds for piece in kind)]
    return st.lists(st.sampled_from(pieces), max_size=60).map("".join)


def every_kind_of_item(text):
    diff = "--- a\n+++ a\n@@ -1,0 +1,99 @@\n+" + text.replace("\n", "\n+")
    shown = [items.Answer(text), items.Said(text, 1), items.remark(text, "error")]
    shown.append(items.formatted(diff, "diff"))
    for is_expanded in (False, True):
        folding = [
            items.Thought(text),
            Calls(Call("1", "Bash", text, text), is_users=False),
            Calls(Call("2", "Edit", text, diff=diff, is_running=False), is_users=False),
        ]
        for item in folding:
            item.is_expanded = is_expanded
        shown += folding
    return shown


def screen(shown, width):
    return [row.text for row in Reader(shown).draw(width, 100_000, DARK, ())]


def copy_of(item, width):
    reader = Reader([item])
    height = len(reader.draw(width, 100_000, DARK, ()))
    reader.selection = (reader.point_at(0, 0), reader.point_at(0, height))
    return reader.selected_text()


@given(texts(LETTERS, MARKUP, CONTROLS), WIDTHS)
def test_every_row_fits_and_holds_no_control_character(text, width):
    for row in screen(every_kind_of_item(text), width):
        assert cell_len(row.rstrip(" ")) < width
        assert not re.search(r"[\x00-\x1f\x7f-\x9f\u202e]", row)


@given(texts(LETTERS), WIDTHS)
def test_a_selection_copies_back_what_was_wrapped(text, width):
    wanted = "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")

    assert copy_of(items.remark(text), width) == wanted
    assert copy_of(items.Answer(f"```python\n{text}\n```"), width) == wanted


@pytest.mark.parametrize("line", ["word " * 5000 + "end", "x" * 25_000], ids=["words", "solid"])
def test_a_line_that_spans_blocks_copies_as_one(line):
    added = items.formatted(f"@@ -0,0 +1 @@\n+{line}\n", "diff")

    for item in (items.remark(line), items.Answer(line), items.Answer(f"```\n{line}\n```"), added):
        assert copy_of(item, 80) == line


def test_a_selection_takes_whole_characters():
    reader = Reader([items.remark("a👩‍👩‍👧e\u0301z")])
    reader.draw(40, 5, DARK, ())

    reader.selection = (reader.point_at(5, 1), reader.point_at(6, 1))

    assert reader.selected_text() == "👩‍👩‍👧e\u0301"


def test_a_word_with_marks_or_emoji_moves_to_the_next_row_whole():
    rows = screen([items.remark("0123456789 cafe\u0301terias 0 great🙂")], 20)

    assert [row.strip() for row in rows[1:]] == ["0123456789", "cafe\u0301terias 0", "great🙂"]


def test_a_word_of_nothing_but_marks_is_drawn():
    text = "\u0301" * 500 + "x" * 50

    assert copy_of(items.remark(text), 20) == text


def test_a_diff_numbers_its_lines_and_tells_headings_from_content():
    diff = "--- a.sql\n+++ a.sql\n@@ -7,3 +7,3 @@\n a\n\n--- old\n+++ new\n@@ -90 +90 @@\n-b\n+c\n"

    lines = [(line.kind, line.number, line.text) for line in blocks.parse_diff(diff)]

    assert lines == [
        ("file", 0, "a.sql"),
        (" ", 7, "a"),
        (" ", 8, ""),
        ("-", 9, "-- old"),
        ("+", 9, "++ new"),
        ("remark", 0, "⋮"),
        ("-", 90, "b"),
        ("+", 90, "c"),
    ]


def test_a_git_diff_names_a_file_whose_mode_alone_changed():
    diff = (
        "diff --git a/run it.sh b/run it.sh\nold mode 100644\nnew mode 100755\n"
        "diff --git a/x b/x\nindex 1..2\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"
    )

    texts = [line.text for line in blocks.parse_diff(diff)]

    assert texts == ["run it.sh", "old mode 100644", "new mode 100755", "", "x", "a", "b"]


def test_added_and_removed_lines_are_coloured():
    (block,) = blocks.of_diff(blocks.parse_diff("@@ -1 +1 @@\n-a\n+b"))

    assert [row.fill for row in block.draw(80, DARK)] == [DARK.removed, DARK.added]


def status(tokens):
    return events.Status(
        session_id="1",
        title="",
        model="anthropic/claude-sonnet-5-5",
        mode="acceptEdits",
        cwd="/",
        cost_usd=1.5,
        context_tokens=tokens,
        context_window=1000,
        branch="機能/" + "x" * 80,
    )


@pytest.mark.parametrize(
    ("tokens", "shown", "tone"),
    [
        (0, "0%", "success"),
        (699, "69%", "success"),
        (700, "70%", "warning"),
        (899, "89%", "warning"),
        (900, "90%", "error"),
        (1500, "150%", "error"),
    ],
)
def test_the_context_bar_turns_yellow_and_then_red(tokens, shown, tone):
    spans = statusline.draw(status(tokens), [], 120, DARK).spans

    assert (spans[-1].text, spans[-1].style) == (shown, getattr(DARK, tone))
    assert {span.style for span in spans if "━" in span.text} <= {getattr(DARK, tone)}


def test_the_status_line_fits_any_window_and_keeps_the_mode_and_the_share():
    for width in range(18, 299):
        text = statusline.draw(status(750), [], width, DARK).text
        assert cell_len(text) == width
        assert "accept edits" in text
        assert text.endswith("75%")


@pytest.mark.parametrize("name", sorted(set(palette.names()) - {palette.TERMINAL_THEME}))
def test_every_theme_is_readable(name):
    colours = palette.named(name)
    background = Color.from_rich_color(colours.base.bgcolor)

    for tone in ("base", "muted", "primary", "accent", "success", "warning", "error"):
        colour = Color.from_rich_color(getattr(colours, tone).color)
        assert palette.contrast(colour, background) >= 4.5, tone


@given(texts(["a", "word", "x" * 23, "日本語", "🙂", " " * 30]), WIDTHS, st.data())
def test_the_prompt_always_shows_its_cursor(text, width, data):
    own = Draft()
    own.set(text)
    own.move(data.draw(st.integers(0, len(text))))

    drawn = draft.draw(own, width, 3, DARK, has_cursor=True)

    spans = drawn.rows[drawn.cursor_row].spans
    (at,) = [n for n, span in enumerate(spans) if span.text and span.style == DARK.cursor]
    assert spans[at].text == (text[own.cursor : own.cursor + 1].strip() or " ")
    assert cell_len("".join(span.text for span in spans[:at])) == drawn.cursor_cell < width
    assert all(cell_len(row.text) <= width for row in drawn.rows)
