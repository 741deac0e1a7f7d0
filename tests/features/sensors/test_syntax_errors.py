from pathlib import Path
from unittest.mock import ANY

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model import call

from ketch.features.sensors.mistakes import Mistake
from ketch.features.sensors.syntax_errors import new_ones

SOUND = {
    "a.py": ("x = 1\n", "def f(:\n"),
    "a.js": ("let x = 1;\n", "let = = 2;\n"),
    "a.tsx": ("const a = <b/>;\n", "function f( {\n"),
    "a.go": ("package a\n", "func f( {\n"),
    "a.rs": ("fn f() {}\n", "fn g( {}\n"),
    "A.java": ("class A {}\n", "class B { int x = ; }\n"),
    "a.c": ("int a;\n", "int f(void) { return g(1; }\n"),
    "a.hpp": ("namespace a {}\n", "class B { int x;\n"),
    "a.json": ("[1,\n", "2,]\n"),
    "a.ipynb": ('{"cells": [],\n', '"nbformat": 4,}\n'),
    "a.toml": ("a = 1\n", "b = \n"),
    "a.yml": ("a: 1\n", "b: c: d\n"),
    "a.sh": ("echo a\n", "fi\n"),
}


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_new_mistake_is_found_at_its_line(name, ending):
    start, mistake = (text.replace("\n", ending) for text in SOUND[name])
    assert [each.line for each in new_ones(Path(name), "", f"\ufeff{start}{mistake}")] == [2]


@pytest.mark.parametrize("name", SOUND)
def test_an_old_mistake_is_not_reported_when_it_moves(name):
    start, mistake = SOUND[name]
    assert new_ones(Path(name), start + mistake, start + "\n\n" + mistake) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'type A = int\ndef f[T](a: T): return f"{a["b"]}"\n'),
        ("a.py", 'pattern = "\\d"\n'),
        ("tsconfig.json", '{/* a */ "b": 1,}'),
        (".vscode/settings.json", '{"a": 1,} // b'),
        ("a.json", "9" * 5000),
        ("a.json", "[" * 100_000),
        ("a.yaml", "a: !Ref b\n---\nc: {{ .Values.d }}: e\n"),
        ("a.sh", "#!/bin/zsh\nfor a (b) c\n"),
        ("a.sh", "ls !(a)\n"),
        ("a.txt", "def f(:"),
        ("a.jsx", 'const a = <a href="/s?a=1&b=2">Terms & Conditions</a>;\n'),
        ("a.ts", 'const a = await load<typeof import("./x")>();\nexport type * from "b";\n'),
        ("a.ts", "const a = sql<{id: number}>`x`;\ninterface A<in out T> {}\n"),
        ("a.rs", 'unsafe extern "C" { pub safe fn f(); }\n'),
        ("A.java", "class A { boolean f(Object o) { return o instanceof a.P(int x); } }\n"),
    ],
    ids=range(15),
)
def test_what_is_sound_or_cannot_be_judged_is_left_alone(name, text):
    assert new_ones(Path(name), "", text) == []


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("int f() {\n  int a = 1 // one\n  return a;\n}\n", 2, "missing ;"),
        ("int f() {\n  g(1,\n    2)\n\n  return 0;\n}\n", 3, "missing ;"),
        ("int f() {\n  return 0\n}\n", 2, "missing ;"),
        ("int f() {\n  if (a) {\n  return 0;\n}\n", 1, "{ is never closed"),
        ("int f() {\n}\n}\n", 3, "} closes nothing"),
        ('int a;\nchar *b = "c;\n', 2, '" is not closed on its line'),
        ("int a;\n/* b\nint c;\n", 2, "/* is never closed"),
        ("int a;\n#ifdef B\nint c;\n", 2, "no #endif follows"),
        ("int a;\n#endif\n", 2, "#endif has no #if"),
        ("#if A\nint a;\n#else\nint f() {\n#endif\n", 4, "{ is never closed"),
    ],
)
@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_in_c_what_no_macro_explains_is_found(name, text, line, message):
    assert new_ones(Path(name), "", text) == [Mistake(line, message, ANY, is_certain=False)]
    assert new_ones(Path(name), text, f"int other;\n{text}") == []


@pytest.mark.parametrize(
    "text",
    [
        '#ifdef __cplusplus\nextern "C" {\n#endif\nint a;\n#ifdef __cplusplus\n}\n#endif\n',
        "#if A\nint f(int a) {\n#elif B\nint f(long a) {\n#else\nint f() {\n#endif\n}\n",
        "#if 0\nit's { no code\n#endif\n#error don't (\n",
        "#define BEGIN do { \\\n  if (a) { /* b\n  c */\nint d;\n",
        "API_EXPORT int __user *f(void) NOEXCEPT;\nDECLARE(a, b)\nDECLARE(c, d)\n",
        "void f() {\n  Py_BEGIN_ALLOW_THREADS\n  g();\n  Py_END_ALLOW_THREADS\n}\n",
        "void f() {\n  for_each(a, b)\n    g(a);\n  for_each(a, b)\n  {\n  }\n}\n",
        "void f() {\n  char *a = va_arg(b, char *);\n  g(container_of(a, struct c, d));\n}\n",
        "auto a = R\"x(\n)\" { '\n)x\"; int b = 1'000; char c = '}', d = u8'\\'';\n// it's (\n",
    ],
    ids=range(9),
)
@pytest.mark.parametrize("name", ["a.c", "a.h"])
def test_macros_and_conditionals_raise_no_alarm(name, text):
    assert new_ones(Path(name), "", text) == []


@settings(max_examples=60)
@given(st.sampled_from([name for name in SOUND if name != "a.sh"]), st.text("a:={[(\"'\n\r \t#\0é"))
def test_any_text_gives_lines_that_exist_and_no_edit_gives_none(name, text):
    lines = text.count("\n") + text.count("\r") + 1
    assert all(1 <= each.line <= lines for each in new_ones(Path(name), "", text))
    assert new_ones(Path(name), text, text) == [] or not text.strip()


def test_the_model_is_told_in_the_same_result(agent):
    agent.write("a.py", "def f():\n    return 1\n")
    broke, other, cured = agent.tools(
        call("Edit", file_path="a.py", old_string="return 1", new_string="return (1"),
        call("Edit", file_path="a.py", old_string="f()", new_string="g()"),
        call("Edit", file_path="a.py", old_string="(1", new_string="1"),
    )
    assert broke.text.endswith("[Syntax error at line 2: '(' was never closed] return (1")
    assert not broke.is_error
    assert "Syntax" not in other.text + cured.text
