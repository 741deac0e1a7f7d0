import codecs

import pytest
from support.model import call


def edit(old, new, name="a.txt", **options):
    return call("Edit", file_path=name, old_string=old, new_string=new, **options)


FRENCH = "# Le café coûte très cher à Paris\r\nx = 1\r\n"
RUSSIAN = "# Это обычный комментарий на русском языке, он довольно длинный\nx = 1\n"
JAPANESE = "# これは日本語のコメントです。設定を読み込んで表示します。\nx = 1\n"


@pytest.mark.parametrize(
    ("bom", "codec", "text", "word"),
    [
        (codecs.BOM_UTF8, "utf-8", FRENCH, "café"),
        (codecs.BOM_UTF16_LE, "utf-16-le", FRENCH, "café"),
        (codecs.BOM_UTF16_BE, "utf-16-be", JAPANESE, "日本語"),
        (b"", "utf-16-le", FRENCH, "café"),
        (b"", "cp1252", FRENCH, "café"),
        (b"", "cp1251", RUSSIAN, "русском"),
        (b"", "cp932", JAPANESE, "日本語"),
    ],
)
def test_encoding_survives_read_edit_and_write(agent, bom, codec, text, word):
    edited = agent.write("a.txt", bom + text.encode(codec))
    written = agent.write("b.txt", bom + text.encode(codec))
    wanted = text.replace(word, word * 2)
    read, *_ = agent.tools(
        call("Read", file_path="b.txt"),
        edit(word, word * 2),
        call("Write", file_path="b.txt", content=wanted.replace("\r\n", "\n")),
    )
    assert read.text == text
    assert edited.read_bytes() == written.read_bytes() == bom + wanted.encode(codec)


def test_text_that_the_encoding_cannot_hold_is_refused(agent):
    path = agent.write("a.txt", FRENCH.encode("cp1252"))
    [result] = agent.tools(edit("x = 1", "x = '→'"))
    assert result.is_error
    assert "cp1252" in result.text and "U+2192" in result.text
    assert path.read_bytes() == FRENCH.encode("cp1252")


def test_a_stray_byte_in_utf8_survives(agent):
    path = agent.write("a.txt", "é ü ".encode() + b"\xff\nx = 1")
    agent.tools(edit("x = 1", "x = 2"))
    assert path.read_bytes() == "é ü ".encode() + b"\xff\nx = 2"


def test_people_get_a_diff_and_the_model_a_confirmation(agent):
    agent.write("a.txt", "one\ntwo\nthree\n")
    [result] = agent.tools(edit("two", "2"))
    assert agent.model.last.results == ["Edited a.txt at line 2."]
    assert result.diff == "--- a.txt\n+++ a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three"


def test_mistakes_are_explained_and_change_nothing(agent):
    content = "x = 1\ntotal = price * count\nx = 1\ncafe\u0301\n"
    path = agent.write("a.txt", content)
    agent.write("a.bin", b"\0\1\2x")
    cases = [
        (edit("x = 1", "x = 2"), "at lines 1, 3"),
        (edit("x=1", "x=2"), "at lines 1, 3"),
        (edit("total = price * amount", "t"), "from line 2:\ntotal = price * count"),
        (edit("caf\u00e9", "tea"), "accents"),
        (edit("", "new"), "old_string is empty"),
        (edit("total", "total"), "are the same"),
        (edit("x", "y", "b.txt"), "Did you mean a.txt?"),
        (edit("x", "y", "new/b.txt"), "There is no file"),
        (edit("x", "y", "a.bin"), "binary"),
        (edit("x", "y", "."), "a folder"),
    ]
    results = agent.tools([step for step, _ in cases])
    for result, (_, reason) in zip(results, cases, strict=True):
        assert result.is_error and reason in result.text
    assert path.read_bytes() == content.encode()
    assert not (agent.project / "new").exists()


def test_replace_all_and_creating_a_file(agent):
    path = agent.write("a.txt", "x x\r\nx\n")
    replaced, _ = agent.tools(edit("x", r"\1", replace_all=True), edit("", "hi\n", "new/b.txt"))
    assert "in 3 places" in replaced.text
    assert path.read_bytes() == b"\\1 \\1\r\n\\1\n"
    assert (agent.project / "new/b.txt").read_text() == "hi\n"
