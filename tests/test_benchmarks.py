"""The benchmarks themselves hold together."""

import re
import runpy

import pytest
from support.driver import REPOSITORY, require_program

BENCH = REPOSITORY / "bench"


def test_one_command_runs_every_benchmark_and_each_has_figures():
    benchmarks = runpy.run_path(str(BENCH / "all.py"))["BENCHMARKS"]
    scripts = [*BENCH.glob("*/__main__.py"), *BENCH.glob("*.py")]
    runnable = {
        str(path.relative_to(REPOSITORY)).removesuffix("/__main__.py")
        for path in scripts
        if "__main__" in path.name + path.read_text("utf-8")
    }
    assert set(re.findall(r"bench/[\w.]+", str(benchmarks))) == runnable - {"bench/all.py"}
    page = (REPOSITORY / "docs/benchmarks.md").read_text("utf-8")
    assert set(re.findall(r"`python bench/all.py ([a-z]+)`", page)) == set(benchmarks)


@pytest.mark.slow
def test_each_task_fails_until_it_is_solved(tmp_path):
    require_program("bwrap")
    checking = runpy.run_path(str(BENCH / "tasks/checking.py"))
    cases = checking["load"]()
    assert len(cases) == 20
    for name, case in cases.items():
        case.lay_out(project := tmp_path / name)
        assert not case.is_solved_in(project), name
        checking["confined"](project, "bash", "-c", case.solution)
        assert case.is_solved_in(project), name
