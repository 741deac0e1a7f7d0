"""Whatever a turn does to a tree, undo puts it back byte for byte, and redo does it again."""

import shlex
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from support.model import call

START = {
    "a": b"one\r\ntwo\n",
    "b": b"\x00\xff one",
    "d/a": b"one\n",
    "d/e/a": b"one\n",
    "d/e/b": b"",
    "x y/100%": b"one",
}
paths = st.sampled_from([*START, "d", "d/e", "x y", "link", "new", "new/deep/a", "a/a", "d/b"])
lines = st.sampled_from(
    [
        "echo more >> {0}",
        "sed -i s/one/uno/ {0}",
        "rm -rf {0}",
        "mv {0} {1}",
        "cp -a {0} {1}",
        "[ -f {0} ] && chmod 600 {0}",
        "[ -f {0} ] && chmod 755 {0}",
        "rm -rf {0}; ln -s {1} {0}",
        "rm -rf {0}; mkdir -p {0}/in; echo inner > {0}/in/a",
        "rm -rf {0}; echo flat > {0}",
        "mv {0} held; mv {1} {0}; mv held {1}",
    ]
)
commands = st.builds(lambda line, *two: line.format(*map(shlex.quote, two)), lines, paths, paths)
steps = st.tuples(st.sampled_from(["Write", "Edit"]), paths) | st.tuples(
    st.sampled_from(["named", "hidden"]), commands
)


def as_call(kind, subject):
    if kind == "Write":
        return call("Write", file_path=subject, content="written\n")
    if kind == "Edit":
        return call("Edit", file_path=subject, old_string="one", new_string="1")
    # ketch cannot tell which paths a hidden line names, so only its scan finds the changes.
    hidden = f"echo {subject.encode().hex()} | sed 's/../\\\\x&/g' | printf \"$(cat)\" | bash"
    return call("Bash", command=subject if kind == "named" else hidden)


def without_folders(tree):
    return {path: state for path, state in tree.items() if state is not None}


@pytest.mark.parametrize("in_git", [True, False])
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(turn=st.lists(steps, min_size=2, max_size=6))
@example(turn=[("hidden", "mv d new")])
@example(turn=[("hidden", "rm -r d; echo flat > d"), ("hidden", "chmod 600 d"), ("named", "rm d")])
@example(turn=[("hidden", "chmod 600 a"), ("hidden", "rm -r d/e; ln -s '../x y' d/e")])
@example(turn=[("named", "rm -r d; ln -s d/a d"), ("hidden", "rm a")])
def test_undo_restores_the_tree_and_redo_brings_it_back(agent, past, tmp_path, in_git, turn):
    agent.project = past.root = Path(tempfile.mkdtemp(dir=tmp_path)).resolve()
    for name, content in START.items():
        agent.write(name, content)
    (agent.project / "d/a").chmod(0o640)
    (agent.project / "link").symlink_to("d")
    if in_git:
        past.git("init", "-q")
        past.git("add", "a", "d")
    before = past.tree()
    agent.tools([as_call(*step) for step in turn])
    after = past.tree()

    undo = past.undo()
    assert (undo.kept, undo.spared, undo.failed) == ([], [], [])
    assert without_folders(past.tree()) == without_folders(before)
    assert past.tree().keys() >= before.keys()
    if len(turn) == 1:
        assert before != after
        assert past.tree() == before  # with no empty folder left over
    past.redo()
    assert without_folders(past.tree()) == without_folders(after)
