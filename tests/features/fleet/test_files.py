import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch.config.paths import Paths
from ketch.engine.worktrees import Worktree
from ketch.errors import UsageError
from ketch.features.fleet import tasks_file
from ketch.features.fleet.jobs import JobResult, Task, name_of
from ketch.features.fleet.results_file import ResultsFile

GOOD = '{"id": "a", "prompt": "café"}'


@pytest.fixture
def paths(tmp_path):
    return Paths.discover(tmp_path, {"KETCH_HOME": str(tmp_path / "home")})


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_tasks_are_read_as_people_save_them(tmp_path, codec, newline):
    lines = [GOOD, "", '  {"id": 7, "prompt": "b", "agent": null, "until": ""} ']
    (tmp_path / "t").write_bytes(newline.join(lines).encode(codec))
    assert tasks_file.read(tmp_path / "t") == [Task("a", "café"), Task(7, "b")]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("{oops", "not JSON"),
        ("1", "no object"),
        ("[", "starts an array"),
        ('{"id":' * 100_000, "nested too deeply"),
        ('{"id": "b"}', "no prompt"),
        ('{"id": " ", "prompt": "x"}', "no id"),
        ('{"id": true, "prompt": "x"}', r"\$.id"),
        ('{"id": "b", "prompt": 3}', r"\$.prompt"),
        ('{"id": "b", "prompt": "x", "untl": "y"}', "Did you mean.*until"),
        ('{"id": "b", "prompt": "x", "until": " "}', "blank"),
        (GOOD, "on line 1 too"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_is_named(line, complaint):
    with pytest.raises(UsageError, match=f"t, line 3: .*{complaint}"):
        tasks_file.parse(f"{GOOD}\n\n{line}\n", "t")


def test_spaces_around_a_name_do_not_count():
    line = '{"id": 1, "prompt": " p ", "model": " haiku ", "agent": " "}'
    assert tasks_file.parse(line, "t") == [Task(1, " p ", model="haiku")]


@given(st.text(min_size=1).filter(str.strip), st.booleans())
def test_any_prompt_is_read_as_written(prompt, is_escaped):
    line = json.dumps({"id": 1, "prompt": prompt}, ensure_ascii=is_escaped)
    assert tasks_file.parse(line, "t") == [Task(1, prompt)]


@given(st.text("aA-_./ é", max_size=50), st.text("aA-_./ é", max_size=50))
def test_different_ids_get_different_valid_names(one, other):
    names = [name_of("b01234567", each) for each in (one, other)]
    assert (names[0].lower() == names[1].lower()) == (one == other)
    if one:
        assert Worktree.named(names[0], Paths.discover(".", {})).name == names[0]


def test_a_results_file_cut_at_any_byte_keeps_its_whole_lines(tmp_path, paths):
    both = [JobResult(name, "b01234567", outcome="done", result="é") for name in "ab"]
    first, second = (msgspec.json.encode(each) + b"\n" for each in both)
    path = tmp_path / "results"
    for size in range(0, len(second), 3):
        path.write_bytes(first + second[:size])
        with ResultsFile.open(path, paths) as results:
            assert results.is_done("a")
            if not results.is_done("b"):
                results.add(both[1])
        assert path.read_bytes() == first + second


@pytest.mark.parametrize("content", [GOOD, '{"id":"a","prompt":"b"}', "My notes\n"])
def test_a_file_that_holds_no_results_is_left_as_it_is(tmp_path, paths, content):
    (path := tmp_path / "results").write_text(content)
    with (
        pytest.raises(UsageError, match="line 1: that is no result"),
        ResultsFile.open(path, paths),
    ):
        pass
    assert path.read_text() == content


def test_a_batch_lasts_as_long_as_its_results_file(tmp_path, paths):
    def batch():
        with ResultsFile.open(tmp_path / "results", paths) as results:
            return results.batch

    first = batch()
    assert batch() == first
    (tmp_path / "results").unlink()
    assert batch() != first
