import os
import re
import threading
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import call

from ketch.config.encoding import Encoding
from ketch.features.files import paging


def read(name="a.txt", **range_):
    return call("Read", file_path=name, **range_)


def test_a_whole_file_is_exact_and_a_range_is_numbered(agent):
    agent.write("a.txt", "one \r\n\ttwo\nthree")
    whole, part, end, past = agent.tools(
        read(), read(offset="2", limit=1), read(offset=3), read(offset=9)
    )
    assert whole.text == "one \r\n\ttwo\nthree"
    assert part.text == "2\t\ttwo\n[The file is 16 bytes. Go on with offset=3.]"
    assert end.text == "3\tthree"
    assert past.is_error and "only 3 lines" in past.text


def test_following_the_footers_reads_a_big_file_once(agent):
    rows = [f"line {n} " + "é" * 30 for n in range(1, 1201)]
    agent.write("a.txt", "\n".join(rows))

    def go_on(request):
        return read(offset=int(re.search(r"offset=(\d+)", request.results[-1])[1]))

    pages = [result.text for result in agent.tools(read(), go_on, go_on)]
    assert max(len(page.encode()) for page in pages) <= 50_000
    assert re.findall(r"(?m)^\d+\t(.*)", "\n".join(pages)) == rows


def test_huge_lines_are_clipped_and_do_not_count_as_seen(agent):
    agent.write("a.txt", "x" * 2000 + "\r\n" + "y" * 90_000 + "\r\n")
    page, written = agent.tools(read(), call("Write", file_path="a.txt", content=""))
    assert page.text == f"1\t{'x' * 2000}\n2\t{'y' * 2000} [+88000 characters]"
    assert written.is_error


def test_a_folder_is_listed(agent):
    agent.write("d/sub/x", "")
    agent.write("d/a", "")
    (agent.project / "d/loop").symlink_to("loop")
    listing, empty = agent.tools(read("d"), read("d/a"))
    assert listing.text == "a\nloop\nsub/"
    assert "empty" in empty.text


def test_what_is_not_text_is_refused_with_the_reason(agent):
    os.mkfifo(agent.project / "fifo")
    agent.write("image", b"\x89PNG\r\n\x1a\n\0\0")
    reasons = {"fifo": "a pipe", "/dev/zero": "a device", "image": "binary", "no": "no file"}
    for result, reason in zip(agent.tools(*map(read, reasons)), reasons.values(), strict=True):
        assert result.is_error and reason in result.text


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("pages") / "file"


def test_paging_does_not_load_the_file(path):
    path.write_bytes(b"x" * 15_000_000 + b"\n" + b"row\n" * 2_000_000 + b"last\n")
    tracemalloc.start()
    try:
        pages = [
            paging.read_page(path, Encoding(), range(n, n + 1), 9000, threading.Event())
            for n in (1, 2_000_002)
        ]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert pages[1].rows == ["2000002\tlast"]
    assert peak < 6_000_000


@given(
    st.lists(st.tuples(st.text("aé😀 \f", max_size=9), st.sampled_from(["\n", "\r\n"]))),
    st.sampled_from(["", "end"]),
    st.sampled_from([Encoding(), Encoding("utf-16-le", b"\xff\xfe")]),
    st.integers(1, 7),
    st.integers(1, 5),
    st.integers(140, 300),
)
def test_pages_add_up_to_the_file(path, rows, unended, encoding, chunk, limit, room):
    path.write_bytes(encoding.encode("".join(map("".join, rows)) + unended))
    wanted = [text for text, _ in rows] + ([unended] if unended else [])
    seen = []
    with patch.object(paging, "_CHUNK_CHARACTERS", chunk):
        for _ in range(len(wanted) + 1):
            lines = range(len(seen) + 1, len(seen) + 1 + limit)
            page = paging.read_page(path, encoding, lines, room, threading.Event())
            assert len(page.rows) <= limit and len("\n".join(page.rows).encode()) <= room
            seen += page.rows
            if page.reached_end:
                break
    assert page.reached_end
    assert seen == [f"{n}\t{text}" for n, text in enumerate(wanted, 1)]


def test_a_hint_names_no_hidden_file(agent):
    agent.settings(denyPaths=["payroll-2026.csv"])
    agent.write("payroll-2026.csv", "")
    agent.write("notes.txt", "")
    edit = call("Edit", file_path="payroll.csv", old_string="a", new_string="b")
    *hidden, plain = agent.tools(read("payroll.csv"), edit, read("note.txt"))
    assert all("There is no file" in each.text and "2026.csv" not in each.text for each in hidden)
    assert "Did you mean notes.txt?" in plain.text
