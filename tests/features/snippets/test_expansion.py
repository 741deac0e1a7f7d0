import tomllib
from pathlib import Path

import pytest

from ketch.config.settings import Snippet
from ketch.engine import syntax
from ketch.engine.tools import prose
from ketch.errors import ToolError
from ketch.features.snippets import library
from ketch.features.snippets.expansion import Site, expand


def expanded(extension, text, template, *params):
    site = Site(syntax.grammar_of(Path(f"a.{extension}")))
    return expand(text, site, {"s": Snippet("s", template, list(params))}).text


GO_TYPES = "package a\ntype S struct{}\ntype I interface{}\ntype N int\ntype M N\ntype L L\n"


@pytest.mark.parametrize(
    ("extension", "text", "wanted"),
    [
        ("go", "func (r *R) F() (*T, error) {\n~s()\n}", "F|(*T, error)|nil"),
        ("go", "func F() (a, b int, s string, err error) {\n~s()\n}", '|0, 0, ""'),
        (
            "go",
            GO_TYPES + "func F() (S, I, M, L, [2]int) {\n~s()\n}",
            "|S{}, nil, 0, *new(L), [2]int{}",
        ),
        ("go", "func F() (p.T, time.Time, []int) {\n~s()\n}", "|*new(p.T), time.Time{}, nil"),
        ("go", "func F() int {\ng(func() bool {\n~s()\n})\n}", "F|bool|false"),
        ("py", "# é😀\nclass A:\n  async def f(s) -> list[int]:\n    ~s()", "f|list[int]|[]"),
        ("py", "def f() -> tuple[int, str]:\n  def g(): pass\n  ~s()\n", 'f|tuple[int, str]|0, ""'),
        ("py", "def f():\n  ~s()\n", "f||None"),
        ("ts", "const f = async (): Promise<number> => {\n~s()\n}", "f|Promise<number>|0"),
        ("tsx", "class A { m(): T | null {\n~s()\nreturn <p/> } }", "m|T | null|null"),
        ("js", "function f() { a.map(() => {\n~s()\n}) }", "f||undefined"),
        (
            "rs",
            "impl A { fn f() -> Result<Vec<u8>, E> {\n~s()\ng() } }",
            "f|Result<Vec<u8>, E>|Vec::new()",
        ),
        ("rs", "fn f() -> T { let a = ~s(); a }", "f|T|Default::default()"),
    ],
)
def test_the_function_around_a_call(extension, text, wanted):
    template = "<{{.FuncName}}|{{ .ReturnType }}|{{.ReturnZeros}}>"
    assert wanted + ">" in expanded(extension, text, template)


def test_no_zeros_leave_no_comma():
    text = expanded("go", "func F() error {\n\t~s()\n}", "return {{.ReturnZeros}}, err")
    assert "\treturn err\n" in text


def test_result_is_a_name_that_the_function_has_not_used():
    text = "def f(result):\n ~s()\n ~s()\n ~s(result=row)\ndef g():\n ~s()\n return result\n"
    assert expanded("py", text, "{{.result}} = h({{.result}})") == (
        "def f(result):\n result2 = h(result2)\n result3 = h(result3)\n row = h(row)\n"
        "def g():\n result = h(result)\n return result\n"
    )


@pytest.mark.parametrize(
    ("argument", "wanted"),
    [
        ('"a, b"', 'g("a, b!", "a, b")'),
        ("'say \"hi\"'", 'g("say \\"hi\\"!", \'say "hi"\')'),
        ('d["k"]', 'g("d[\\"k\\"]!", d["k"])'),
        ("Map<K, V>", 'g("Map<K, V>!", Map<K, V>)'),
        ("{{.a}}", 'g("{{.a}}!", {{.a}})'),
    ],
)
def test_quotes_go_only_where_the_template_has_its_own(argument, wanted):
    assert expanded("ts", f"~s({argument})", 'g("{{.a}}!", {{.a}})', "a") == wanted


def test_indentation_follows_the_line_and_the_file():
    text = 'def f():\r\n  ~s(g(\r\n    """a\r\nb""",\r\n  ))\r\n'
    assert expanded("py", text, "if x:\n\t{{.a}}\n\ny\n", "a") == (
        'def f():\r\n  if x:\r\n    g(\r\n      """a\r\nb""",\r\n    )\r\n\r\n  y\r\n'
    )
    assert expanded("mk", "a:\n  b\n~s()", "c:\n\td") == "a:\n  b\nc:\n\td"


@pytest.mark.parametrize(
    ("extension", "text"),
    [
        ("py", '# ~s(\n"""~s()"""\nx = a~s() + ~~s()'),
        ("go", '// ~s(1)\nvar a = `~s()` + "~s("'),
        ("rs", '/* ~s() */ const A: &str = "~s()";'),
        ("tsx", "const a = <p>~s()</p>, b = `~s()`"),
    ],
)
def test_comments_strings_and_operators_are_left_alone(extension, text):
    assert expanded(extension, text, "no") == text


def test_other_braces_are_code_and_a_semicolon_is_not_doubled():
    assert expanded("js", "~s(b);", "f({{...c}}, {{{.a}}});", "a") == "f({{...c}}, {b});"


@pytest.mark.parametrize(
    ("extension", "template", "reason"),
    [
        ("py", "{{.FuncName}}", "no function"),
        ("rb", "{{.FuncName}}", "only in Go"),
        ("py", "{{.funcname}}", "Did you mean FuncName"),
        ("py", "{{if .a}}x{{end}}", "only {{.name}} is understood"),
        ("py", "{{.a}", "only {{.name}} is understood"),
        ("py", "{{.a}}" * 200, "over 100,000"),
    ],
    ids=range(6),
)
def test_a_template_that_cannot_be_filled(extension, template, reason):
    with pytest.raises(ToolError, match=reason):
        expanded(extension, f"~s({'a' * 1000})", template, "a")


def test_a_file_that_nests_too_deeply_is_refused():
    with pytest.raises(ToolError, match="1000 levels"):
        expanded("js", "[" * 3000 + "~s()" + "]" * 3000, "a")


def test_the_narrower_language_and_then_the_later_snippet_wins():
    langs = ["TypeScript", ".tsx", "ts", "", "go"]
    snippets = [Snippet("s", str(n), lang=lang) for n, lang in enumerate(langs)]
    chosen = [library.for_file(snippets, Path(name))["s"] for name in ("a.tsx", "a.mts", "README")]
    assert [snippet.template for snippet in chosen] == ["1", "2", "3"]


def test_every_starter_gives_code_that_parses():
    frames = {
        "go": "package a\nfunc F() (int, error) {\n\t%s\n}\n",
        "py": "def f():\n    %s\n",
        "rs": "fn f() {\n    %s\n}\n",
        **dict.fromkeys(("ts", "js"), "async function f() {\n  %s\n}\n"),
    }
    for each in tomllib.loads(prose(library.__file__, "starters.toml"))["snippets"]:
        lang, params = each["lang"], each["params"]
        text = expanded(
            lang,
            frames[lang] % f"~s({', '.join(params)})".replace("type", "T"),
            each["template"],
            *params,
        )
        tree = syntax.parse(text, syntax.grammar_of(Path(f"a.{lang}"))).tree
        assert "~" not in text and not tree.root_node.has_error, text
