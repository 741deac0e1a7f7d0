import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import call

from ketch.features.lsp import novelty, server
from ketch.features.lsp.client import Report
from ketch.features.lsp.source import Source
from ketch.features.lsp.wire import Diagnostic, Position, Range


def written(agent, first, *contents, path="a.x"):
    """What each Write was told."""
    agent.write(path, first)
    steps = [call("Write", file_path=path, content=content) for content in contents]
    results = agent.tools(call("Read", file_path=path), *steps)[1:]
    assert not [each.text for each in results if each.is_error]
    return [each.text.partition("\nNew diagnostics:\n")[2] for each in results]


@pytest.mark.parametrize("faults", [(), ("stale",), ("sync-as-number",)])
def test_only_new_errors_and_warnings_are_told(agent, small, faults):
    small.configure(*faults)
    told = written(
        agent,
        "old BAD\nend\n",
        "TIP\nold BAD\nend\n",
        "MEH\nnew BAD\nTIP\nold BAD\nend\n",
        "end\n" + "BAD\n" * 9,
    )
    assert told[:2] == ["", "a.x:2: error: BAD on line 2\na.x:1: warning: MEH on line 1"]
    assert told[2].split("\n")[4:] == ["a.x:6: error: BAD on line 6", "[4 more]"]
    assert len(small.received("textDocument/didSave")) == 3


def test_a_report_that_comes_in_parts_is_awaited(agent, small):
    small.configure("slow-parts")
    told = written(agent, "old BAD\n", "old BAD\nnew BAD\n")
    assert told == ["a.x:2: error: BAD on line 2"]


def test_a_server_that_says_nothing_of_clean_files(agent, small, monkeypatch):
    monkeypatch.setattr(server, "FIRST_PUBLICATION_SECONDS", 0)
    small.configure("quiet-when-clean")
    assert written(agent, "clean\n", "clean\nBAD\n") == ["a.x:2: error: BAD on line 2"]


def test_it_checks_what_the_formatter_left(agent, small):
    command = "printf '\\n\\nBAD\\n' > a.x"
    small.configure(sensors=[{"name": "fmt", "match": "*.x", "command": command, "on": "edit"}])
    assert written(agent, "clean\n", "BAD\n") == ["a.x:3: error: BAD on line 3"]


def test_it_is_quiet_after_a_syntax_error_and_catches_up_later(agent, small):
    agent.settings(lspServers={"small": small.definition(extensions=["py"])})
    told = written(agent, "x = 1\n", "x = 1\nBAD\ndef (\n", "x = 1\nBAD\n", path="a.py")
    assert told == ["", "a.py:2: error: BAD on line 2"]


def report(lines, is_known=True):
    found = [
        Diagnostic("fault", Range(Position(index)))
        for index, line in enumerate(lines)
        if "!" in line
    ]
    return Report(Source("\n".join(lines)), found if is_known else None)


@pytest.mark.parametrize(
    ("before", "after", "new"),
    [
        ("a! b c d", "b c d a!", []),
        ("a b! c", "a rewritten! c", []),
        ("a! b c d", "a b c d!", [3]),
        ("a b! c", "b! a b! c", [0]),
    ],
)
def test_old_faults_are_followed(before, after, new):
    caused = novelty.caused(report(before.split()), report(after.split()))
    assert [each.range.start.line for each in caused] == new


def test_without_a_baseline_only_changed_lines_count():
    caused = novelty.caused(report(["a!", "b"], is_known=False), report(["a!", "b", "c!"]))
    assert [each.range.start.line for each in caused] == [2]


@given(st.lists(st.sampled_from(["a", "b", "a!", "b!", ""])), st.data())
def test_one_inserted_fault_is_found_however_the_rest_moves(lines, data):
    moved = data.draw(st.permutations([*lines, "new!", "padding"]))
    caused = novelty.caused(report(lines), report(moved))
    assert [each.range.start.line for each in caused] == [moved.index("new!")]
