"""What undo puts back, what it leaves alone, and what it owns up to."""

import os
import shutil

import pytest
from support.model import call
from support.turns import only

from ketch.events import Notice
from ketch.features.checkpoints import baseline
from ketch.features.checkpoints.contents import MAX_FILE_BYTES


def bash(command):
    return call("Bash", command=command)


def saving(agent, name, content, then):
    """A step before which the person saves a file."""

    def step(_request):
        agent.write(name, content)
        return then

    return step


def huge(agent, name):
    os.truncate(agent.write(name, ""), MAX_FILE_BYTES + 1)


def contents(past):
    return {path: state[1].decode() for path, state in past.tree().items() if state}


def test_the_persons_edits_between_calls_and_after_the_turn_are_kept_and_listed(agent, past):
    for name in ("agents", "between", "after", "theirs"):
        agent.write(name, "old\n")
    agent.tools(
        bash("echo 1 | tee -a agents between after"),
        saving(agent, "between", "mine\n", bash("echo 2 >> between")),
        saving(agent, "theirs", "mine\n", bash("echo 3 >> agents")),
        saving(agent, "their new", "mine\n", bash("touch new")),
    )
    agent.write("after", "mine\n")
    undo = past.undo()

    mine = dict.fromkeys(("between", "after", "theirs", "their new"), "mine\n")
    assert contents(past) == {"agents": "old\n"} | mine
    assert undo.kept == ["after", "between"]
    assert "  keep    after (edited since)" in undo.lines()


def test_the_persons_edit_to_a_new_file_survives_the_agents_rename(agent, past):
    agent.tools(bash("echo draft > a"), saving(agent, "a", "mine", bash("mv a b")))

    assert past.undo().kept == ["a"]
    assert contents(past) == {"a": "mine"}


def test_a_renamed_file_stays_if_its_old_name_is_taken(agent, past):
    agent.write("a", "first\n")
    agent.tools(bash("mv a b"), bash("echo more >> b"), bash("mv b c; touch other"))
    agent.write("a", "mine")
    undo = past.undo()

    assert contents(past) == {"a": "mine", "c": "first\nmore\n"}
    assert "  keep    c (may be the only copy)" in undo.lines()


def test_a_file_saved_while_the_plan_is_on_show_is_kept(agent, past):
    agent.write("a", "old")
    agent.tools(bash("mv a b"))
    undo = past.undo(meanwhile=lambda: agent.write("a", "mine"))

    assert (undo.kept, undo.spared) == (["a"], ["b"])
    assert contents(past) == {"a": "mine", "b": "old"}


def test_undo_does_not_write_through_a_link_that_the_person_made(agent, past, tmp_path):
    agent.write("d/a", "old")
    agent.tools(bash("rm d/a"))
    (agent.project / "d").rmdir()
    (agent.project / "d").symlink_to(tmp_path / "user")

    assert past.undo().failed == ["d/a: its folder has become a link"]
    assert not (tmp_path / "user/a").exists()


def test_hard_links_are_kept_after_an_edit_and_split_after_ln(agent, past):
    for name in ("a", "b", "edited"):
        agent.write(name, name)
    (agent.project / "twin").hardlink_to(agent.project / "edited")
    before = past.tree()
    agent.tools(bash("ln -f a b"), call("Edit", file_path="edited", old_string="it", new_string=""))
    past.undo()

    assert past.tree() == before


def test_gits_own_data_is_untouched(agent, past):
    agent.write("a", "committed")
    past.git("add", "a")
    past.git("commit", "-qm", "First")
    agent.write("a", "stashed")
    past.git("stash", "-q")
    agent.write("a", "staged")
    past.git("add", "a")
    past.git("branch", "other")
    agent.write("a", "unstaged")
    before = past.tree(agent.project / ".git")
    agent.tools(bash("echo new | tee a b"))
    past.undo()

    assert contents(past) == {"a": "unstaged"}
    assert past.tree(agent.project / ".git") == before


def test_bytes_come_back_whatever_gitattributes_say(agent, past):
    agent.write(".gitattributes", "* text=auto eol=lf ident filter=x\n")
    agent.write("d/.gitattributes", "* text eol=crlf working-tree-encoding=UTF-16\n")
    past.git("config", "filter.x.clean", "touch filtered; cat")
    for name in ("a", "d/a"):
        agent.write(name, b"$Id: kept $\r\nmixed\nends\r")
    before = past.tree()
    agent.tools(bash("find . -name a -delete"))
    assert "a" not in past.tree()
    past.undo()

    assert past.tree() == before


def test_odd_names_come_back_and_show_on_one_line(agent, past):
    names = ["-rf", "a\nb", "é ü", "100%41", '"q"', "*", ":(top)x", "b\\s", "\x1b[2J", "bad\udcff"]
    for name in names:
        agent.write(f"d/{name}", "x")
    before = past.tree()
    agent.tools(bash("find d -type f -exec mv {} {}.new ';'"))
    lines = past.undo().lines()

    assert past.tree() == before
    shown = {"d/a\\nb", "d/100%41", "d/\\x1b[2J", "d/bad\\xff"}
    assert {f"  restore {name}" for name in shown} <= set(lines)


def test_files_in_nested_repositories_are_covered(agent, past):
    for name in ("inner", "inner/deeper"):
        past.git("init", "-q", name)
        agent.write(f"{name}/a", "old")
    before = past.tree()
    agent.tools(bash("find . -name a -exec mv {} {}.new ';'"))
    assert past.tree() != before
    past.undo()

    assert past.tree() == before


def test_ignored_files_are_covered_if_named_or_tracked_and_the_rest_is_said(agent, past):
    agent.write(".gitignore", "*.log\n")
    for name in ("edited", "named", "tracked", "other"):
        agent.write(f"{name}.log", "old")
    past.git("add", "-f", "tracked.log")
    agent.tools(
        call("Edit", file_path="edited.log", old_string="old", new_string="new"),
        call("Write", file_path="written.log", content="new"),
        bash("rm named.log; find . -name '[to]*.log' -delete"),
    )
    undo = past.undo()

    assert set(past.tree()) == {".gitignore", "edited.log", "named.log", "tracked.log"}
    assert contents(past)["edited.log"] == "old"
    assert "ignored files" in undo.not_covered[-1]


def test_a_file_that_stops_being_ignored_is_not_taken_for_new(agent, past):
    agent.write(".gitignore", ".env\n")
    agent.write(".env", "mine")
    agent.tools(bash("rm .gitignore"))
    past.undo()

    assert contents(past) == {".gitignore": ".env\n", ".env": "mine"}


def test_a_write_outside_the_project_is_undone_with_its_folders(agent, past, tmp_path):
    agent.tools(call("Write", file_path=str(tmp_path / "out/side/a"), content="x"))
    assert (tmp_path / "out/side/a").exists()
    past.undo()

    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "line", ["mv ../only here", "cp -p ../only here; rm ../only", "ls ../on* | xargs -I_ mv _ here"]
)
def test_a_file_moved_in_from_outside_is_not_deleted(agent, past, line):
    agent.write("../only", "precious")
    agent.tools(bash(line))
    undo = past.undo()

    assert contents(past) == {"here": "precious"}
    assert undo.not_covered[0].startswith("here: ")


def test_huge_files_are_named_only_if_they_changed_and_what_is_left_of_one_stays(agent, past):
    for name in ("grown", "packed", "idle"):
        huge(agent, name)
    agent.tools(bash("echo x >> grown; touch new"), bash("gzip -1 packed"))
    undo = past.undo()

    assert {path.name for path in agent.project.glob("[!.]*")} == {"grown", "idle", "packed.gz"}
    assert undo.not_covered[:2] == ["grown: it is over 10 MB", "packed: it is over 10 MB"]
    assert "idle" not in str(undo.not_covered)


def test_calls_that_only_read_take_no_snapshot(agent):
    agent.write("a", "x")
    agent.tools(call("Read", file_path="a"), bash("ls; cat a | wc -l"))

    assert not (agent.home / "checkpoints").exists()


def test_many_files_are_packed_and_come_back(agent, past):
    for number in range(250):
        agent.write(f"d/{number}", str(number))
    before = past.tree()
    agent.tools(bash("rm -r d"))
    past.undo()

    assert past.tree() == before


def test_a_failed_snapshot_is_reported_and_no_older_one_is_used(agent, past):
    agent.write("a", "first")

    def damage(_request):
        (index,) = agent.home.glob("checkpoints/shadows/*/index")
        index.write_text("damaged")
        return bash("find . -name a -exec sed -i s/second/third/ {} +")

    events = agent.turn(bash("printf second > a"), damage, bash("touch later"), "done")
    undo = past.undo()

    assert "A snapshot failed" in only(events, Notice)[-1].text
    assert contents(past) == {"a": "third"}  # and the snapshot after it worked again
    assert "its snapshot failed" in undo.not_covered[0]


def test_a_project_that_is_too_large_is_reported_once_and_edits_stay_covered(
    agent, past, monkeypatch
):
    monkeypatch.setattr(baseline, "MAX_FILES", 1)
    agent.write("a", "old")
    agent.write("b", "old")
    edit = call("Edit", file_path="a", old_string="old", new_string="new")
    events = agent.turn([bash("touch c"), bash("touch d"), edit], "done")
    undo = past.undo()

    assert [".gitignore" in notice.text for notice in only(events, Notice)] == [True]
    assert contents(past)["a"] == "old"
    assert sum("its snapshot failed" in gap for gap in undo.not_covered) == 2


def test_undo_needs_no_shadow(agent, past):
    agent.write("a", "old")
    agent.tools(bash("find . -name a -delete"))
    shutil.rmtree(agent.home / "checkpoints/shadows")
    past.undo()

    assert contents(past) == {"a": "old"}


def test_a_background_job_is_said_not_to_be_covered(agent, past):
    agent.tools(call("Bash", command="touch a; tail -f a", run_in_background=True))

    assert "in the background" in past.undo().not_covered[0]
