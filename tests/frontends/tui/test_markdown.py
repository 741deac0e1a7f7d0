from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from ketch.frontends.tui.draw import blocks, markdown, palette
from ketch.frontends.tui.items import Answer
from ketch.frontends.tui.viewport import Viewport

DARK = palette.named("dark")
FUNCTION = 'def f():\n    """One.\n\n    Two.\n    """\n\n    return 1\n\n'
PARTS = [
    "# Title",
    "Title\n=====",
    "Some **bold** and `code`, with a [link](https://example.com).\nA second line.",
    "- one\n- two\n  - nested",
    "1. one\n\n1. two\n\n1. three",
    "1. Run:\n\n   ```sh\n   make\n\n   make test\n   ```\n\n   Then look.\n2. Done",
    "> quoted\n>\n> twice",
    "| a | b |\n|---|--:|\n| 日本 | 2 |",
    "---",
    "Code:\n\n    indented\n\n    more",
    "````md\n```\n\ninner\n```\n````",
    "~~~\n# no heading\n\n      ~~~\n\n- no list\n~~~",
    f"```python\n{FUNCTION * 9}x = 1\n```",
    "See [it][1].\n\n[1]: https://example.com",
]
DOCUMENTS = st.lists(st.sampled_from(PARTS), min_size=1, max_size=5).map("\n\n".join)
HOSTILE = {
    "one line": "x" * 1_000_000,
    "one line of words": "ab 日本 " * 170_000,
    "one line of code": "```js\n" + "a(1);" * 200_000,
    "long lines": ("y" * 2900 + "\n") * 350,
    "quotes": ">" * 100_000,
    "lists": "".join(f"{'  ' * depth}- x\n" for depth in range(1000)),
    "emphasis": "*a **b " * 400 + "c** d*" * 400,
    "brackets": "[" * 100_000,
    "backticks": "`" * 1_000_000,
    "long table": "|a|b|\n|-|-|\n" + "|1|2|\n" * 100_000,
    "wide table": "|a" * 1400 + "\n" + "|-" * 1400 + "\n" + "|1\n" * 5000,
}


def drawn(answer, width=80):
    return [row for block in answer.blocks()[1:] for row in block.draw(width, DARK)]


def looks(rows):
    """What can be seen of each row: its fill, and each character's style."""
    return [
        (row.fill, row.text.rstrip(), [(c, s.style) for s in row.spans for c in s.text if c != " "])
        for row in rows
    ]


def lines(text, width=80):
    return [row.text[2:].rstrip() for row in drawn(Answer(text), width)]


@settings(max_examples=60)
@given(st.one_of(DOCUMENTS, st.just("word " * 1500)), st.data())
def test_a_reply_draws_the_same_however_it_was_streamed(text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=30)))
    streamed = Answer()

    for start, end in pairwise([0, *cuts, len(text)]):
        streamed.add(text[start:end])
        streamed.blocks()

    assert looks(drawn(streamed)) == looks(drawn(Answer(text)))


@settings(max_examples=100)
@given(DOCUMENTS, st.sampled_from(["", "\n"]), st.sampled_from([18, 80]))
def test_chunks_do_not_show_in_an_ordinary_document(text, ending, width):
    whole = blocks.Markdown(text + ending).draw(width, DARK)

    assert looks(drawn(Answer(text + ending), width)) == looks(whole)


def test_settled_chunks_stay_as_they_are_while_more_streams_in():
    answer = Answer("\n\n".join(PARTS))
    settled = answer.blocks()[:-1]

    answer.add(" and more\n\nand **more**\n")

    assert len(settled) > 10
    assert answer.blocks()[: len(settled)] == settled


def test_brackets_html_and_addresses_show_as_written():
    text = "[/bold] [red]x[/] <b>y</b> [safe.com](https://evil.example)\n\n[1]: https://a.example"

    assert lines(text) == [
        "[/bold] [red]x[/] <b>y</b> safe.com (https://evil.example)",
        "",
        "[1]: https://a.example",
    ]


def test_code_is_highlighted_if_its_language_is_known():
    def colours(language):
        (row,) = markdown.draw(f"```{language}\nreturn 'x'\n```", 40, DARK)
        return {span.text: span.style.color for span in row.spans}

    assert colours("python")["return"] == DARK.accent.color
    assert set(colours("no-such-language").values()) == {None}


def test_long_code_in_a_list_ends_where_its_fence_does():
    code = "".join(f"    line {number}\n" for number in range(200))

    shown = lines(f"-   Run:\n    ```\n{code}    ```\n\nThe **end**.")

    assert [line.strip() for line in shown[1:201]] == [f"line {n}" for n in range(200)]
    assert shown[201:] == ["", "The end."]


def test_a_table_has_columns_or_else_becomes_records():
    table = "| Name | What it does | N |\n|---|---|--:|\n| parser | reads the input | 12 |"

    assert lines(table) == [
        "Name     What it does       N",
        "──────   ───────────────   ──",
        "parser   reads the input   12",
    ]
    assert lines(table, 18) == ["Name: parser", "What it does:", "reads the input", "N: 12"]


def test_a_long_table_stays_a_table_to_its_end():
    shown = lines("| n | m |\n|---|---|\n" + "".join(f"| {n} | x |\n" for n in range(500)))

    assert [line.split()[0] for line in shown if line.endswith("x")] == list(map(str, range(500)))
    assert not any("|" in line for line in shown)


@pytest.mark.parametrize("depth", [8, 15, 100])
def test_deep_nesting_loses_nothing_and_fits(depth):
    shown = lines("> - " * depth + "core", 18)

    assert "core" in "".join(shown)
    assert max(map(len, shown)) <= 16


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_reply_costs_a_frame_only_a_bounded_part_of_it(name, monkeypatch):
    work = []

    def counting(block, width, colours):
        rows = block.draw(width, colours)
        work.append(len(block.text) + sum(len(row.spans) for row in rows))
        return rows

    monkeypatch.setattr(blocks, "laid_out", counting)

    shown = Viewport([Answer(HOSTILE[name])]).lay_out(80, 40, DARK)

    assert all(cell_len(each.row.text.rstrip()) <= 80 for each in shown)
    assert 0 < sum(work) < 200_000
