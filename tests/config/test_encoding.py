import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch import text as helpers
from ketch.config.encoding import detect

PROSE = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=20)


@given(PROSE, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_unicode_is_read_and_written_back_exactly(text, codec):
    data = f"a{text}".encode(codec)
    encoding = detect(data)
    assert encoding.decode(data) == f"a{text}"
    assert encoding.encode(f"a{text}") == data


@given(st.lists(st.integers(32, 255), max_size=12).map(bytes))
def test_even_a_wrong_guess_loses_no_byte(tail):
    data = b"x = " + tail
    encoding = detect(data)
    assert encoding.encode(encoding.decode(data)) == data


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1252", "Größe: 5 €, naïve café"),
        ("cp1251", "# Это обычный комментарий на русском языке, который объясняет работу кода."),
        ("cp932", "# これは日本語のコメントです。設定ファイルを読み込みます。"),
        ("iso8859_5", "# coding: iso-8859-5\nда"),
        *(("cp1252", f"# coding: {name}\ncafé") for name in ("hex", "rot13", "zlib", "nonsense")),
    ],
)
def test_legacy_code_pages_are_recognised(codec, text):
    data = text.encode(codec)
    assert detect(data).decode(data) == text


@pytest.mark.parametrize("data", [b"\x7fELF\x02\x01\0\0\0", b"%PDF-1.7", b"\0" * 64])
def test_binary_data_has_no_encoding(data):
    assert detect(data) is None


@given(st.text("a\x1b[]0;m\x07\x9b\n\ud83d\ude00é", max_size=12))
def test_printable_text_is_valid_and_holds_no_control(text):
    shown = helpers.printable(text)
    assert set(shown) <= set("a[]0;m\né😀\ufffd")
    assert shown.count("\n") == text.count("\n")


def test_text_is_shortened_for_people():
    assert helpers.one_line(" " * 500 + "fix\n the  bug", 8) == "fix the…"
    assert helpers.first_bytes("aé😀", 5) == "aé"
    assert [helpers.human_size(size) for size in (999, 999_900)] == ["999 bytes", "1 MB"]


def test_a_declaration_counts_while_the_file_is_still_ascii():
    assert detect(b"# coding: latin-1\nx = 1\n").encode("é") == b"\xe9"


def test_a_declared_codec_that_would_drop_the_last_bytes_is_not_believed():
    data = b"# coding: iso2022_jp\n\x1b(B"
    encoding = detect(data)
    assert encoding.encode(encoding.decode(data)) == data
