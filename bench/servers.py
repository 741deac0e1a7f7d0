"""The servers under load, on loopback, with a scripted model: python bench/servers.py"""

import asyncio
import json
import socket
import sqlite3
import statistics
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import browser as browsing
from support import streams
from support.model import Reply, call
from support.servers import Server
from teams import fresh, megabytes

SESSIONS, LISTENERS_EACH = 100, 2
WORDS = [f"word{number} " for number in range(300)]
REPLIES = 3
FLOOD = ["x" * 1000 + " "] * 3000


def api_for(agent):
    streams.halves = lambda text: [f"{word} " for word in text.split()]  # an event for each word
    server = Server(agent, "serve", "--yolo").__enter__()
    server.headers = {"authorization": f"Bearer {server.printed_secret()}"}
    return server


async def listen(api, session, is_ready):
    """Every event of the session, up to a result."""
    reader, writer = await asyncio.open_connection("127.0.0.1", api.port, limit=2**24)
    writer.write(_request(api, session))
    await reader.readuntil(b"\r\n\r\n")
    is_ready.release()
    events = []
    while not events or events[-1]["type"] != "result":
        if (line := await reader.readline()).startswith(b"data: "):
            events.append(json.loads(line[6:]))
    writer.close()
    return events


def _request(api, session):
    headers = f"Host: localhost\r\nAuthorization: {api.headers['authorization']}"
    return f"GET /v1/sessions/{session}/events HTTP/1.0\r\n{headers}\r\n\r\n".encode()


async def run_all(api, sessions, listeners_each):
    is_ready = asyncio.Semaphore(0)
    listeners = [asyncio.create_task(listen(api, s, is_ready)) for s in sessions * listeners_each]
    for _ in listeners:
        await is_ready.acquire()
    began = time.monotonic()
    for session in sessions:
        with await asyncio.to_thread(api.stream, "POST", "/v1/messages", _go(session)) as stream:
            assert stream.status == 200
    return await asyncio.gather(*listeners), time.monotonic() - began


def _go(session):
    return {"message": "go", "session_id": session}


def many_sessions():
    everyone = threading.Barrier(SESSIONS)

    def step(request):
        calls = [call("Bash", command="echo hi")] if len(request.results) < REPLIES - 1 else []
        # All of them are in mid-stream at the same moment.
        return Reply("".join(WORDS), calls, midway=lambda _request: everyone.wait(120))

    with fresh(in_git=True) as agent:
        agent.model.play("*", then=step)
        api = api_for(agent)
        sessions = [api.ask("POST", "/v1/sessions").json["id"] for _ in range(SESSIONS)]
        heard, seconds = asyncio.run(run_all(api, sessions, LISTENERS_EACH))
        for events in heard:
            assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
            assert [e["text"] for e in events if e["type"] == "text_delta"] == WORDS * REPLIES
        peak = megabytes(api.process.pid, "VmHWM")
        api.__exit__(None, None, None)
    print(f"{SESSIONS} sessions, {len(heard)} listeners: {sum(map(len, heard)):,} events whole and")
    print(f"in order, in {seconds:.1f} s; peak {peak:.0f} MB")


def stalled_listener():
    with fresh(in_git=False) as agent:
        agent.model.play("*", then="".join(FLOOD))
        api = api_for(agent)
        times = {False: [], True: []}
        for has_stalled in [False, True] * 5:
            session = api.ask("POST", "/v1/sessions").json["id"]
            with closing(socket.socket()) as stalled:
                stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                if has_stalled:
                    stalled.connect(("127.0.0.1", api.port))
                    stalled.sendall(_request(api, session))
                times[has_stalled].append(asyncio.run(run_all(api, [session], 1))[1])
        api.__exit__(None, None, None)
    alone, beside = (statistics.median(times[each]) for each in (False, True))
    print(
        f"a turn of 9 MB of events: {alone:.2f} s; beside a listener that reads nothing, ", end=""
    )
    print(f"{beside:.2f} s, {beside / alone:.2f}x")


def long_session():
    answer = "A **paragraph** of the answer, with `code` in it.\n\n```python\nprint(1)\n```\n"
    with fresh(in_git=True) as agent:
        ids = {count: [_stored(agent, answer, count) for _ in range(7)] for count in (20, 5000)}
        times = {count: [] for count in ids}
        with (
            Server(agent, "web", "--password", "pw") as web,
            browsing.chromium() as browser,
            browsing.logged_in(browser, web, "pw") as page,
        ):
            for short, long in zip(*ids.values(), strict=True):
                for count, session in ((20, short), (5000, long)):
                    began = time.monotonic()
                    page.goto(f"{web.url}/s/{session}")
                    shown = time.monotonic() - began
                    page.wait_for_function("() => document.querySelector('#model')", polling=5)
                    times[count].append((shown, time.monotonic() - began))
    for at, what in enumerate(("shown", "ready for a prompt")):
        short, long = (statistics.median(each[at] for each in times[n]) * 1000 for n in ids)
        print(f"{what}: 20 messages {short:.0f} ms, 5,000 {long:.0f} ms, {long / short:.2f}x")


def _stored(agent, answer, messages):
    """One real turn, whose entries are then copied."""
    session = agent.turn(answer, prompt="Explain this part of the code.")[-1].session_id
    with closing(sqlite3.connect(agent.home / "ketch.db")) as db, db:
        query = "SELECT body FROM entries WHERE session_id = ? AND body ->> 'type' IN (?, ?, ?)"
        turn = db.execute(f"{query} ORDER BY position", (session, "turn", "user", "assistant"))
        rows = [(session, body) for (body,) in turn] * (messages // 2 - 1)
        db.executemany("INSERT INTO entries VALUES (NULL, hex(randomblob(16)), ?, 0, ?)", rows)
    return session


if __name__ == "__main__":
    many_sessions()
    stalled_listener()
    long_session()
