import subprocess

from hypothesis import given
from hypothesis import strategies as st
from support.slash import git

from ketch.engine.diffs import unified
from ketch.frontends import diffs

LOOKALIKES = ["-- a", "++ b", "@@ -1 +1 @@", "diff --git a/x b/x", "\\ No newline", "", " ", "x"]
texts = st.lists(st.sampled_from(LOOKALIKES), max_size=20)


@given(texts, texts)
def test_every_line_has_its_number_and_none_passes_for_a_heading(old, new):
    diff = unified("a/f", *("".join(f"{line}\n" for line in side) for side in (old, new)))
    file, *hunks = diffs.parse(diff)
    assert file == diffs.File("a/f") and all(hunk.is_whole for hunk in hunks)
    for line in (line for hunk in hunks for line in hunk.lines):
        assert (old if line.sign == "-" else new)[line.number - 1] == line.text
    added, removed = diffs.counts(diff)
    assert added - removed == len(new) - len(old)


def test_it_reads_the_names_that_git_writes(agent, project):
    names = ["a b/c b/d", "gone", "mode é", 'one é "\t\\.txt']
    for name in names:
        agent.write(name, "old\n")
    git(agent, "add", "-A")
    agent.write(names[0], "new\n")
    (project / names[1]).unlink()
    (project / names[2]).chmod(0o755)
    agent.write(names[3], "old")
    shown = subprocess.run(["git", "diff"], cwd=project, capture_output=True, text=True).stdout
    parts = diffs.parse(shown)
    assert [part.name for part in parts if isinstance(part, diffs.File)] == names
    assert diffs.Remark("new mode 100755") in parts
    assert parts[-1].lines == [diffs.Line("-", "old", 1), diffs.Line("+", "old", 1, False)]


def test_a_hunk_that_was_cut_short_ends_at_its_remark():
    hunk, remark, file = diffs.parse("@@ -1,9 +1,9 @@\n-a\n[The diff goes on.]\n--- b\n+++ b")
    assert (hunk.is_whole, remark.text, file.name) == (False, "[The diff goes on.]", "b")
