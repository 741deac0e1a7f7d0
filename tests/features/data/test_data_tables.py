import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ketch.features.data import source, table_report
from ketch.features.data.problems import RefusalError

PLAIN = "id,name,price\n007,Zoë,1.10\n12345678901234567890,Ann,2.50\n"
SHOWN = PLAIN + "[2 rows (exact).]"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        *(PLAIN.replace(",", delimiter) for delimiter in (";", "\t", "|", ", ")),
        *(PLAIN.replace("\n", ending) for ending in ("\r\n", "\r", "\r\r\n", ",,\n", "\n,,\n")),
        *(PLAIN.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        "sep=:\r\n" + PLAIN.replace(",", ":"),
        "Prices\n" + PLAIN,
        "Prices,,\nExported,2024-01-31,\n,,\n" + PLAIN,
        "Prices, by Ann\n" + PLAIN.replace(",", ";"),
        "# made by a script, today, at noon\n" + PLAIN,
        PLAIN.rstrip(),
        PLAIN + "\x1a",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(data, content):
    assert data("select", "a.csv", content).startswith(SHOWN)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1,5;2\n1.000,25;3\n", "a: decimal; 2 distinct; 1,5 to 1.000,25 (decimal comma)"),
        ("1,5;2,5\n3,5;4,5\n", "2 rows, 2 columns"),
        ("price\n1,5\n2,25\n", "2 rows, 1 column"),
        ("a;b\n1,234;x\n7;y\n", "no range, as 1,234 may have decimals or thousands"),
        ("name\nSmith, Ann\nBob\nEve\n", "3 rows, 1 column"),
        ("1,Ann\n2,Bob\n", "No header found (else pass header=1)"),
        ("a,b\nx,y\n", "Line 1 is taken as the header (else header=0)"),
        ("country,2023,2024\nFR,5,6\nDE,7,8\n", "2024: integer; 2 distinct; 6 to 8"),
        ("Source,WDI,\n\nland,1960,1961,\nTD,1.5,2,\nAW,,3,\n", "header on line 3"),
        ("a,a,,a_2\n1,2,3,4\n", "names became: a_2_, column3"),
        (",a\n0,5\n1,6\n", "column1: integer"),
        ("name,\nAnn,3\nBob,4\n", "header on line 1"),
        ("a,b,,\n1,2,,x\n", "1 row, 4 columns"),
        ('a,b\n1,"x\r\ny"\n2,z\n', "Line breaks in cells: 1 row, from line 2"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "Line 4 is counted, but may be a footer: Total,3"),
        ('a\tb\n1\t"Big" Al\n2\tx\n', "quotes=none"),
        ('a,b\n1,"say \\"hi\\", Al"\n', 'say "hi", Al'),
        ("a,b\n1,'x, y'\n2,z\n", "x, y | z"),
        ("1;a,b\n2;c,d\n", 'Split at ";", but "," fits too'),
        ("zip\n01234\n90210\n", "01234 | 90210"),
        ("a,b\n", "0 rows, 2 columns"),
    ],
)
def test_inspect_says_what_it_found_and_what_it_guessed(data, content, expected):
    assert expected in data("inspect", "a.csv", content)


def test_each_guess_can_be_overruled(data):
    content = 'x\nя:b\n"1:2\n'.encode("koi8_r")
    arguments = {"delimiter": ":", "header": 2, "quotes": "none", "encoding": "koi8_r"}
    assert data("select", "a.csv", content, **arguments) == 'я,b\n"""1",2\n[1 row (exact).]'
    assert "2 rows" in data("inspect", "a.csv", "a,b\nx,y\n", header=0)


def test_a_code_page_is_found_when_its_first_byte_comes_late(data):
    rows = source.CHUNK_BYTES // 40
    content = "id,name\n" + f"1,{'x' * 80}\n" * rows + "2,Müller €\n"
    assert "2,Müller €" in data("select", "a.csv", content.encode("cp1252"), offset=rows)


def test_validate_places_each_flaw(data):
    content = "a,b\n1,éé\n2\n3,4,5\na,b\n".encode() + b"6,\xff\n7,\0\n"
    text = data("validate", "a.csv", content)
    assert text.startswith("Invalid:")
    places = {"short_row": 3, "long_row": 4, "repeated_header": 5, "bad_encoding": 6}
    for kind, line in (places | {"nul_byte": 7}).items():
        assert f"{kind} x1 at line {line}" in text
    assert "3,4,5" in data("select", "a.csv", content)


def test_select_pages_through_chosen_columns(data):
    content = "Id,Name\n" + "".join(f"{at},n{at}\n" for at in range(10))
    text = data("select", "a.csv", content, columns=["name", "Id"], offset=3, limit=2)
    footer = "[10 rows (exact), 2 shown from offset 3. Go on with offset=5.]"
    assert text == f"Name,Id\nn3,3\nn4,4\n{footer}"


def test_a_page_ends_where_the_result_is_full(data):
    text = data("select", "a.csv", "a,b\n" + f"1,{'x' * 99}\n" * 500, limit=500)
    assert len(text) < 16_000
    assert f"Go on with offset={text.count('1,x')}." in text


def test_rows_before_a_fault_can_be_selected(data):
    text = data("select", "a.csv", 'a,b\n1,2\n3,"4\n', limit=1)
    assert "1,2\n" in text
    assert "total is unknown, because of unclosed_quote at line 3" in text


def test_the_count_is_exact_when_the_columns_are_sampled(data, monkeypatch):
    monkeypatch.setattr(table_report, "SAMPLED_CELLS", 10)
    text = data("inspect", "a.csv", "a,b\n" + "1,2\n" * 50)
    assert "50 rows, 2 columns (exact)" in text
    assert "sampled from the first 5 rows" in text


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        ('a,b\n1,"x\n2,y\n', {}, "unclosed_quote at line 2"),
        ('a,b\n1,"x\n2,"y"\n', {}, "bad_quote at line 2.*line 3"),
        ('sep=,\na,b\n1,"x"y\n', {}, "bad_quote at line 3"),
        pytest.param("a,b\n" + "1," * 100_001, {}, "too_wide at line 2", id="wide"),
        (" \n", {}, "empty"),
        (",,\n,,\n", {}, "empty"),
        (PLAIN, {"columns": ["nmae"]}, "unknown_column.*Did you mean name"),
        (PLAIN, {"pointer": "/0"}, "bad_argument"),
        (PLAIN, {"delimiter": "::"}, "bad_argument"),
        (PLAIN, {"encoding": "zlib"}, "bad_argument"),
        (PLAIN, {"header": 9}, "bad_argument at line 9"),
        (b"PK\x03\x04\x14\0[Content_Types].xml", {}, "unsupported_format.*xlsx"),
        (b"PAR1\x15\x04", {}, "unsupported_format.*Parquet"),
        (b"\x1f\x8b\x08\0", {}, "unsupported_format.*gzip"),
        (bytes(range(256)), {}, "unsupported_format.*binary"),
    ],
)
def test_a_refusal_has_a_kind_and_a_position(data, content, arguments, expected):
    with pytest.raises(RefusalError, match=expected):
        data("inspect", "a.csv", content, **arguments)


CELLS = st.text('a1é,;"\r\n ', max_size=6).map("x{}".format)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=6), st.sampled_from(["utf-8", "utf-16"]))
def test_cells_survive_wherever_a_chunk_ends(data, small_chunks, rows, codec):
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows([("a", "b"), *rows])
    content = written.getvalue().encode(codec)
    text = data("select", "a.csv", content, delimiter=",", header=1, quotes="double")
    _, *shown, _ = csv.reader(io.StringIO(text, newline=""))
    assert list(map(tuple, shown)) == rows


@given(st.text("a1.,;\t|\"'\\#\r\n ", max_size=30), st.sampled_from(["inspect", "select"]))
def test_any_text_is_read_or_refused(data, content, op):
    try:
        assert "(exact)" in data(op, "a.csv", content)
    except RefusalError as refusal:
        assert refusal.kind in ("empty", "unclosed_quote", "bad_quote")
