import json

import pytest
from support.model import call

pytestmark = pytest.mark.usefixtures("ty")

SHAPES = '''\
# area comes first here
def area(side: int) -> int:
    """Of a square."""
    return side * side


class Box:
    def area(self) -> int:
        return 1
'''
MAIN = 'from shapes import area\n\nprint("😀😀😀😀😀😀 é", area(2), len("a"))\n'


def lsp(op, path="", **more):
    return call("LSP", op=op, path=path, **more)


def edit(path, old, new):
    return call("Edit", file_path=path, old_string=old, new_string=new)


def news(result):
    return result.text.partition("\nNew diagnostics:\n")[2]


def test_every_operation(agent):
    agent.write("shapes.py", SHAPES)
    agent.write("my äpp.py", MAIN + "nowhere\n")
    declared = "shapes.py:2: def area(side: int) -> int:"
    method = "shapes.py:8: def area(self) -> int:"
    uses = "my äpp.py:1: from shapes import area\nmy äpp.py:3: " + MAIN.splitlines()[2]
    cases = [
        (lsp("definition", "my äpp.py", line=3, symbol="area"), declared),
        (lsp("definition", "my äpp.py", line=3, column=19), declared),
        (lsp("definition", "my äpp.py", line=4, symbol="area"), f"[Taken from line 3]\n{declared}"),
        (lsp("references", "shapes.py", symbol="area"), f"{uses}\n{declared}"),
        (lsp("references", "shapes.py", symbol="Box.area"), method),
        (
            lsp("hover", "my äpp.py", line=3, symbol="area()"),
            "def area(side: int) -> int\nOf a square.",
        ),
        (
            lsp("symbols", "shapes.py"),
            "2: def area(side: int) -> int:\n7: class Box:\n  8: def area(self) -> int:",
        ),
        (lsp("symbols", symbol="area"), f"{declared}\n{method}"),
        (lsp("symbols", symbol="zebra"), "No symbols match."),
        (lsp("diagnostics", "shapes.py"), "No errors or warnings."),
        (
            lsp("diagnostics", "my äpp.py"),
            "my äpp.py:4: error: Name `nowhere` used when not defined [unresolved-reference]",
        ),
        (lsp("definition", "my äpp.py", line=4, symbol="nowhere"), "No definition found."),
    ]
    by_id = {each.call_id: each.text for each in agent.tools([step for step, _ in cases])}
    assert [by_id[step.id] for step, _ in cases] == [expected for _, expected in cases]


def test_positions_hold_however_a_file_is_saved(agent):
    text = 'été = 1\nb = ("àéîõü çà", été)\n'
    saved = {
        "crlf.py": text.replace("\n", "\r\n").encode(),
        "bom.py": text.encode("utf-8-sig"),
        "latin.py": text.encode("cp1252"),
        "wide.py": text.encode("utf-16"),
    }
    steps = []
    for name, data in saved.items():
        agent.write(name, data)
        steps += [lsp("references", name, line=line, symbol="été") for line in (1, 2)]
    expected = [f'{name}:1: été = 1\n{name}:2: b = ("àéîõü çà", été)' for name in saved]
    texts = [each.text for each in agent.tools(*steps)]
    assert texts[::2] == texts[1::2] == expected


def test_an_edit_hears_only_of_what_it_broke(agent):
    agent.write("shapes.py", SHAPES + "old_fault\n")
    agent.write("main.py", MAIN)
    _, _, shifted, broken, caller, created = agent.tools(
        call("Read", file_path="shapes.py"),
        lsp("diagnostics", "main.py"),
        edit("shapes.py", "class Box", "ONE = 1\nTWO = 2\n\n\nclass Box"),
        edit("shapes.py", "TWO = 2", "TWO = old_fault"),
        edit("shapes.py", "side: int)", "side: int, unit: str)"),
        call("Write", file_path="new.py", content="x: int = 'a'\n"),
    )
    assert (shifted.is_error, news(shifted)) == (False, "")
    assert news(broken) == (
        "shapes.py:8: error: Name `old_fault` used when not defined [unresolved-reference]"
    )
    assert news(caller).startswith("main.py:3: error: No argument provided for required parameter")
    assert news(created).startswith("new.py:1: error: ")


def test_the_server_sees_what_bash_changed(agent):
    agent.write("main.py", "from lib import f\nfrom gone import g\nimport extra\n")
    agent.write("lib.py", "")
    agent.write("gone.py", "g = 1\n")
    change = (
        "echo 'f = 1' >lib.py; rm gone.py; touch extra.py; (echo; cat main.py) >m; mv m main.py"
    )
    before, _, after = agent.tools(
        lsp("diagnostics", "main.py"), call("Bash", command=change), lsp("diagnostics", "main.py")
    )
    assert [row.split(": ")[0] for row in before.text.split("\n")] == ["main.py:1", "main.py:3"]
    assert after.text.startswith("main.py:3: error: Cannot resolve imported module `gone`")
    assert "\n" not in after.text


def test_hidden_files_never_show(agent):
    agent.settings(permissions={"deny": ["Read(vault.py)"]})
    agent.write("vault.py", 'WORD = "swordfish"\n')
    agent.write("main.py", "from vault import WORD\n")
    *answers, direct = agent.tools(
        *(
            lsp(op, "main.py", line=1, symbol="WORD")
            for op in ("definition", "references", "hover")
        ),
        lsp("symbols", symbol="WORD"),
        lsp("symbols", "vault.py"),
    )
    assert [each.text for each in answers] == [
        "No definition found.",
        "main.py:1: from vault import WORD",
        "No information found.",
        "No symbols match.",
    ]
    assert direct.is_error
    assert "swordfish" not in direct.text


def test_a_well_known_server_needs_trust(agent):
    agent.write("a.py", "x = 1\n")
    asked, searched, written = agent.tools(
        lsp("symbols", "a.py"),
        lsp("symbols", symbol="x"),
        call("Write", file_path="b.py", content="fault\n"),
        permission_mode="acceptEdits",
    )
    assert "ty can run this project's code" in asked.text
    assert searched.text == asked.text
    assert (written.is_error, news(written)) == (False, "")


def test_through_the_installed_command(agent, model):
    agent.write("shapes.py", SHAPES)
    arguments = {"op": "hover", "path": "shapes.py", "symbol": "area"}
    model.script(
        call("Gateway", op="call", name="LSP", args=arguments),
        call("Write", file_path="a.py", content="from shapes import volume\n"),
        "done",
    )
    options = ("--trust", "--permission-mode", "acceptEdits", "--output-format", "stream-json")
    done = agent.run("-p", "go", *options)
    assert (done.returncode, done.stderr) == (0, "")
    events = json.dumps([json.loads(line) for line in done.stdout.splitlines()])
    assert "Of a square." in events
    assert "a.py:1: error: Module `shapes` has no member `volume`" in events
