"""Front matter: only UsageError, fields that can be sent, and PyYAML agrees with simple_yaml."""

import re
from contextlib import suppress

import msgspec
import yaml

from ketch.config import frontmatter, full_yaml, simple_yaml
from ketch.errors import UsageError
from targets import text_of

SEEDS = [
    "name: a\ndescription: Use it, now\ntools: [Read, 'b c']\nloud: true",
    'paths:\n  - "*.py"\n  - b\nabout: >-\n  one\n  two\nhooks:\n  a:\n    b: |\n      c',
    "paths: **/*.py, *.{c,h} # d\ntools:Read\n\t- e",
    'description: Say "a": b\n<example>\nuser: c\n</example>\nmodel: m',
    'a: &x [1, 2.5, 2020-01-02]\nb: *x\nc: {d: "\\u00e9"}',
]
WORDS = [
    *("\n", "\n  ", "\n- ", ": ", ":", " #", "#", "'", '"', "[", "]", "{", "}", ",", "|", ">", "?"),
    *("no", "null", "~", "1", "0x_", "1:2", ".inf", "=", "<<", "&x ", "*x", "---", "\t", "\u00a0"),
    *("!!int ", "!!bool ", "!!timestamp ", "!!binary ", "!!set ", "!!float ", '"\\ud800"', "\\U"),
]


def parse(data: bytes) -> frontmatter.Document | None:
    try:
        document = frontmatter.parse(f"---\n{text_of(data)}\n---\nBody", "f")
    except UsageError:
        return None
    for key in list(document.fields)[:5]:
        with suppress(UsageError):
            document.strings(key)
    return document


def check(data: bytes) -> None:
    if document := parse(data):
        assert document.body.endswith("Body"), "the text below it is lost"
        assert all(isinstance(key, str) for key in document.fields), "a key is not text"
        msgspec.msgpack.encode([each for each in document.fields.values() if isinstance(each, str)])
    header = text_of(data) + "\n"
    if (quick := simple_yaml.load(header)) is None:
        return
    try:
        theirs = full_yaml.load(header)
    except full_yaml.LimitError:
        return
    except yaml.YAMLError:
        # On purpose, a colon within a value is text.
        assert re.search(r": .*:( |$)", header, re.MULTILINE), f"only ketch reads it, as {quick}"
    else:
        assert quick == theirs, f"ketch reads {quick}, and PyYAML {theirs}"
