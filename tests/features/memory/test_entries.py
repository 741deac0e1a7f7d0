import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ketch.errors import UsageError
from ketch.features.memory import entries
from ketch.features.memory.entries import Entry

LINES = st.text("ab é:#-,[]{}'\"\\|>*&!%@`?3😀", min_size=1, max_size=8) | st.sampled_from(
    ["no", "~"]
)
TEXTS = LINES.map(entries.as_line).filter(bool)


def parsed(header, body=""):
    return entries.parse(f"---\n{header}\n---\n{body}", "a.md", "a", "project", 86_400)


@given(TEXTS, st.lists(TEXTS, max_size=3), st.lists(TEXTS, min_size=1, max_size=3))
def test_what_is_written_reads_the_same_to_ketch_and_to_yaml(description, tags, facts):
    fields = {"description": description, "tags": tags, "facts": facts}
    entry = Entry(name="a", updated_at="2026-01-02T03:04:05Z", **fields)
    text = entries.render(entry)
    assert entries.parse(text, "a.md", "a", "project", 0) == entry
    assert fields.items() <= yaml.safe_load(text.removesuffix("---\n")).items()


@pytest.mark.parametrize(
    ("header", "facts"),
    [
        (
            "facts:\n  - Note: port 80 # not 443\n  - 007\n  - no",
            ["Note: port 80 # not 443", "007", "no"],
        ),
        ("Facts:\n- 'It''s: here'\n-Tight\n\t* \"a\" b", ["It's: here", "Tight", '"a" b']),
        (
            "facts:\n  - Over two\n    lines\n\n  - >\n    Folded\n    too",
            ["Over two lines", "Folded too"],
        ),
        ('facts: ["a, b", c]', ["a, b", "c"]),
        ("facts: Just one, really", ["Just one, really"]),
    ],
)
def test_facts_are_text_however_they_were_typed(header, facts):
    assert parsed(header).facts == facts


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-03-04", "2026-03-04T00:00:00Z"),
        ("2026-03-04 10:00+02:00", "2026-03-04T08:00:00Z"),
        ("soon", "1970-01-02T00:00:00Z"),
    ],
)
def test_a_time_is_brought_to_utc_or_else_is_the_files(written, meant):
    assert parsed(f"updated_at: {written}\nfacts: a").updated_at == meant


def test_a_rewrite_keeps_other_keys_comments_and_the_text_below():
    entry = parsed("# mine\nowner:\n  team: a\ntags: x, y\nfacts:\n  - one", "Why: because.")
    text = entries.render(entry)
    assert "# mine\nowner:\n  team: a\n" in text and text.endswith("---\nWhy: because.\n")
    assert entries.parse(text, "a.md", "a", "project", 0) == entry


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("facts:\n  - a\nfacts:\n  - b", "given twice"),
        ("<<<<<<< HEAD\nfacts: a", "neither a key"),
        ("facts: [a, b", "no closing"),
        ("name: a", "holds no facts"),
    ],
)
def test_a_broken_one_has_its_cause_named(header, cause):
    with pytest.raises(UsageError, match=cause):
        parsed(header)
