from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from support.model import call

from ketch.features.lsp.source import Source
from ketch.features.lsp.wire import path_of


def test_a_server_that_counts_in_utf16_gets_the_right_word(agent, small):
    small.configure()
    agent.write(
        "a.x", "\ufeff😀😀 é one\r\nstray\rreturn two\x0c\u2028 three\r\n  b.four a.four_ a.four\n"
    )
    agent.write("binary.x", b"\0\1\2\3")
    cases = [
        ({"line": 1, "symbol": "one"}, "<one>"),
        ({"line": 1, "column": 6}, "<one>"),
        ({"line": 2, "symbol": "three"}, "<three>"),
        ({"line": 3, "symbol": "a.four"}, "<four>"),
        ({"line": 3, "column": 1}, "<b>"),
        ({"symbol": "two"}, "<two>"),
        ({"line": 1, "symbol": "on"}, "on is not on or near line 1: 😀😀 é one"),
        ({"symbol": "five"}, "five is not in that file."),
        ({"line": 1, "column": 40}, "Line 1 has 8 columns: 😀😀 é one"),
        ({"line": 4, "column": 1}, "There is no line 4. The file has 3 lines."),
        ({"line": 1}, "Give line and symbol, a name on that line."),
        ({"path": "binary.x"}, "binary.x is a binary file."),
        ({"path": "none.x"}, "Cannot read none.x: No such file or directory."),
        ({"path": "."}, "op=hover needs the path of a file."),
        (
            {"op": "references", "line": 1, "symbol": "one"},
            "/no/such file:1\na.x:1: 😀😀 é one\njar://lib/A.class:1",
        ),
    ]
    steps = [call("LSP", **{"op": "hover", "path": "a.x"} | given) for given, _ in cases]
    by_id = {each.call_id: each.text for each in agent.tools(steps)}
    assert [by_id[step.id] for step in steps] == [expected for _, expected in cases]


@given(st.text("aé😀\t\x0c\u2028"), st.sampled_from(["\n", "\r\n", "\r"]))
def test_positions_count_the_servers_units(start, ending):
    text = Source(f"first{ending}{start} name{ending}")
    for encoding, codec, width in (("utf-8", "utf-8", 1), ("utf-16", "utf-16-le", 2)):
        position = text.position(text.at_name("name", 2), encoding)
        rest = text.line(position.line).encode(codec)[position.character * width :]
        assert rest.decode(codec) == "name"


@given(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])))
def test_a_path_survives_its_uri(name):
    path = Path(f"/folder/{name}")
    assert path_of(path.as_uri()) == path
    assert path_of(f"file://host/{name}") is None
