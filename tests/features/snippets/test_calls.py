import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch.config.settings import Snippet
from ketch.engine.syntax import grammar_of
from ketch.errors import ToolError
from ketch.features.snippets import calls
from ketch.features.snippets.expansion import Site, expand

FAMILIES = st.sampled_from(["go", "python", "rust", "script", None])
SITES = st.sampled_from([Site(grammar_of(Path(f"a.{e}"))) for e in ("go", "py", "rs", "tsx", "md")])
STRINGS = st.text("a é,()[]{}<>'\"`\\\n~", max_size=8).map(json.dumps)
ATOMS = st.sampled_from(["a", "é", "1 < 2", "x => y", "','", "')'", "~other(1, 2)"]) | STRINGS


def bracketed(inner):
    def wrap(brackets, items):
        return f"f{brackets[0]}{', '.join(items)}{brackets[1]}"

    return st.builds(wrap, st.sampled_from(["()", "[]", "{}"]), st.lists(inner, max_size=3))


ARGUMENTS = st.lists(st.recursive(ATOMS, bracketed, max_leaves=6), max_size=4)
PIECES = ["~s(", "~t(", *"()[]{}<>,'\"`\\#\n\t aé😀", "//", "\r\n", '"""', "{{.a}}", "def f():"]
NOISE = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
SNIPPETS = {"s": Snippet("s", 'g("{{.a}}")\n  {{.result}} = {{.a}}', ["a"])}


@given(ARGUMENTS, st.sampled_from([",", ", ", " ,\n\t"]), FAMILIES, NOISE)
def test_arguments_come_back_as_they_were_written(arguments, comma, family, tail):
    written = f"~s({comma.join(arguments)})"
    call = calls.find(f"x = {written}\n{tail}", {"s"}, family)[0]
    assert (call.problem, call.start, call.end) == ("", 4, 4 + len(written))
    assert calls.split(call.inside, family) == arguments


@given(NOISE, SITES)
def test_any_text_expands_or_is_refused_with_a_reason(text, site):
    with contextlib.suppress(ToolError):
        expansion = expand(text, site, SNIPPETS)
        assert expansion.used or expansion.text == text
        assert expansion.text.startswith(text.partition("~s(")[0])


@given(NOISE, SITES)
def test_unknown_names_pass_through(text, site):
    text = text.replace("~s(", "~u(")
    assert expand(text, site, SNIPPETS).text == text


@pytest.mark.parametrize(
    ("family", "arguments"),
    [
        ("rust", ["&'a str", "&'b str", 'r#"a", ")"#']),
        ("go", ["`a\\`", "`,\n)`"]),
        ("python", ["f'{a}, )'", '"""a", (\n"""', "r'''(',\n'''"]),
        ("script", ["`${a}, \\`)`", "'a, b'"]),
        (None, ["don't", "http://a/b", "won't"]),
    ],
)
def test_each_language_has_its_own_strings(family, arguments):
    (call,) = calls.find(f"~s({', '.join(arguments)},)", {"s"}, family)
    assert calls.split(call.inside, family) == arguments


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("~s(a", "not closed"),
        ("~s([a)", r"a \) where a \] is due"),
        ("~s(~s(a))", "do not nest"),
        ("~s(" + "(" * 100, "64 deep"),
        ("~s(" + "a" * 30_000 + ")", "20,000 characters"),
        ("~s(a)\n" * 201, "more than 200"),
        ("\n~s(a, b)", r"line 2 .* ~s\(a\), and was given 2 arguments"),
    ],
    ids=range(7),
)
def test_a_malformed_call_says_what_is_wrong(text, reason):
    with pytest.raises(ToolError, match=reason):
        expand(text, Site(None), SNIPPETS)


@pytest.mark.parametrize(
    ("family", "piece"), [(None, '"\\'), (None, "'\\"), ("script", "`\\"), ("rust", ' r#"')]
)
def test_calls_with_unclosed_strings_do_not_hang(family, piece):
    found = calls.find(f"~s({piece * (19_000 // len(piece))}\n" * 20, ["s"], family)
    assert len(found) == 20 and all(call.problem for call in found)
