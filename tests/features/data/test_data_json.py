import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ketch.features.data import shapes
from ketch.features.data.problems import RefusalError

USERS = '{"users": [{"id": 1, "tags": ["x"]}, {"id": 2, "a/b": {"~": 5}}], "": true}'
WITH_SMALL_CHUNKS = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_numbers_stay_as_written(data):
    numbers = ["1.10", "1e5", "-0", "0.0000001", "1E400", "12345678901234567890123"]
    assert data("select", "a.json", f"[{','.join(numbers)}]").splitlines()[:-1] == numbers
    assert "9" * 5000 in data("select", "a.json", f"[{'9' * 5000}]", limit=1)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pointer": "/users/1/a~1b/~0"}, "5\n"),
        ({"pointer": "#/users/1/a~1b"}, '"~":5\n'),
        ({"pointer": "/"}, "true\n"),
        ({"pointer": "/users", "columns": ["id"], "offset": 1}, '{"id":2}\n[2 items (exact), 1'),
        ({"pointer": "/users", "columns": ["x"], "limit": 1}, "Nothing shown has the key x."),
    ],
)
def test_select_follows_a_pointer(data, arguments, expected):
    assert expected in data("select", "a.json", USERS, **arguments)


def test_inspect_takes_the_items_of_an_array_together(data):
    text = data("inspect", "a.json", USERS)
    assert "/users: array; length 2\n" in text
    assert "/users/*/id: integer; 2 distinct; 1 to 2\n" in text
    assert "/users/*/tags: array; length 1; in 1 of 2\n" in text


def test_a_length_is_exact_when_the_items_are_sampled(data, monkeypatch):
    monkeypatch.setattr(shapes, "SAMPLED_PER_PATH", 3)
    text = data("inspect", "a.jsonl", '{"a": 1}\n' * 10)
    assert "root: array; length 10\n" in text
    assert text.endswith("/*/a: integer; 1 (sampled: first 3)")


@pytest.mark.parametrize(
    ("name", "content", "arguments", "expected"),
    [
        ("a", "[1, 2]", {}, "JSON,"),
        ("a.log", '{"a":1}\r\n\r\n{"a":2}', {}, "JSON Lines,"),
        ("a.json", '{\n  "a": 1\n}\n{\n  "a": 2\n}\n', {}, "JSON Lines,"),
        ("a.json", USERS.encode("utf-16"), {}, "JSON,"),
        ("a.txt", "a\tb\n1\t2\n", {}, "TSV,"),
        ("a.CSV", "[1,2]\n", {}, "CSV,"),
        ("a.csv", "[1,2]\n", {"format": "json"}, "JSON,"),
    ],
)
def test_the_format_is_the_arguments_else_the_names_else_the_contents(
    data, name, content, arguments, expected
):
    assert data("inspect", name, content, **arguments).startswith(expected)


@pytest.mark.parametrize(
    ("name", "content", "pointer", "expected"),
    [
        ("a.json", '{\r\n "a": [1,]}', "", "bad_json at line 2 column 10"),
        ("a.json", "{ // note\n}", "", "bad_json at line 1 column 3.*comments"),
        ("a.json", '["a\\q"]', "", "bad_json at line 1 column 4"),
        ("a.json", '{"a": [1, 2', "", "truncated at line 1 column 12"),
        ("a.json", '["abc', "", "truncated at line 1 column 2"),
        ("a.json", "[1] x", "", "trailing_data at line 1 column 5"),
        ("a.jsonl", '{"a":1}\n{"a":\n2}\n', "/1", "bad_json at line 2 column 6"),
        ("a.json", USERS, "/user", "no_such_pointer.*2 keys: users"),
        ("a.json", USERS, "/users/01", "no_such_pointer.*2 items"),
        ("a.json", USERS, "users", "bad_argument"),
        ("a.json", '{"a": 1, "a": 2}', "/a", "duplicate_key"),
        ("a.txt", "Some prose.\n", "", "unknown_format"),
    ],
)
def test_a_refusal_has_a_kind_and_a_position(data, name, content, pointer, expected):
    with pytest.raises(RefusalError, match=expected):
        data("select", name, content, pointer=pointer)


def test_validate_goes_on_after_a_bad_line(data):
    text = data("validate", "a.jsonl", '{"a":1}\n{"a":\n{"a":NaN}\n{"a":1,"a":2}\n{} x\n')
    for part in ("bad_json at line 2", "not_a_number x1 at line 3", "duplicate_key x1 at line 4"):
        assert part in text
    assert "bad_json at line 5" in text
    assert "3 good records (exact)" in text


def test_what_is_left_out_is_counted(data):
    content = json.dumps([{"text": "é" * 300_000, "list": list(range(2000))}])
    text = data("select", "a.json", content)
    assert "é…(300000 chars)" in text
    assert " more]}" in text


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | st.text('aé"\\\n', max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner),
    max_leaves=6,
)


@settings(WITH_SMALL_CHUNKS, max_examples=60)
@given(VALUES, st.sampled_from([None, 1]))
def test_a_value_survives_wherever_a_chunk_ends(data, small_chunks, value, indent):
    text = data("select", "a.json", json.dumps([value], indent=indent), format="json")
    assert json.loads(text.split("\n")[0]) == value


@WITH_SMALL_CHUNKS
@given(st.lists(st.sampled_from([*'[]{},:"\\1-.e \n', '"a"', "null", "[1,2]"]), max_size=12))
def test_it_accepts_what_the_standard_parser_does(data, small_chunks, pieces):
    content = "".join(pieces)
    try:
        json.loads(content)
    except ValueError:
        with pytest.raises(RefusalError):
            data("validate", "a.json", content, format="json")
    else:
        assert data("validate", "a.json", content, format="json").startswith("Valid.")


def test_a_bad_line_does_not_hide_the_good_ones(data):
    text = data("select", "a.jsonl", '{"a":1}\n{"a":oops}\n{"a":3}\n{"a":')
    assert text.startswith('{"a":1}\n{"a":3}\n')
    assert "bad_line x2 at line 2, line 4" in text


def test_inspect_names_a_key_that_it_did_not_meet(data):
    found = data("inspect", "a.json", '[{"id": 1}]', columns=["id", "nmae"])
    assert found.endswith("/*/id: integer; 1\nNothing shown has the key nmae.")
