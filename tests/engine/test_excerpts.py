import pytest

from ketch.engine.excerpts import excerpt, looks_binary

FILLER = b"an ordinary line\n"


def excerpt_of(tmp_path, data):
    (tmp_path / "out").write_bytes(data)
    return excerpt(tmp_path / "out", data[-16_000:])


def test_error_lines_are_found_and_numbered_across_chunks(tmp_path):
    errors = [
        "main.c:3: error: expected ';'",
        "FAILED test_a.py::test_b",
        "E   1 != 2",
        "KeyError: 'name'",
        "thread 'main' panicked at lib.rs",
    ]
    harmless = b"test_error_handling PASSED\ncompiling src/error.c\n0 errors\n"
    data = FILLER * 70_000 + "\n".join([*errors, ""]).encode() + harmless + FILLER * 500
    middle = excerpt_of(tmp_path, data).split("numbered ...]\n")[1].split("\n[...]")[0]
    assert middle.split("\n") == [f"{n}: {line}" for n, line in enumerate(errors, 70_001)]


def test_a_repeated_error_does_not_crowd_out_another(tmp_path):
    repeated = b"".join(b"error: retry %d\n" % n for n in range(3000))
    text = excerpt_of(tmp_path, FILLER * 500 + repeated + b"error: disk full\n" + FILLER * 500)
    assert text.count("retry") == 1
    assert "3501: error: disk full" in text


@pytest.mark.parametrize(
    "data",
    [
        "é".encode() * 50_000,
        b"abcd\xff" * 20_000,
        b"".join(b"error: %s\n" % (bytes([97 + n % 26]) * n) for n in range(600)),
    ],
    ids=["one line", "invalid bytes", "all errors"],
)
def test_an_excerpt_is_about_four_kilobytes(tmp_path, data):
    assert 2000 < len(excerpt_of(tmp_path, data).encode()) < 4500


def test_only_mostly_undecodable_output_is_binary():
    assert looks_binary(bytes(range(256)))
    assert not looks_binary("Le café est fermé\n".encode("cp1252") * 9)
    assert not looks_binary(b"./src/main.py\0" * 9)
