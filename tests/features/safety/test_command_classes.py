import runpy

import pytest
from support.driver import REPOSITORY

from ketch.features.safety.shell import table
from ketch.features.safety.shell.syntax import analyse

EXAMPLES = [
    (line, risk)
    for row in [*table.load().command, *table.load().wrapper]
    for risk, lines in row.examples.items()
    for line in lines
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes").resolve()
    (folder / "src").mkdir()
    (folder / "a.txt").touch()
    return folder


@pytest.mark.parametrize(("line", "risk"), EXAMPLES)
def test_each_example_has_its_class(line, risk, folder):
    assert analyse(line, folder).risk.name.lower() == risk


def test_every_row_has_examples():
    assert all(row.examples for row in [*table.load().command, *table.load().wrapper])


def test_every_name_finds_its_own_row():
    for row in [*table.load().command, *table.load().wrapper]:
        for name in row.names:
            assert table.find(name.split())[0] is row, name


def test_everyday_lines_that_read_run_unasked_and_none_that_change(tmp_path):
    bench = runpy.run_path(str(REPOSITORY / "bench" / "commands.py"))
    standing = bench["sample_project"](tmp_path.resolve())
    reading, changing = bench["lines_of"]("reading"), bench["lines_of"]("changing")

    assert len(set(reading)) == len(set(changing)) == 200
    assert len(bench["unasked"](standing, reading)) >= 190
    assert bench["unasked"](standing, changing) == []
