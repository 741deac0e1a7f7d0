import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch.config import jsonc
from ketch.errors import UsageError

KEYS = st.sampled_from(["a", "b", "c.d", "é", '"//', ""])
SCALARS = st.sampled_from([None, True, 0, -12, 2.5e30, "", "x /* y */", "a\\b\n", "😀", "},"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=3)
BLANKS = ["", "", " ", "\n", "\r\n\t", "\r", '// ,"} \n', "/* ] \n */", "/**/", "# x\r\n"]


def as_typed(value, random):
    """The value with blanks, comments and trailing commas wherever they are allowed."""
    if isinstance(value, dict):
        items = [f"{as_typed(key, random)}:{as_typed(item, random)}" for key, item in value.items()]
    elif isinstance(value, list):
        items = [as_typed(item, random) for item in value]
    else:
        return random.choice(BLANKS) + json.dumps(value) + random.choice(BLANKS)
    opener, closer = "{}" if isinstance(value, dict) else "[]"
    comma = random.choice(["", ","]) if items else ""
    return opener + ",".join(items) + comma + random.choice(BLANKS) + closer + random.choice(BLANKS)


@given(VALUES, st.randoms(use_true_random=True))
def test_comments_and_trailing_commas_change_no_value(value, random):
    assert jsonc.parse(as_typed(value, random), "f").value == value


@given(OBJECTS, st.lists(KEYS, min_size=1, max_size=3), SCALARS, st.randoms(use_true_random=True))
def test_an_edit_changes_one_value_and_adding_removes_nothing(before, path, value, random):
    expected = parent = copy.deepcopy(before)
    replaces = False
    for key in path[:-1]:
        if not isinstance(parent.get(key), dict):
            replaces = replaces or key in parent
            parent[key] = {}
        parent = parent[key]
    replaces = replaces or path[-1] in parent
    parent[path[-1]] = value
    text = as_typed(before, random)

    edited = jsonc.with_value(text, "f", path, value)

    assert jsonc.parse(edited, "f").value == expected
    remaining = iter(edited)
    assert replaces or all(character in remaining for character in text)


@given(st.text('{}[]":,\\/*#\n u0d8e-.1٣', max_size=12))
def test_any_text_parses_as_json_would_or_names_a_line(text):
    try:
        expected = json.loads(text)
    except ValueError:
        try:
            jsonc.parse(text, "f")
        except UsageError as error:
            assert str(error).startswith("f, line ")
    else:
        assert jsonc.parse(text, "f").value == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\r\n"a": 1\r\n"b": 2}', "line 3: expected ',' or '}'"),
        ("{\n'a': 1}", "line 2: expected a key in double quotes"),
        ('{"a": yes}', "text needs double quotes"),
        ('{"a": "C:\\Users"}', "valid escapes"),
        ('{"a": "caf\udce9"}', "save the file as UTF-8"),
        ('{"a": 1,\n"a": 2}', "line 2: the key a appears twice"),
        ('{"a": 1', "found the end of the file"),
        ("{} {}", "expected the end of the file"),
        ("[" * 5000, "levels of nesting"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_syntax_error_says_where_and_what(text, message):
    with pytest.raises(UsageError, match=message):
        jsonc.parse(text, "f")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", '{\n  "k": 1\n}\n'),
        ("// mine", '// mine\n{\n  "k": 1\n}\n'),
        ('{"a": 0}', '{"a": 0, "k": 1}'),
        ('{ "k" : /* x */ 7 } // y', '{ "k" : /* x */ 1 } // y'),
        ('{\r\n\t"a": 0 // x\r\n}', '{\r\n\t"a": 0, // x\r\n\t"k": 1\r\n}'),
        ('{\n  "a": 0,\n}', '{\n  "a": 0,\n  "k": 1,\n}'),
    ],
)
def test_an_edit_follows_the_style_of_the_file(before, after):
    assert jsonc.with_value(before, "f", ["k"], 1) == after
