import csv
import io
import json
import os
import random
import re

import pytest

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.engine.secrets import Secrets
from ketch.engine.workspace import Workspace
from ketch.features.analysis.inputs import UnreadableError
from ketch.features.analysis.planning import Splitter
from ketch.features.analysis.problems import Problems
from ketch.features.analysis.splitting import json_walk, spans
from ketch.features.analysis.watch import Watch

SEEDS = range(12)
WORDS = ["plain", "Zoë", "a,b;c", 'say "hi"', "two\nlines", "tab\t", "日本語", "back\\", "}]", "~/"]


@pytest.fixture
def split(prepared, tmp_path):
    """Gives each piece's context and body, and the problems. It checks that every part fits."""

    def run(name, content, room=1000):
        source, problems = prepared(name, content), Problems()
        splitter = Splitter({source.kind: room}, problems, Watch())
        if source.kind == "code":
            config = layers.load(Paths.discover(tmp_path, os.environ), os.environ, {})
            splitter.parse_code([source], Workspace(config, os.environ), tmp_path)
        pieces = []
        for part in splitter.split([source]):
            text = part.text(Secrets())
            assert len(text.encode()) <= part.cost <= room
            for _, inside in re.findall(r"(?s)<(data-\w+) [^\n]*>\n(.*?)\n</\1>", text):
                context, _, body = inside.rpartition("\n---\n")
                pieces.append((context, body))
        return pieces, [str(problem) for problem in problems.all()]

    return run


def phrase(chance):
    return " ".join(chance.choices(WORDS, k=chance.randint(0, 4)))


def value(chance, depth):
    kind = chance.choice(["text", "number", "null"] + ["list", "object"] * depth)
    if kind == "list":
        return [value(chance, depth - 1) for _ in range(chance.randint(1, 7))]
    if kind == "object":
        return {
            f"{phrase(chance)}{n}": value(chance, depth - 1) for n in range(chance.randint(1, 7))
        }
    return {"text": phrase(chance), "number": chance.random() * 1e9, "null": None}[kind]


def leaves(node, pointer=""):
    if not isinstance(node, list | dict):
        return [(pointer, node)]
    found = []
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        found += leaves(child, pointer + "/" + str(key).replace("~", "~0").replace("/", "~1"))
    return found


def numbered(body):
    return [(int(n), line) for n, _, line in (row.partition("|") for row in body.split("\n"))]


@pytest.mark.parametrize("seed", SEEDS)
def test_each_part_of_a_table_parses_alone_and_no_row_is_lost(split, seed):
    chance = random.Random(seed)
    delimiter, ending = chance.choice(",;\t"), chance.choice(["\n", "\r\n"])
    output = io.StringIO()
    writer = csv.writer(output, delimiter=delimiter, lineterminator=ending)
    writer.writerow(["id", "note", "more"])
    expected = []
    for number in range(chance.randint(20, 150)):
        row = [str(number), phrase(chance), phrase(chance)]
        expected.append([str(output.getvalue().count("\n") + 1), *row])
        writer.writerow(row)
    data = output.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))
    pieces, problems = split("t.csv", data, chance.randint(400, 1500))
    found = []
    for _, body in pieces:
        header, *rows = csv.reader(io.StringIO(body), delimiter=delimiter, strict=True)
        assert header == ["line", "id", "note", "more"]
        found += rows
    assert (found, problems) == (expected, [])


@pytest.mark.parametrize("seed", SEEDS)
def test_each_part_of_json_parses_alone_and_no_value_is_lost(split, monkeypatch, seed):
    monkeypatch.setattr(json_walk, "_READ_BYTES", 1)
    chance = random.Random(seed)
    document = {"a": value(chance, 3), "items": [value(chance, 2) for _ in range(20)]}
    text = json.dumps(document, indent=chance.choice([None, 1]), ensure_ascii=seed % 2)
    pieces, problems = split("d.json", text, chance.randint(900, 2000))
    entries = [entry for _, body in pieces for entry in json.loads(body)]
    found = [leaf for entry in entries for leaf in leaves(entry["value"], entry["at"])]
    assert (found, problems) == (leaves(document), [])
    assert all(context.startswith("The schema") for context, _ in pieces)
    for entry in entries:
        if isinstance(entry["value"], float):
            assert repr(entry["value"]) in text.split("\n")[entry["line"] - 1]


@pytest.mark.parametrize("seed", SEEDS)
def test_json_lines_are_split_by_records(split, seed):
    chance = random.Random(seed)
    records = [{"n": n, "v": value(chance, 1)} for n in range(60)]
    text = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    pieces, problems = split("e.jsonl", text, chance.randint(1000, 2000))
    found = [json.loads(line) for _, body in pieces for line in body.split("\n")]
    assert found == [{"line": each["n"] + 1, "value": each} for each in records]
    assert not problems and "n: number" in pieces[-1][0]


@pytest.mark.parametrize("name", ["a.log", "a.md", "a.rb"])
@pytest.mark.parametrize("seed", range(4))
def test_every_line_is_in_a_part_under_its_number(split, name, seed):
    chance = random.Random(seed)
    lines = "\n".join(f"x {phrase(chance)}" for _ in range(300)).split("\n")
    pieces, _ = split(name, "\n".join(lines) + "\n", chance.randint(800, 3000))
    found = [pair for _, body in pieces for pair in numbered(body)]
    assert sorted(set(found)) == list(enumerate(lines, 1))
    assert (len(found) > len(lines)) == (name == "a.log")  # only logs overlap


def test_code_is_cut_at_definitions_and_has_its_imports(split):
    body = "    x = 1\n\n" * 22
    functions = "".join(f"@cached\ndef f{n}():\n{body}    return x\n" for n in range(30))
    imports = "import os\nfrom a import (\n    b,\n)"
    pieces, _ = split("m.py", f"{imports}\n{functions}", 100_000)
    assert all(150 <= len(numbered(body)) <= 300 for _, body in pieces[:-1])
    assert {numbered(body)[0][1] for _, body in pieces[1:]} == {"@cached"}
    assert all(context.endswith(imports) for context, _ in pieces)


def test_prose_is_cut_at_headings_outside_code(split):
    section = "## Title\n\nSome words here.\n\n```\n# a comment\n```\n\nMore words.\n\n"
    pieces, _ = split("doc.md", section * 40)
    assert len(pieces) > 2 and {numbered(body)[0][1] for _, body in pieces} == {"## Title"}


def test_a_long_line_of_prose_is_cut_between_characters(split):
    pieces, _ = split("one.txt", "語" * 2000)
    assert "".join(line for _, body in pieces for _, line in numbered(body)) == "語" * 2000


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.log", "first\n" + "x" * 2000 + "\nlast\n", "a.log:2: a record that is larger"),
        ("a.log", "first\n" + "x" * 9000 + "\nlast\n", "a.log:2: a record that is larger"),
        ("a.log", "first\nlast\nhal", "a.log:3: the last line has no end"),
        ("a.csv", f"n,t\n1,first\n2,{'x' * 2000}\n3,last\n", "a.csv:3: a record that is larger"),
        ("a.csv", 'n,t\n1,first\n2,"open\n3,last\n', "a.csv:3: quotes that do not pair up"),
        ("a.csv", "n,t,u\n1,first,a\n2,last,b\n3,h", "a.csv:4: the last line is cut short"),
        ("a.jsonl", '{"a":"first"}\n{"a":"last"}\n{"a', "a.jsonl:3: the last line is cut short"),
        ("a.jsonl", '{"a":"first"}\noops\n{"a":"last"}\n', "a.jsonl:2: not JSON"),
        ("a.json", f'["first",\n"{"x" * 300_000}",\n"last"]', "a.json:2: a record that is larger"),
        ("a.json", '["first",\n{oops},\n"last"]', "a.json:2: the JSON is malformed"),
        ("a.json", '["first",\n"last",\n{"a": "b', "a.json:3: the JSON is cut short"),
    ],
    ids=lambda each: each[:20],
)
def test_a_fault_is_named_and_the_rest_goes_on(split, monkeypatch, name, content, problem):
    monkeypatch.setattr(spans, "MAX_RECORD_BYTES", 5000)
    pieces, (found,) = split(name, content)
    assert found.startswith(problem)
    assert "first" in pieces[0][1] and "last" in "".join(body for _, body in pieces)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("run", "#!/bin/sh\necho hi\n", "code"),
        ("dump", "id,name\n1,a\n2,b\n", "table"),
        ("dump", '{"a": 1}', "json"),
        ("app.log", '{"a": 1}\n{"a": 2}\n', "jsonl"),
        ("out.json", '{\n "a": 1\n}\n{\n "a": 2\n}\n', "json"),
        ("out.txt", "2024-01-01 10:00:00,123 INFO up\n" * 4, "log"),
        ("app.log.1", "started\n", "log"),
        ("README", "It is small, and quick.\nUse it.\nOr do not.\n", "prose"),
    ],
)
def test_the_type_comes_from_the_name_or_else_the_content(prepared, name, content, kind):
    assert prepared(name, content).kind == kind


def test_a_file_that_changes_after_it_is_split_is_not_misread(prepared):
    source = prepared("a.log", "one\n")
    (part,) = Splitter({"log": 1000}, Problems(), Watch()).split([source])
    source.path.write_text("one\nmore\n")
    assert "1|one\n</" in part.text(Secrets())
    source.path.write_text("two\n")
    with pytest.raises(UnreadableError, match="has changed"):
        part.text(Secrets())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("opened.json", json.dumps({"pad": ["a" * 300] * 5, "api_key": "x9Kq2mZ7pL4vN8rT1wYb"})),
        ("torn.jsonl", '{"n":1}\n{"password":"x9Kq2mZ7pL4vN8rT1wYb","n'),
    ],
    ids=["opened", "torn"],
)
def test_a_secret_is_known_by_its_key_however_it_is_shown(split, name, content):
    pieces, _ = split(name, content)
    assert "[secret:" in pieces[-1][1] and "x9Kq" not in str(pieces)


@pytest.mark.parametrize(
    ("name", "imports"),
    [
        ("a.go", 'import (\n\t"fmt" // (old)\n\t"os"\n)'),
        ("a.rs", "pub(crate) use a::b;\nextern crate c;\nmod d;"),
        ("a.js", 'const {\n  a,\n} = require("a");'),
    ],
)
def test_imports_are_given_whole(split, name, imports):
    pieces, _ = split(name, imports.replace("\n", "\r\n") + "\r\n// more" * 100)
    assert pieces[-1][0] == f"The file's imports:\n{imports}"


LONG = "語x" * 2000


@pytest.mark.parametrize(
    ("name", "before", "record", "after"),
    [
        ("a.log", "first\n", LONG, "\nlast\n"),
        ("a.csv", "n,t\n", f"1,{LONG}", "\n2,last\n"),
        ("a.jsonl", '{"a":1}\n', f'{{"a":"{LONG}"}}', '\n{"a":3}\n'),
        ("a.json", '{"a":1,\n', f'"b":"{LONG}"', ',"c":3}'),
    ],
    ids=["log", "csv", "jsonl", "json"],
)
def test_a_record_that_fits_no_part_is_read_in_pieces(split, name, before, record, after):
    pieces, (problem,) = split(name, before + record + after)
    assert "".join(body[2:] for _, body in pieces if body.startswith("2|")) == record
    assert problem.startswith(f"{name}:2: a record that is larger")


def test_a_row_with_a_column_of_secrets_is_not_cut_from_its_header(split):
    pieces, (problem,) = split("a.csv", f"api_key,t\nx,short\nx9Kq2mZ7pL4vN8rT1wYb,{LONG}\n")
    assert "x9Kq" not in str(pieces) and problem.endswith("so no model read it")
