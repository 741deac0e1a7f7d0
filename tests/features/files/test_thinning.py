import re
from pathlib import Path

import pytest
from support.model import call

from ketch.engine import syntax
from ketch.engine.secrets import Secrets
from ketch.features.files import thinning

REMARK = "a remark that is long enough to be worth leaving out"
UNITS = {
    "a.py": '# REMARK\ndef f_N(a,\n        b):  # REMARK\n    # REMARK\n    return "# é body"\n\n',
    "a.go": '// REMARK\nfunc f_N(a int,\n\tb int) string { // REMARK\n\treturn "// é body"\n}\n\n',
    "a.rs": '/// REMARK\nfn f_N(a: u8,\n  b: u8) { /* REMARK\n  REMARK */\n  g("// é body")\n}\n',
    "a.ts": '/** REMARK */\nconst f_N = (a: T,\n  b: T) => { // REMARK\n  g("// é body");\n};\n\n',
    "a.tsx": "// REMARK\nfunction f_N(a: T,\n  b: T) { // REMARK\n  return <p>é body</p>;\n}\n\n",
    "a.js": "// REMARK\nfunction f_N(a,\n  b) { // REMARK\n  return `// é body`;\n}\n\n",
}


def code(name="a.py", units=100):
    unit = UNITS[name].replace("REMARK", REMARK)
    return "".join(unit.replace("f_N", f"f_{n}") for n in range(units))


def read(name="a.py", **range_):
    return call("Read", file_path=name, **range_)


def rows(result):
    return {int(number): text for number, text in re.findall(r"(?m)^(\d+)\t(.*)", result.text)}


def assert_true_numbers(result, text):
    lines = text.split("\n")
    assert rows(result)
    for number, shown in rows(result).items():
        assert shown.strip() and lines[number - 1].startswith(shown)


@pytest.mark.parametrize("level", ["minimal", "aggressive"])
def test_each_language_is_thinned_with_true_numbers(agent, level):
    agent.settings(codeFilterLevel=level)
    for name in UNITS:
        agent.write(name, code(name))
    for name, result in zip(UNITS, agent.tools(*map(read, UNITS)), strict=True):
        assert result.text.startswith("[Thinned") and "offset=1" in result.text
        assert REMARK not in result.text
        assert result.text.count("é body") == (100 if level == "minimal" else 0)
        assert "f_99" in result.text and 597 in rows(result)
        assert_true_numbers(result, code(name))


@pytest.mark.parametrize(
    ("name", "marked"),
    [
        (
            "a.py",
            '-"""Doc."""\n+from a import (\n+  b)\n+T = [\n-  1]\n+@x(\n+ 1)\n+class A:\n'
            '-  """Doc."""\n+  n: int\n+  def f(self):\n-    import c\n+    def g():\n-      pass',
        ),
        (
            "a.go",
            '+package a\n+import (\n+"b"\n+)\n+const (\n+C = 1\n-)\n+type T struct {\n+n int\n+}\n'
            "+func (t T) F() {\n-var x int\n-go func() {\n-}()\n-}",
        ),
        ("a.rs", "+#[x]\n+enum E {\n+A,\n+}\n+impl E {\n+fn f()\n+where T: U\n-{\n-g()\n-}\n-}"),
        ("a.js", "+(function () {\n-go();\n+class A {\n+f() {\n-go();\n-}\n-}\n-})();"),
        ("a.ts", "+export interface I {\n+n: T\n+}\n+namespace N {\n+export const c = 1\n-}"),
    ],
)
def test_what_counts_as_a_signature(name, marked):
    lines = marked.split("\n")
    text = "\n".join(line[1:] for line in lines)
    file = thinning.analyse(text, syntax.grammar_of(Path(name)), "", Secrets())
    kept = [row.number for row in file.thinned("aggressive")]
    assert kept == [number for number, line in enumerate(lines, 1) if line[0] == "+"]


def test_directives_stay_and_words_stay_apart():
    text = "//go:build linux\npackage/* a */main // b\n"
    file = thinning.analyse(text, syntax.grammar_of(Path("a.go")), "", Secrets())
    assert [row.text for row in file.thinned("minimal")] == [
        "1\t//go:build linux",
        "2\tpackage main",
    ]


def test_nothing_is_thinned_by_default(agent):
    agent.write("a.py", code())
    assert agent.tools(read())[0].text == code()


def test_what_cannot_or_need_not_be_thinned_is_read_plainly(agent):
    agent.settings(codeFilterLevel="minimal")
    files = {
        "short.py": f"x = 1  # {REMARK}\n" * 500,
        "unknown.rb": code(),
        "broken.py": code() + "def (:\n",
        "no_gain.py": "x = 1\n" * 600,
        "only_comments.py": "# x\n" * 600,
        "old_mac.py": code() + "x = 1\ry = 2\n",
        "nested.js": code("a.js") + "x = " + "[" * 5000 + "]" * 5000,
    }
    for name, text in files.items():
        agent.write(name, text)
    assert [result.text for result in agent.tools(*map(read, files))] == list(files.values())


def test_huge_deep_and_slow_files_come_as_plain_pages(agent, monkeypatch):
    agent.settings(codeFilterLevel="aggressive")
    agent.write("huge.py", code(units=10_000))
    agent.write("deep.py", "".join(" " * n + "if 'x':\n" for n in range(900)) + " " * 900 + "'y'")
    agent.write("a.py", code(units=400))
    results = agent.tools(read("huge.py"), read("deep.py"))
    monkeypatch.setattr(syntax, "MAX_PARSE_SECONDS", 0)
    for result in [*results, *agent.tools(read())]:
        assert result.text.startswith("1\t") and "Outline" not in result.text


def test_encodings_and_line_endings_make_no_difference(agent):
    agent.settings(codeFilterLevel="minimal")
    windows = code().replace("\n", "\r\n")
    forms = [code().encode(), *map(windows.encode, ("utf-8", "utf-8-sig", "utf-16", "cp1252"))]
    names = [agent.write(f"{n}.py", data).name for n, data in enumerate(forms)]
    plain, *others = map(rows, agent.tools(*map(read, names)))
    assert plain and others == [plain] * 4


def test_write_needs_the_full_text(agent):
    agent.settings(codeFilterLevel="minimal")
    agent.write("a.py", code())
    write = call("Write", file_path="a.py", content="")
    again = call("Write", file_path="a.py", content="")
    _, pointer, refused, full, written = agent.tools(read(), read(), write, read(offset=1), again)
    assert pointer.text.startswith("[Unchanged")
    assert refused.is_error and "not read all" in refused.text
    assert REMARK in full.text and not written.is_error


def test_a_change_in_what_is_left_out_is_not_called_unchanged(agent):
    agent.settings(codeFilterLevel="aggressive")
    agent.write("a.py", code())
    edit = call("Edit", file_path="a.py", old_string="body", new_string="soul", replace_all=True)
    before, _, after = agent.tools(read(), edit, read())
    assert after.text.startswith("[Thinned") and after.text != before.text


@pytest.mark.parametrize("level", ["none", "minimal"])
def test_over_2000_lines_come_as_a_page_and_an_outline(agent, level):
    agent.settings(codeFilterLevel=level)
    text = code(units=400)
    agent.write("a.py", text)
    result, write = agent.tools(read(), call("Write", file_path="a.py", content=""))
    page, outline = result.text.split("[Outline of lines ")
    assert outline.startswith(re.search(r"Go on with offset=(\d+)", page)[1])
    assert (REMARK in page) == (level == "none") and "body" not in outline
    assert re.findall(r"def f_(\d+)", result.text) == [str(n) for n in range(400)]
    assert all(text.split("\n")[n - 1].startswith(row) for n, row in rows(result).items())
    assert write.is_error


def test_the_first_page_counts_towards_reading_it_all(agent):
    agent.write("a.py", "def f():\n    pass\n" * 1001)

    def go_on(request):
        return read(offset=int(re.search(r"offset=(\d+)", request.results[-1])[1]))

    first, _, write = agent.tools(read(), go_on, call("Write", file_path="a.py", content=""))
    assert "[Outline" in first.text and not write.is_error


@pytest.mark.parametrize("level", ["none", "aggressive"])
@pytest.mark.parametrize("is_lean", [False, True])
def test_a_crowded_outline_drops_inner_definitions_and_fits(agent, level, is_lean):
    agent.settings(codeFilterLevel=level, model="gpt-4.1", models={"gpt-4.1": {"lean": is_lean}})
    methods = "    def a_method(self):\n        pass\n" * 100
    agent.write("a.py", "".join(f"class C{n}:\n{methods}" for n in range(30)))
    (result,) = agent.tools(read())
    assert "class C29:" in result.text and result.text.endswith("more definitions. Use Grep.]")


def test_secrets_stay_hidden_when_their_marks_are_left_out(agent):
    agent.settings(codeFilterLevel="minimal")
    key_line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
    token = "ghp_" + "a1B2" * 9
    head = (
        f'# -----BEGIN PRIVATE KEY-----\nk = "{key_line}"\n# -----END PRIVATE KEY-----\n'
        f'long = "{" " * 1975}{token}"\n'
    )
    agent.write("a.py", head + code())
    (result,) = agent.tools(read())
    assert "BEGIN" not in result.text and rows(result)[2].startswith('k = "[secret:')
    assert key_line[:12] not in result.text and "ghp_" not in result.text


@pytest.mark.parametrize("step", [" ", " \\\n"])
def test_indents_that_would_crash_the_parser_never_reach_it(step):
    text = "".join(step * n + "if 'x':\n" for n in range(900))
    with pytest.raises(syntax.TooComplexError, match="indented"):
        syntax.parse(text, syntax.grammar_of(Path("a.py")))
