import io
import json
import re
from base64 import b64encode

import nbformat
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.model import call

from ketch.features.files import notebook, notebook_text

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def code(source, *outputs, **more):
    cell = {"cell_type": "code", "execution_count": 3, "metadata": {"tags": ["é"]}}
    return cell | {"outputs": list(outputs), "source": source.splitlines(True)} | more


def markdown(source, **more):
    return {"cell_type": "markdown", "metadata": {}, "source": [source]} | more


def stream(text):
    return {"name": "stdout", "output_type": "stream", "text": text}


def plot(colour):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(file, "PNG")
    data = {"image/png": b64encode(file.getvalue()).decode() + "\n", "text/plain": ["<Figure>"]}
    return {"data": data, "metadata": {}, "output_type": "display_data"}


def book(*cells, minor=5):
    return {"cells": list(cells), "metadata": {}, "nbformat": 4, "nbformat_minor": minor}


def saved(value):
    """As Jupyter saves it."""
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


def valid(text):
    value = json.loads(text)
    assert list(nbformat.validator.iter_validate(value)) == []
    return value


def read(**more):
    return call("Read", file_path="a.ipynb", **more)


def edit(cell_id, new_source=None, **more):
    given = {"cell_id": cell_id, "new_source": new_source, **more}
    return call("NotebookEdit", notebook_path="a.ipynb", **given)


def test_cells_come_with_ids_trimmed_outputs_and_images(agent, model):
    log = "".join(f"row {n}\n" for n in range(900))
    error = {"output_type": "error", "ename": "E", "evalue": "no", "traceback": ["\x1b[31mE: no"]}
    cells = [
        markdown("# Títle", id="m"),
        code("run()", stream(log), id="c"),
        code("go()", stream("1%\r"), stream("100%\n"), plot("red"), error, id="d"),
    ]
    path = agent.write("a.ipynb", saved(book(*cells)))
    write = call("Write", file_path="a.ipynb", content="{}")
    whole, one, written = agent.tools(read(), read(offset=2, limit=1), write)
    assert "[1 id=m markdown]\n# Títle\n[2 id=c code]\nrun()\n[output]\nrow 0\n" in whole.text
    assert "characters left out" in whole.text and "row 450" not in whole.text
    assert re.search(r"row 899\n.*\ngo\(\)\n\[output]\n100%\n\[image]\nE: no\n", whole.text)
    assert log in one.text and "offset=3" in one.text
    assert len(model.requests[-1].every("image")) == 1
    assert "Use NotebookEdit" in written.text and path.read_text() == saved(book(*cells))


def test_a_changed_plot_is_not_called_unchanged(agent):
    def draw(colour):
        agent.write("a.ipynb", book(code("plot()\n" * 200, plot(colour), id="c")))
        return read()

    _, again = agent.tools(draw("red"), lambda _request: draw("blue"))
    assert "Unchanged" not in again.text


def test_the_command_edits_cells_and_no_other_byte(agent, model):
    def on_windows(text):
        return b"\xef\xbb\xbf" + text.replace('"N"', "[1.10, 1e3]").replace("\n", "\r\n").encode()

    kept = code("k", stream("é"), id="k", metadata={"n": "N"})
    before = book(code("old", stream("1"), id="a"), markdown("x", id="b"), kept)
    path = agent.write("a.ipynb", on_windows(saved(before)))
    edits = [edit("a", "ü = 1\nü"), edit("b", edit_mode="delete")]
    model.script(
        read(), [*edits, edit("k", "# End", edit_mode="insert", cell_type="markdown")], "ok"
    )
    assert agent.run("-p", "go", "--permission-mode", "acceptEdits").returncode == 0
    new_id = re.fullmatch(r"Inserted markdown cell (\w+)\.", model.requests[-1].results[-1])[1]
    after = book(code("ü = 1\nü", id="a", execution_count=None), kept, markdown("# End", id=new_id))
    assert path.read_bytes() == on_windows(saved(after))
    valid(path.read_bytes())


def test_the_person_sees_the_source_change_and_a_secret_is_put_back(agent):
    path = agent.write("a.ipynb", saved(book(code(f'token = "{SECRET}"\nx = 1', id="a"))))
    asked = []

    def change(request):
        return edit("a", request.results[-1].partition("code]\n")[2].replace("x = 1", "x = 2"))

    shown, _ = agent.tools(
        read(), change, permission_mode="default", approve=lambda each: not asked.append(each)
    )
    assert "-x = 1\n+x = 2" in asked[0].diff and SECRET not in asked[0].diff + shown.text
    assert valid(path.read_text())["cells"][0]["source"] == [f'token = "{SECRET}"\n', "x = 2"]


def test_a_cell_that_is_unread_or_has_changed_is_not_overwritten(agent):
    path = agent.write("a.ipynb", book(code("old", id="a")))

    def after_the_person(_request):
        agent.write("a.ipynb", book(code("theirs", id="a")))
        return edit("a", "mine")

    results = agent.tools([read(), edit("a", "blind")], after_the_person, edit("z", ""), edit("a"))
    reasons = ["is unread", "has changed", "has no cell z", "needs new_source"]
    for result, reason in zip(results[1:], reasons, strict=True):
        assert result.is_error and reason in result.text
    assert "theirs" in path.read_text()


def test_without_ids_positions_name_the_cells_and_a_shift_is_caught(agent):
    path = agent.write("a.ipynb", saved(book(code("a"), code("b"), code("c"), minor=2)))
    results = agent.tools(
        read(),
        [edit(None, "new", edit_mode="insert"), edit("cell-1", edit_mode="delete")],
        read(),
        edit("cell-2", "B", cell_type="markdown"),
    )
    assert "shifted" in results[1].text and "changed or moved" in results[2].text
    cells = valid(path.read_text())["cells"]
    assert [cell["source"] for cell in cells] == [["new"], ["a"], ["B"], ["c"]]


def test_a_broken_notebook_is_read_as_text_and_can_be_mended(agent):
    agent.write("a.ipynb", '{"cells": [\n<<<<<<< HEAD\n')
    write = call("Write", file_path="a.ipynb", content=saved(book()))
    shown, edited, written, inserted = agent.tools(
        read(), edit("a", "x"), write, edit(None, "x", edit_mode="insert")
    )
    assert "line 2" in shown.text and shown.text.endswith("<<<<<<< HEAD\n")
    assert "not a valid notebook" in edited.text
    assert not written.is_error and not inserted.is_error


STYLES = [{"indent": 1}, {"indent": "\t"}, {"indent": 0}, {}, {"separators": (",", ":")}]
SOURCES = st.text('a"\\\n\r]},é\u2028😀', max_size=6)


@settings(max_examples=80)
@given(st.lists(SOURCES, max_size=3), SOURCES, st.sampled_from(STYLES), st.booleans(), st.data())
def test_any_edit_equals_saving_the_changed_notebook_in_its_style(old, new, style, escapes, data):
    def written(cells):
        value = book(*cells, minor=4) | {"metadata": {"title": "é"}}
        return json.dumps(value, sort_keys=True, ensure_ascii=escapes, **style)

    cells = [code("", stream("x")) | {"source": each} for each in old]
    text, at = written(cells), data.draw(st.integers(0, len(cells)))
    grown = notebook_text.inserted(text, at, None, "markdown", new)
    added = valid(grown)["cells"][at]
    assert "".join(added["source"]) == new and grown == written([*cells[:at], added, *cells[at:]])
    assert notebook_text.deleted(grown, at) == text
    if at < len(cells):
        cell = notebook.parse(text, "").cells[at]
        cells[at] = {"cell_type": "raw", "metadata": cells[at]["metadata"], "source": new}
        assert notebook_text.replaced(text, at, cell, "raw", new) == written(cells)
