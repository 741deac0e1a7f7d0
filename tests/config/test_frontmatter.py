import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ketch.config import frontmatter, simple_yaml, userfiles
from ketch.errors import UsageError


@pytest.mark.parametrize(
    "header",
    [
        'paths:\n  - "**/*.py"\n  - "*.{c,h}"',
        "paths:\n\t- **/*.py # Python\n\t- *.{c,h}",
        "paths: **/*.py, *.{c,h}",
        "paths: [**/*.py, *.{c,h}]",
        'paths:\n\u00a0\u00a0-\u00a0"**/*.py"\n\u00a0\u00a0-\u00a0"*.{c,h}"',
    ],
)
def test_a_list_reads_the_same_however_it_was_typed(tmp_path, header):
    file = tmp_path / "rule.md"
    file.write_bytes(f"--- \n{header}\n---\n\nBody\n".replace("\n", "\r\n").encode("utf-16"))
    document = frontmatter.parse(userfiles.read_text(file), "f")
    assert (document.strings("paths"), document.body) == (["**/*.py", "*.{c,h}"], "Body")


def test_mending_one_value_leaves_the_types_of_the_others():
    document = frontmatter.parse("---\nabout: Use when: it's late\nloud: false\nn: 3\n---\n", "f")
    assert document.fields == {"about": "Use when: it's late", "loud": False, "n": 3}


@pytest.mark.parametrize("text", ["# Title\n---\na: b\n---", "---\nJust prose.\n---\nMore."])
def test_horizontal_rules_are_not_front_matter(text):
    assert frontmatter.parse(text, "f") == frontmatter.Document("f", {}, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\npaths: a\nBody", "no closing ---"),
        ("---\na: 1\n  b: 2\n---\n", "f, line 3: unreadable front matter"),
        ("---\n{a: !!bool x}\n---\n", "does not fit its type"),
        ("---\n{a: !!timestamp x}\n---\n", "does not fit its type"),
        ("---\n{a: !!int ''}\n---\n", "does not fit its type"),
        ('---\na: "\\UFFFFFFFF"\n---\n', "does not fit its type"),
        ("---\na: &a [*a]\n---\n", "nests more than 64"),
        ("---\npaths: {a: 1}\n---\n", "paths must be a list"),
    ],
)
def test_broken_front_matter_is_explained(text, message):
    with pytest.raises(UsageError, match=message):
        frontmatter.parse(text, "f").strings("paths")


VALUES = [
    "",
    "a",
    "é b",
    "no",
    "true",
    "3",
    '"a, b"',
    "'c'",
    "[a, b]",
    "[]",
    ">",
    "|-",
    "a #b",
    "a:b",
]
STARTS = ["k: ", "l: ", "  ", "  - ", "- ", "  m: ", "    n: ", "   "]
LINES = st.builds(str.__add__, st.sampled_from(STARTS), st.sampled_from(VALUES))


@settings(max_examples=600)
@given(st.sampled_from(VALUES), st.lists(LINES, max_size=3))
def test_the_quick_reader_agrees_with_pyyaml_or_leaves_it_to_that(first, lines):
    text = "\n".join([f"j: {first}", *lines, ""])
    quick = simple_yaml.load(text)
    assert quick is None or quick == yaml.safe_load(text)


def test_the_usual_forms_need_no_pyyaml():
    text = 'a: b: c\nd: >-\n  e\n  f\ng:\n  - "h"\ni:\n  j: [k, l]\n'
    assert simple_yaml.load(text) == {"a": "b: c", "d": "e f", "g": ["h"], "i": {"j": ["k", "l"]}}


def test_fields_are_named_by_text_and_hold_whole_characters():
    document = frontmatter.parse('---\n1: a\nb: "\\ud83d\\ude00 \\ud800"\n---\n', "f")
    assert document.fields == {"1": "a", "b": "😀 \ufffd"}


def test_aliases_cannot_make_a_header_huge():
    doublings = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    with pytest.raises(UsageError, match="aliases"):
        frontmatter.parse(f"---\na0: &a0 {'x' * 99}\n{doublings}---\n", "f")


def test_long_runs_of_blanks_and_commas_are_read():
    document = frontmatter.parse(f"---\na: *b{' ' * 9000}c, d  # e\n---\n", "f")
    assert document.strings("a") == [f"*b{' ' * 9000}c", "d"]
    assert len(frontmatter.Document("f", {"a": "b," * 100_000}, "").strings("a")) == 100_000


def test_the_quick_reader_takes_no_key_that_is_too_long_for_yaml():
    assert simple_yaml.load(f"{'a' * 1100}: b") is None
