import asyncio
import os
import resource
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pytest

from ketch.errors import StorageError, UsageError
from ketch.store import lease, mounts
from ketch.store.database import Database
from ketch.store.ledger import Ledger, SessionRecord

RECORD = SessionRecord("abc1", "/p")
WRITER = """
import asyncio, pathlib, sys
from ketch.store.ledger import Ledger, SessionRecord

async def main():
    print("ready", flush=True)
    input()
    async with Ledger.open(pathlib.Path(sys.argv[1])) as ledger:
        async with ledger.writer(SessionRecord(sys.argv[2], "/p")) as writer:
            for number in range(25):
                await writer.append([str(number)])
            print("written", flush=True)
            sys.stdin.read()

asyncio.run(main())
"""
WRITTEN = [str(number) for number in range(25)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state/ketch.db"


def with_ledger(path, work):
    async def run():
        async with Ledger.open(path) as ledger:
            return await work(ledger)

    return asyncio.run(run())


def append(path, *texts, record=RECORD):
    async def work(ledger):
        async with ledger.writer(record) as writer:
            await writer.append(texts)

    with_ledger(path, work)


def sql(path, statement, *values):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def bodies(path, session_id=RECORD.id):
    return [entry.body for entry in with_ledger(path, lambda ledger: ledger.entries(session_id))]


def start_writers(stack, path, ids):
    """Processes that open the ledger at the same moment, write, and keep their leases."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    commands = [[sys.executable, "-c", WRITER, path, each] for each in ids]
    writers = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]
    assert all(writer.stdout.readline() == "ready\n" for writer in writers)
    for writer in writers:
        print(file=writer.stdin, flush=True)
    assert all(writer.stdout.readline() == "written\n" for writer in writers)
    return writers


def test_many_processes_create_and_share_one_ledger(path):
    ids = [f"s{number}" for number in range(8)]
    with ExitStack() as stack:
        writers = start_writers(stack, path, ids)
    assert [writer.returncode for writer in writers] == [0] * 8
    assert [bodies(path, each) for each in ids] == [WRITTEN] * 8
    assert sql(path, "SELECT count(DISTINCT id) FROM entries") == [(200,)]


def test_a_second_writer_is_told_and_a_killed_one_loses_nothing(path):
    with ExitStack() as stack:
        (writer,) = start_writers(stack, path, [RECORD.id])
        with pytest.raises(StorageError, match=f"in use by process {writer.pid} on .*--fork"):
            append(path, "second")
        with pytest.raises(StorageError, match="in use"):
            with_ledger(path, lambda ledger: ledger.delete(RECORD.id))
        writer.kill()
        if sys.platform == "linux":
            os.waitid(os.P_PID, writer.pid, os.WEXITED | os.WNOWAIT)  # dead, but not yet reaped
        else:
            writer.wait()
        append(path, "after")
    assert bodies(path) == [*WRITTEN, "after"]


def test_another_hosts_lease_holds_until_it_expires(path):
    append(path, "a")
    sql(path, "INSERT INTO leases VALUES (?, 't', 'node7', 1, 1e12)", RECORD.id)
    with pytest.raises(StorageError, match="on node7"):
        append(path, "b")
    sql(path, "UPDATE leases SET expires = 1")
    append(path, "c")
    assert bodies(path) == ["a", "c"]


def test_a_writer_that_is_idle_renews_its_lease(path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0)

    async def work(ledger):
        async with ledger.writer(RECORD):
            await ledger.database.write(lambda db: db.execute("UPDATE leases SET expires = 1"))
            is_held = partial(lease.is_in_use, session_id=RECORD.id)
            return any([await ledger.database.read(is_held) for _ in range(20)])

    assert with_ledger(path, work)


def test_a_lease_left_by_an_earlier_process_with_this_id_is_free(path):
    append(path, "a")
    holder = (RECORD.id, os.uname().nodename, os.getpid())
    sql(path, "INSERT INTO leases VALUES (?, 't', ?, ?, 1e12)", *holder)
    append(path, "b")
    assert bodies(path) == ["a", "b"]


def test_a_writer_that_was_replaced_cannot_interleave(path):
    async def work(ledger):
        async with ledger.writer(RECORD) as paused:
            with pytest.raises(StorageError, match="in use"):
                await ledger.writer(RECORD).__aenter__()
            sql(path, "UPDATE leases SET expires = 1")
            async with ledger.writer(RECORD) as successor:
                await successor.append(["new"])
            with pytest.raises(StorageError, match="took over"):
                await paused.append(["stale"])

    with_ledger(path, work)
    assert bodies(path) == ["new"]


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_newer_schema_is_refused_untouched(path, journal):
    append(path, "a")
    sql(path, "UPDATE migrations SET version = 999")
    sql(path, f"PRAGMA journal_mode = {journal}")
    before = path.read_bytes()
    with pytest.raises(StorageError, match=r"newer ketch.*Upgrade"):
        append(path, "b")
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_newer_ketch_that_crashed_keeps_its_log_too(path):
    with ExitStack() as stack:
        (writer,) = start_writers(stack, path, [RECORD.id])
        sql(path, "UPDATE migrations SET version = 999")
        writer.kill()
    files = [path, Path(f"{path}-wal")]
    before = [file.read_bytes() for file in files]
    with pytest.raises(StorageError, match="newer ketch"):
        append(path, "b")
    assert [file.read_bytes() for file in files] == before


def test_migrations_run_once_each_and_all_or_nothing(path):
    async def migrate(*steps):
        await (await Database.open(path, steps)).close()

    first, second = ["CREATE TABLE t (n)"], ["INSERT INTO t VALUES (1)"]
    asyncio.run(migrate(first))
    with pytest.raises(StorageError):
        asyncio.run(migrate(first, [*second, "NOT SQL"]))
    asyncio.run(migrate(first, second))
    asyncio.run(migrate(first, second))
    assert sql(path, "SELECT n FROM t") == [(1,)]


def test_a_full_disk_is_a_clear_error_and_writing_can_go_on(path):
    async def work(ledger):
        async with ledger.writer(RECORD) as writer:
            await ledger.database.read(lambda db: db.execute("PRAGMA max_page_count = 20").close())
            with pytest.raises(StorageError, match=r"is full\. Free some space"):
                await writer.append(["half", "x" * 500_000])
            await writer.append(["small"])

    with_ledger(path, work)
    assert bodies(path) == ["small"]


def test_a_write_that_the_system_refuses_keeps_what_was_there(path):
    append(path, "a")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(StorageError, match="full"):
            append(path, "x" * 500_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert bodies(path) == ["a"]


def test_a_damaged_file_is_named_and_kept(path):
    path.parent.mkdir()
    path.write_text("not a database " * 100)
    with pytest.raises(StorageError, match=r"ketch\.db is damaged"):
        append(path, "a")
    assert path.read_text() == "not a database " * 100


def test_the_ledger_is_private(path):
    path.parent.mkdir(mode=0o755)
    append(path, "a")
    assert (path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)


@pytest.mark.parametrize(
    ("table", "journal"),
    [
        ("srv:/ / nfs4 rw 0 0", "delete"),
        ("//me@srv/share on / (smbfs, nodev)", "delete"),
        ("srv:/ / nfs4 rw 0 0\n/dev/a {folder} ext4 rw 0 0", "wal"),
        ("/dev/a / ext4 rw 0 0\nsrv:/ {folder}/ketch nfs rw 0 0", "wal"),
    ],
)
def test_a_network_disk_stays_off_wal(path, monkeypatch, table, journal):
    monkeypatch.setattr(mounts, "_mount_table", lambda: table.format(folder=path.parent))
    append(path, "a")
    assert sql(path, "PRAGMA journal_mode") == [(journal,)]


def test_sessions_are_found_by_prefix_and_by_project(path):
    append(path, "a")
    append(path, "b", record=SessionRecord("abc2", "/q"))
    append(path, "c", record=SessionRecord("def", "/p", parent_id="abc1"))
    assert with_ledger(path, lambda ledger: ledger.latest(Path("/p"))).id == "abc1"
    assert with_ledger(path, lambda ledger: ledger.find("ABC2")).project == "/q"
    for prefix, message in (("abc", "Several"), ("%", "No session"), ("", "No session")):
        with pytest.raises(UsageError, match=message):
            with_ledger(path, lambda ledger, prefix=prefix: ledger.find(prefix))


def test_a_fork_outlives_its_source_and_deleted_text_is_gone(path):
    append(path, "shared")
    fork = with_ledger(path, lambda ledger: ledger.fork(RECORD, Path("/p")))
    append(path, "hush-hush")
    with_ledger(path, lambda ledger: ledger.delete(RECORD.id))
    assert (bodies(path), bodies(path, fork.id)) == ([], ["shared"])
    assert b"hush-hush" not in path.read_bytes()
