"""What each release stored still opens whole. `scripts/write_home.py` makes the archives."""

import json
import subprocess
from pathlib import Path

import pytest
from support.cast import LEAD, Cast
from support.driver import require_program
from support.homes import Mounted
from support.model import call

ARCHIVES = sorted((Path(__file__).parent / "homes").glob("*.tar.gz"))


@pytest.fixture
def model_type():
    return Cast


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def there(request, tmp_path, model, monkeypatch):
    require_program("bwrap")
    monkeypatch.delenv("ANTHROPIC_API_KEY")  # so that the stored one is needed
    subprocess.run(["tar", "-xzf", request.param, "-C", tmp_path], check=True)
    return Mounted(tmp_path)


@pytest.fixture
def expected(there):
    return json.loads((there.folder / "expected.json").read_text())


def cut_to(old, new):
    """The new value without the keys that later releases added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def session_titled(expected, title):
    return next(each["id"] for each in expected["views"]["session list"] if each["title"] == title)


def test_everything_is_shown_as_it_was(there, expected):
    for view, old in expected["views"].items():
        assert cut_to(old, there.shown(*view.split())) == old, view


def test_a_session_goes_on_with_the_same_prefix_and_can_be_undone(there, expected, model):
    (output,) = there.home.glob("outputs/*/*.txt")
    stored = f"/srv/{output.relative_to(there.folder)}"
    model.play(LEAD, call("Read", file_path=stored, offset=2500, limit=1), "Still here.")

    assert there.ketch("-c", "And now?") == "Still here.\n"
    old = expected["last request"]
    assert json.loads(json.dumps(model.last.blocks[: len(old)])) == old
    assert "2500" in model.last.results[-1]

    there.ketch("session", "rewind", "--turn", "1", "--yes")
    assert (there.project / "cart.py").read_text() == "TAX = 0.1\n"


def test_a_summary_still_stands_for_what_it_replaced(there, expected, model):
    model.play(LEAD, "Yes.")
    there.ketch("-r", session_titled(expected, "What is this project?"), "Sure?")

    assert "They asked what the shop is." in model.last.user_text
    assert b"It is a shop." not in model.last.raw_body


def test_a_members_work_can_still_be_merged(there, expected, model):
    model.play(LEAD, call("MergeWork", name="writer"), "Merged.")
    there.ketch("--yolo", "-r", session_titled(expected, "Have the notes written"), "Merge")

    assert (there.project / "NOTES.md").read_text() == "Tax is due.\n"
