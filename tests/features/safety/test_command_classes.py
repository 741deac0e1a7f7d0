import pytest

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
