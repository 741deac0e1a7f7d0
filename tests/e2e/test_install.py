"""What users install works, outside the checkout."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.driver import REPOSITORY
from support.model import call

UV = str(Path(sys.executable).parent / "uv")
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.xdist_group("install")]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(UV, "build", "--quiet", "--wheel", "--out-dir", folder, REPOSITORY)
    (wheel,) = folder.glob("*.whl")
    run(UV, "venv", "--quiet", "--python", sys.executable, folder / "venv")
    # The checkout's settings would have every module of every dependency compiled.
    run(UV, "pip", "install", "--quiet", "--no-compile-bytecode", "-p", folder / "venv", wheel)
    return wheel, folder / "venv" / "bin" / "ketch"


def test_the_wheel_holds_every_data_file(installed):
    files = (path for path in (REPOSITORY / "src").rglob("*") if path.is_file())
    wanted = {str(path.relative_to(REPOSITORY / "src")) for path in files if path.suffix != ".pyc"}

    with zipfile.ZipFile(installed[0]) as wheel:
        assert wanted <= set(wheel.namelist())


def test_it_works_with_nothing_but_bash_on_the_path(installed, agent, model, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    agent.write("notes.txt", "a needle\n")
    model.script([call("Grep", pattern="needle"), call("Bash", command="echo hi")], "Found.")

    assert run(installed[1], "--yolo", "Search", cwd=agent.project) == "Found.\n"
    assert model.last.results == ["notes.txt\n1:a needle", "hi"]


def test_the_missing_extra_is_named(installed, agent):
    command = [installed[1], "--model", "local", "hi"]

    done = subprocess.run(command, cwd=agent.project, capture_output=True, text=True, input="")

    assert done.returncode == 2
    assert "pip install 'ketch[local]'" in done.stderr
