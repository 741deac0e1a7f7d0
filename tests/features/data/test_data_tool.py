import asyncio
import json
import os
import threading
import tracemalloc

import pytest
from support.model import call

from ketch.features.data import source
from ketch.features.data.problems import RefusalError

TOKEN = "ghp_" + "a1B2" * 9
PASSWORD = "x7Kq9Zr2Lm4Vb8Nc3Td6"


def test_the_installed_command_reaches_it_through_the_gateway(agent, model):
    agent.write("sales.csv", "Sales\r\n\r\nid;Größe\r\n007;1,5\r\n".encode("cp1252"))
    arguments = {"op": "select", "path": "sales.csv"}
    model.script(call("Gateway", op="call", name="Data", args=arguments), "done")

    assert agent.run("-p", "look").returncode == 0
    assert json.dumps('id,Größe\n007,"1,5"\n')[1:-1] in json.dumps(model.last.body)


def test_only_regular_files_that_are_not_denied_are_read(agent):
    os.mkfifo(agent.project / "pipe.csv")
    agent.write("private.csv", "a,b\nconfidential,1\n")
    agent.settings(denyPaths=["private.csv"])
    paths = ["pipe.csv", os.devnull, ".", "gone.csv", "private.csv"]
    results = agent.tools(*(call("Data", op="select", path=path) for path in paths))

    assert all(result.is_error for result in results)
    for result, words in zip(
        results, ["a pipe", "a device", "a folder", "not_found"], strict=False
    ):
        assert words in result.text
    assert "confidential" not in results[-1].text


@pytest.mark.parametrize("op", ["inspect", "select"])
@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_no_part_of_a_secret_shows(data, op, name):
    row = {"id": 1, "short": f"{'x' * 25} {TOKEN}", "long": f"{'x' * 185} {TOKEN}"}
    row["api_key"] = PASSWORD
    as_csv = f"{','.join(row)}\n{','.join(map(str, row.values()))}\n"
    text = data(op, name, as_csv if name == "a.csv" else json.dumps([row]))
    assert "[secret:" in text
    assert "ghp_" not in text
    assert PASSWORD[:8] not in text


@pytest.mark.parametrize(
    ("name", "start", "filling", "kind"),
    [
        ("a.csv", b"a,b\n1,", b"x", "too_long"),
        ("a.csv", b'a,b\n1,"', b"x" * 999 + b"\n", "unclosed_quote"),
        ("a.json", b'["', b"x", "truncated"),
        ("a.json", b"[", b"1", "too_long"),
        ("a.json", b"", b"[", "too_deep"),
    ],
    ids=["line", "quote", "string", "number", "nesting"],
)
def test_memory_does_not_grow_with_a_broken_file(data, name, start, filling, kind):
    size = 50_000_000 if name == "a.csv" else 8_000_000
    content = start + filling * (size // len(filling))
    tracemalloc.start()
    try:
        with pytest.raises(RefusalError) as refusal:
            data("inspect", name, content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert refusal.value.kind == kind
    assert peak < size * 0.9


def test_a_scan_leaves_the_loop_free_and_stops_on_cancel(agent, model, monkeypatch):
    agent.write("a.csv", "a,b\n" + "1,2\n" * source.CHUNK_BYTES)
    model.script(call("Data", op="inspect", path="a.csv"))
    scanning, cancelled = threading.Event(), threading.Event()
    checks = []
    check_stop = source.Source.check_stop

    def pausing(self):
        checks.append(self)
        if len(checks) == 2:
            scanning.set()
            cancelled.wait()
        check_stop(self)

    monkeypatch.setattr(source.Source, "check_stop", pausing)

    async def scenario():
        async with agent.session() as session:

            async def turn():
                return [event async for event in session.prompt("go")]

            task = asyncio.create_task(turn())
            await asyncio.to_thread(scanning.wait)
            task.cancel()
            await asyncio.wait([task])
        cancelled.set()

    asyncio.run(scenario())  # which waits for the scan's thread
    assert len(checks) == 2
