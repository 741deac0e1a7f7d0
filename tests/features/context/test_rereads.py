import subprocess

import pytest
from support.filling import reads, text_of
from support.model import call
from support.slash import play

TEXT = text_of("a", 1000)


def read(**more):
    return call("Read", file_path="a.txt", **more)


def glob():
    return call("Glob", pattern="*")


@pytest.fixture(autouse=True)
def _file(agent):
    agent.write("a.txt", TEXT)


def test_an_unchanged_file_is_a_pointer_and_asking_again_gives_the_text(agent, model):
    agent.tools(read(), glob(), read(), read())
    first, _, pointer, again = model.last.results
    assert pointer.startswith("[Unchanged")
    assert "\n" not in pointer
    assert again == first


def test_a_pointer_still_counts_as_a_read_for_write(agent):
    write = call("Write", file_path="a.txt", content="new\n")
    assert not agent.tools(read(), read(), write)[-1].is_error


def test_a_small_change_is_a_diff_that_rebuilds_the_file(agent, model, tmp_path):
    def change(line):
        return call("Bash", command=f"sed -i 's/a line {line}\\./changed./' a.txt")

    agent.tools(read(), change(7), read(), change(30), read())

    heading, _, diff = model.last.results[-1].partition("\n")
    assert heading.startswith("[Changed")
    old = tmp_path / "old.txt"
    old.write_text(TEXT)
    patch = f"--- a/old.txt\n+++ b/old.txt\n{diff}\n"
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    assert old.read_text() == (agent.project / "a.txt").read_text()


def test_a_large_change_is_the_text(agent, model):
    agent.tools(read(), call("Bash", command="sed -i s/line/row/ a.txt"), read())
    assert model.last.results[-1].startswith("a row 0")


def test_another_page_is_not_a_repeat(agent, model):
    agent.tools(read(limit=20), read(offset=21, limit=20), read(limit=20))
    assert [each.startswith("[Unchanged") for each in model.last.results] == [False, False, True]


def test_a_resume_remembers_what_was_read(agent, model):
    agent.tools(read())
    agent.tools(read(), resume=True)
    assert model.last.results[-1].startswith("[Unchanged")


def test_once_cleared_it_is_the_text_again(agent, model, window):
    window(20_000)
    agent.tools(read(), *reads(agent, 14), read())
    assert model.last.results[0].startswith("[Cleared")
    assert model.last.results[-1].startswith("a line 0")


@pytest.mark.parametrize("command", ["/compact", "/undo"])
def test_once_summarised_or_undone_it_is_the_text_again(agent, model, command):
    agent.settings(compactKeepN=0)
    model.script("zero", read(), "one", read(), "two")
    play(agent, "begin", "go", command, "again")
    assert model.last.results[-1].startswith("a line 0")


def test_the_read_that_a_recent_pointer_leans_on_is_not_cleared(agent, model, window):
    window(20_000)
    others = reads(agent, 14)
    agent.tools(read(), *others[:10], read(), *others[10:])
    assert model.last.results[1].startswith("[Cleared")
    assert model.last.results[0].startswith("a line 0")


def test_it_can_be_switched_off(agent, model):
    agent.tools(read(), read(), settings={"shortRereads": False})
    assert model.last.results[0] == model.last.results[1]


@pytest.mark.parametrize("damage", ["echo oops > a.txt", "rm a.txt"])
def test_a_file_that_was_short_or_gone_at_the_last_read_is_not_unchanged(agent, model, damage):
    agent.write("copy.txt", TEXT)
    restore = call("Bash", command="cp copy.txt a.txt")
    agent.tools(read(), call("Bash", command=damage), read(), restore, read())
    assert model.last.results[-1].startswith("a line 0")


def test_the_pointer_for_a_first_page_does_not_speak_for_the_whole_file(agent, model):
    agent.write("a.txt", text_of("a", 20_000))
    agent.tools(read(), call("Bash", command="sed -i 's/line 999/LINE 999/' a.txt"), read())
    assert model.last.results[-1].startswith("[Unchanged in the lines that this same Read")


def test_a_summary_warns_that_a_kept_pointer_may_have_lost_its_read(agent, model):
    agent.settings(compactKeepN=3)
    model.script(read(), *reads(agent, 3), read(), "one", read(), "two")
    play(agent, "go", "/compact", "again")
    pointer, again = model.last.results
    assert pointer.startswith("[Unchanged")
    assert "Read that file again" in model.last.user_text
    assert again.startswith("a line 0")
