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
