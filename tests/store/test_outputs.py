import os

from ketch.store.outputs import Pruned, append_output, prune, prune_daily


def old_file(path):
    append_output(path, b"12345")
    os.utime(path, (1, 1))
    os.utime(path.parent, (1, 1))
    return path


def test_only_old_outputs_are_pruned(tmp_path):
    root = tmp_path / "outputs"
    append_output(root / "a/new.txt", b"x")
    old_file(root / "a/old.txt")
    old_file(root / "b/old.txt")
    assert prune(root, 10**400) == Pruned(0, 0)
    assert prune(root, 30) == Pruned(files=2, size=10)
    assert list(root.glob("*/*")) == [root / "a/new.txt"]
    assert not (root / "b").exists()


def test_links_and_folders_that_people_added_are_left_alone(tmp_path):
    root = tmp_path / "outputs"
    kept = [old_file(tmp_path / "mine/notes.txt"), old_file(root / "a/unpacked/file")]
    (root / "link").symlink_to(tmp_path / "mine")
    assert prune(root, 30) == Pruned(0, 0)
    assert all(path.exists() for path in kept)


def test_automatic_pruning_runs_once_a_day(tmp_path):
    root = tmp_path / "outputs"
    first = old_file(root / "a/1.txt")
    prune_daily(root, 30)
    second = old_file(root / "a/2.txt")
    prune_daily(root, 30)
    assert (first.exists(), second.exists()) == (False, True)
