import asyncio
import re
from pathlib import Path

from support.model import call

from ketch.engine.caps import REPLY_CAP_BYTES, ReplyAllowance
from ketch.engine.tools import ToolResult
from ketch.store.outputs import OutputStore


def fit(folder, result):
    return asyncio.run(ReplyAllowance(OutputStore(folder), 1).fit(result, 16_000)).text


def stored(text):
    return Path(re.search(r"is in (\S+);", text)[1]).read_text(encoding="utf-8")


def test_the_cap_counts_bytes(tmp_path):
    assert fit(tmp_path, ToolResult("é" * 8000)) == "é" * 8000
    cut = fit(tmp_path, ToolResult("title\n" + "é" * 8000))
    assert 3900 < len(cut.encode()) < 4500
    assert stored(cut) == "title\n" + "é" * 8000


def test_a_cut_failure_keeps_its_end(tmp_path):
    cut = fit(tmp_path, ToolResult("first\n" + "röw\n" * 9000 + "[Exit code 2]", is_error=True))
    assert cut.startswith("first\n") and "röw\n[Exit code 2]\n[Cut" in cut
    assert len(cut.encode()) < 4500


def test_a_result_that_cannot_be_stored_says_so(tmp_path):
    (tmp_path / "file").touch()
    assert "could not be stored" in fit(tmp_path / "file", ToolResult("row\n" * 9000))


def test_the_calls_of_one_reply_share_a_cap(agent):
    contents = {f"f{n}": f"file {n}\n" * 6000 for n in range(7)}
    for name, content in contents.items():
        agent.write(name, content)

    def overwrite_a_cut_one(request):
        cut = next(text for text in request.results if "[Cut" in text)
        return call("Write", file_path=f"f{cut[5]}", content="")

    reads = [call("Read", file_path=name) for name in contents]
    *results, written = agent.tools(reads, overwrite_a_cut_one)
    texts = [result.text for result in results]
    assert sum(map(len, texts)) <= REPLY_CAP_BYTES
    assert sum(text in contents.values() for text in texts) == 4
    assert {stored(text) if "[Cut" in text else text for text in texts} == set(contents.values())
    assert "not read all" in written.text
