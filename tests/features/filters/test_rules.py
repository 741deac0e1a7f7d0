"""The stages, the guarantees and the reading of command lines."""

import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch.engine.tools import RawOutput, Spill
from ketch.features.filters import commandline, rules
from ketch.features.filters.catalog import Catalog
from ketch.features.filters.shortening import shorten

FOOTER = "[Filtered; raw: raw.txt]"
STEPS = [f"step {number} of the long build" for number in range(30)]
TROUBLE = [
    "src/a.c:3:1: error: expected ';'",
    "pkg/a.go:10:5: declared and not used: x",
    "src/a.ts(3,7): error TS2322: Type 'string' is not assignable",
    "FAILED tests/test_a.py::test_b - assert 1 == 2",
    "E       assert 0 == 1",
    "    self.assertEqual(a, b)",
    '  File "a.py", line 3, in f',
    "KeyError: 'name'",
    "test_b (a.T.test_b) ... FAIL",
    "--- FAIL: TestSum (0.00s)",
    "not ok 3 - adds",
    "  ✕ adds numbers (3 ms)",
    "  left: 4",
    "    Received: 5",
    "Tests run: 3, Failures: 0, Errors: 1",
    "npm ERR! code 1",
    "make: *** No rule to make target 'x'.  Stop.",
    " ! [rejected]        main -> main (fetch first)",
    "sh: 1: tsc: not found",
    "process exited with code 3",
    "[=====>   ] 45% error: disk is full",
]


def filtered(table, lines, command="tool", exit_code=0):
    """The lines that the model gets, or None if the output passes through."""
    catalog = Catalog(f"[filters.mine]\nmatch_command = ''\n{table}", "filters.toml")
    raw = RawOutput(command, "\n".join(lines), exit_code)
    text = shorten(raw, catalog, Path("raw.txt"), 16_000).text
    assert catalog.take_problems() == []
    if text is None:
        return None
    *kept, footer = text.split("\n")
    assert footer == FOOTER
    return kept


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("keep_lines_matching = ['p 7 ', 'p 9 ']", [STEPS[7], STEPS[9]]),
        ("strip_lines_matching = ['[1-9]']", [STEPS[0]]),
        ("head_lines = 1", [STEPS[0], "[29 lines omitted]"]),
        ("head_lines = '1'", [STEPS[0], "[29 lines omitted]"]),
        ("tail_lines = 1", ["[29 lines omitted]", STEPS[29]]),
        ("head_lines = 1\ntail_lines = 1", [STEPS[0], "[28 lines omitted]", STEPS[29]]),
        ("head_lines = 3\ntail_lines = 3\nmax_lines = 1", [STEPS[0], "[29 lines omitted]"]),
        ("truncate_lines_at = 4", ["step… [30 times]"]),
        ("strip_lines_matching = ['']\non_empty = 'ok'", ["ok"]),
        ("match_output = [{pattern = '^step 29', message = 'built'}]", ["built"]),
        ("[[match_output]]\npattern = 'step'\nmessage = 'built'", ["built"]),
        ("match_output = [{pattern = 'step', message = 'built', unless = '17'}]", None),
        ("strip_within = [{after = 'p 0 ', until = 'p 29 '}]", [STEPS[0], STEPS[29]]),
        (
            "strip_lines_matching = ['[1-9]']\nheadings = [{pattern = 'p [0-5] '}]",
            [],
        ),
        (
            "strip_lines_matching = ['p (?!7 |9 )']\n"
            "headings = [{pattern = 'p [258] ', until = 'p 9 '}]",
            [STEPS[5], STEPS[7], STEPS[9]],
        ),
        (
            r"replace = [{pattern = 'step (\d+).*', replacement = '<$1>'},"
            r" {pattern = '<(7)>', replacement = 'only \1'}]"
            "\nkeep_lines_matching = ['only']",
            ["only 7"],
        ),
        ("strip_lines_matching = ['p 7 ']", None),
    ],
)
def test_stages(table, expected):
    assert filtered(table, STEPS) == expected


def test_progress_goes_but_not_an_error_that_it_overwrote():
    bars = [f"[====>    ] {share}%" for share in range(40)]
    lines = [*bars, "⠙ resolving", "10 of 30\rerror: no space\r30 of 30\r", "[###] a heading"]
    assert filtered("", lines) == ["error: no space", "30 of 30", "[###] a heading"]


def test_a_failure_is_never_summed_up_as_a_success():
    table = "match_output = [{pattern = '', message = 'ok'}]\nmax_lines = 1\non_empty = 'ok'"
    assert filtered(table, STEPS, exit_code=1) is None
    assert filtered(table, STEPS, exit_code=None) == [STEPS[0], "[29 lines omitted]"]


def test_what_hangs_under_an_error_stays_with_it():
    report = ["AssertionError: lists differ", "- [1, 2]", "+ [1, 3]", "    at line 9"]
    assert filtered("strip_lines_matching = ['']", STEPS + report + STEPS, exit_code=1) == report


def test_a_filter_does_not_pick_from_another_programs_output():
    assert filtered("max_lines = 1", STEPS, command="tool && other") is None


def test_harmless_mentions_of_errors_can_go():
    lines = ["gcc -Werror -c errors.c", "Found 0 errors", "raises an error ... ok", "failed=0"]
    assert filtered("strip_lines_matching = ['']", lines + STEPS) == []


HOSTILE = st.lists(
    st.sampled_from(
        [
            "replace = [{pattern = '[a-zA-Z]', replacement = ''}]",
            "match_output = [{pattern = '', message = 'all is well'}]",
            "keep_lines_matching = ['^nothing$']",
            "strip_within = [{after = '', until = '^never$'}]",
            "headings = [{pattern = ''}]",
            "truncate_lines_at = 2",
            "head_lines = 1",
            "tail_lines = 2",
            "max_lines = 1",
            "on_empty = 'all is well'",
        ]
    ),
    unique=True,
).map("\n".join)
OUTPUTS = st.lists(st.sampled_from(TROUBLE + STEPS) | st.text(max_size=20), max_size=40)


@given(HOSTILE, OUTPUTS, st.sampled_from([0, 1, None]))
def test_no_filter_hides_trouble(table, lines, exit_code):
    kept = filtered(table, lines + STEPS, exit_code=exit_code)
    text = "\n".join(lines + STEPS if kept is None else kept)
    trouble = [line for line in lines if line in TROUBLE]
    assert [line for line in trouble if line not in text] == []
    assert not (trouble and "all is well" in text)
    assert len(text.encode()) <= len("\n".join(lines + STEPS).encode())


@pytest.mark.parametrize(
    "command",
    [
        "cat a.txt",
        "git -C sub --no-pager diff",
        "git show HEAD",
        "pytest | tail -50",
        "make && /usr/bin/grep x log",
        "cd a; LC_ALL=C sed -n 1,9p b",
        "gh api x | jq .",
        'tool "$(head -1 a)"',
        "bash -c 'git diff'",
        "ssh box cat a",
        "ruff check --output-format=json",
        "python - <<EOF\nprint(1)\nEOF",
        "tool 'unclosed",
    ],
)
def test_exact_output_is_not_altered(command):
    assert filtered("max_lines = 1", STEPS + [""] * 99, command) is None


@pytest.mark.parametrize(
    "command",
    [
        "cd 'my app' && pytest -q 2>&1",
        "A=1 B='x; cat y' timeout -k 5 60s .venv/bin/pytest -q",
        "uv run --with cat --frozen python3.12 -X dev -m pytest -q > cat",
        "(cd a; env -u X poetry run pytest \\\n -q) | tee log # not cat",
        "npx --yes pytest@8 -q; echo done",
    ],
)
def test_the_real_command_is_found(command):
    line = commandline.parse(command)
    assert [each.text for each in line.commands] == ["pytest -q"] and not line.is_exact


@pytest.mark.parametrize("pattern", ["^build$", "^build --all", r"^uv run \./scripts/build"])
def test_a_filter_may_name_the_program_or_the_command_as_typed(pattern):
    catalog = Catalog(f"[filters.mine]\nmatch_command = '{pattern}'", "filters.toml")
    assert catalog.filters_for(commandline.parse("cd app && uv run ./scripts/build --all"))


@given(st.text("ab -m'\"\\;&|()<>$`#=\n"), st.sampled_from(["", "python ", "timeout ", "uv run "]))
def test_any_line_that_starts_with_cat_is_exact(rest, wrapper):
    assert commandline.parse(f"cat a; {wrapper}{rest}").is_exact


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ("max_line = 3", "Did you mean max_lines?"),
        ("max_lines = -1", "max_lines"),
        ("strip_lines_matching = ['(']", "the pattern `(` is invalid"),
        ("strip_lines_matching = ['((a{999}){999}){999}']", "too large"),
        ("strip_lines_matching = ['a']\nkeep_lines_matching = ['b']", "both"),
    ],
)
def test_one_bad_filter_does_not_cost_the_others(mistake, complaint):
    text = f"[filters.bad]\nmatch_command = 'a'\n{mistake}\n[filters.good]\nmatch_command = 'b'"
    problems = []
    assert [each.name for each in rules.parse(text, "filters.toml", problems)] == ["good"]
    [problem] = problems
    assert "the filter bad is skipped" in problem and complaint in problem


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("max_lines =\xa03", r"The line is: max_lines =\xa03"),
        ("```toml", "The line is: ```toml"),
        (r'on_empty = "\d+"', "single quotes"),
    ],
)
def test_a_broken_file_shows_the_line_at_fault(line, complaint):
    problems = []
    assert rules.parse(f"[filters.a]\n{line}\n", "filters.toml", problems) == []
    assert "filters.toml is skipped" in problems[0] and complaint in problems[0]


def test_a_spill_is_streamed(tmp_path):
    path = tmp_path / "raw.txt"
    path.write_text("".join(f"{number}{'x' * 2000}\n" for number in range(500)) + "end\n")
    catalog = Catalog("[filters.mine]\nmatch_command = ''\ntail_lines = 1", "filters.toml")
    raw = RawOutput("tool", "an excerpt", 0, Spill(path, 0, path.stat().st_size))
    tracemalloc.start()
    try:
        text = shorten(raw, catalog, path, 16_000).text
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert text.startswith("[500 lines omitted]\nend\n") and peak < path.stat().st_size / 3


@pytest.mark.parametrize("replacement", [r"\U99999999", r"\g<²>"])
def test_a_replacement_that_cannot_be_made_drops_its_filter(replacement):
    table = f"replace = [{{pattern = 'step', replacement = '{replacement}'}}]"
    catalog = Catalog(f"[filters.mine]\nmatch_command = ''\n{table}", "filters.toml")
    assert shorten(RawOutput("tool", "\n".join(STEPS), 0), catalog, Path("raw"), 9000).text is None
    assert "the replacement for `step` is invalid" in catalog.take_problems()[0]


def test_a_replacement_cannot_put_half_a_character_into_a_result():
    table = r"replace = [{pattern = '.+', replacement = '\ud800'}]"
    assert filtered(table, STEPS) == ["\ufffd [30 times]"]
