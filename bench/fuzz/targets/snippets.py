"""Snippets: only ToolError, no argument is lost, and the text around the calls stays as it was.

The input is a file's extension, its text and the template of ~s(a, b), with %% between them.
"""

import re
from pathlib import PurePath

from ketch.config.settings import Snippet
from ketch.engine.syntax import grammar_of
from ketch.errors import ToolError
from ketch.features.snippets import calls
from ketch.features.snippets.expansion import Expansion, Site, expand
from targets import text_of

SEEDS = [
    'go%%type S struct{}\nfunc F() (S, error) {\n\t~s(g(1, 2), "b")\n}%%'
    '{{.result}} := {{.a}}\nif x {\n\treturn {{.ReturnZeros}}, E("{{.b}}")\n}',
    "py%%def f() -> tuple[int, str]:\r\n    ~s([1,\r\n 2], r'x', result=y)  # ~s(\r\n%%"
    "try:\n  {{.a}}\nexcept E:\n  log('{{.FuncName}}', '''{{.b}}''')\n  return {{.ReturnZeros}}",
    'rs%%fn f<\'a>() -> Result<Vec<u8>, E> { ~s(M<A, B>::n(), r#"c"#); }%%'
    '{{.a}}.or(r#"{{.b}}"#, {{.ReturnZeros}});',
    "tsx%%const f = (): Promise<number> => { ~s(`a${b}`, c => d) }%%`{{.a}}` {{.ReturnType}}",
    "md%%It's ~s(a, b), ~~s(c) and ~t(d).%%{{ .a }}",
]
WORDS = [
    *"()[]{}<>,'\"`\\#\n\r\t ;é😀",
    *("~s(", "~s(a, b)", "{{.a}}", "{{.b}}", "{{.result}}", "{{.FuncName}}", "{{if .a}}", '"""'),
    *("//", "/*", "\r\n", "=>", "result=", 'r#"'),
]


def fields_of(data: bytes) -> tuple[Site, str, str]:
    extension, text, template = [*text_of(data).split("%%", 2), "", ""][:3]
    return Site(grammar_of(PurePath(f"a.{extension}"))), text, template


def parse(data: bytes) -> Expansion | None:
    site, text, template = fields_of(data)
    try:
        return expand(text, site, {"s": Snippet("s", template, ["a", "b"])})
    except ToolError:
        return None


def check(data: bytes) -> None:
    if (expansion := parse(data)) is None:
        return
    site, text, _ = fields_of(data)
    assert expansion.used or expansion.text == text, "text without a call was changed"
    family = site.grammar.family if site.grammar else None
    at = reached = 0
    for call in calls.find(text, ["s"], family):
        between = text[at : call.start]
        reached = expansion.text.index(between, reached) + len(between)
        at = call.end
        arguments = calls.split(call.inside, family)
        assert bare("".join(arguments)) == bare(call.inside), f"{arguments} lack something"
    assert expansion.text[reached:].endswith(text[at:]), "the text after the last call was changed"


def bare(text: str) -> str:
    return re.sub(r"[\s,]", "", text)
