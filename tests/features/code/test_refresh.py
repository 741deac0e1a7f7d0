import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ketch.errors import StorageError, ToolError
from ketch.features.code import database, pool, refresh
from ketch.features.code.asking import ask
from ketch.features.code.project import StoppedError
from ketch.features.code.questions import Question


@pytest.fixture
def parsed(monkeypatch):
    """The files that were sent to workers."""
    names, parse_all = [], pool.parse_all

    def noting(project, wanted):
        names.extend(wanted)
        return parse_all(project, wanted)

    monkeypatch.setattr(pool, "parse_all", noting)
    return names


def test_only_changed_and_new_files_are_parsed(shop, parsed, monkeypatch):
    monkeypatch.setattr(refresh, "_SETTLED_NANOSECONDS", 0)
    assert shop.names("search", "main") == ["main"]
    parsed.clear()
    (shop.root / "main.py").unlink()
    (shop.root / "shop/cart.py").touch()
    shop.write({"shop/prices.py": "def main_tax(): ...\n", "new/b.py": "def main_new(): ...\n"})
    assert shop.names("search", "main") == ["main_new", "main_tax"]
    assert shop.names("refs", "Cart") == []
    assert parsed == [b"new/b.py", b"shop/prices.py"]


def test_an_edit_that_leaves_size_and_times_alone_is_seen(code, monkeypatch):
    monkeypatch.setattr(refresh, "_stamped", lambda status: status.st_size)  # a very coarse clock
    code.write({"a.py": "def old(): ...\n"})
    assert code.names("outline", path="a.py") == ["old"]
    code.write({"a.py": "def new(): ...\n"})
    assert code.names("outline", path="a.py") == ["new"]


def test_ignored_files_links_and_pipes_are_left_out(code, tmp_path):
    names = ["a.py", "build/b.py", "node_modules/c.js", ".tools/d.py", "odd\n\udcff.py"]
    code.write(dict.fromkeys(names, "def f(): ...\n"))
    (tmp_path / "outside.py").write_text("def f(): ...\n")
    (code.root / "link.py").symlink_to(tmp_path / "outside.py")
    os.mkfifo(code.root / "pipe.py")

    def paths():
        return {row.path for row in code.answer("search", "f").rows}

    assert paths() == {"a.py", "build/b.py", ".tools/d.py", "odd\\n\\udcff.py"}
    code.write({".gitignore": "build/\nodd*\n"})
    assert paths() == {"a.py", ".tools/d.py"}


def test_a_rule_hides_what_was_indexed_before_it(shop):
    assert "prices" in shop.text("hotspots") + shop.text("structure", path="shop")
    shop.flags = {"denyPaths": ["prices.py"]}
    shop.write({"other/prices.py": b"\0\1\2"})
    everything = [shop.text(op, path="shop") for op in ("hotspots", "structure", "outline")]
    everything += [shop.text(op, "total") for op in ("context", "trace")]
    everything += [shop.text("search", name) for name in ("RATE", "RATES")]
    assert not [text for text in everything if "prices" in text or "RATE" in text]
    with pytest.raises(ToolError, match="denied"):
        shop.answer("outline", path="shop/prices.py")
    shop.flags = {}
    assert shop.names("search", "RATE") == ["RATE"]


def test_a_file_that_cannot_be_indexed_costs_only_itself_and_is_named_once(shop):
    # Python's grammar crashes on this many indents.
    crasher = "".join(f"{' ' * depth}if 'a':\n" for depth in range(1000))
    unusable = {"big.py": "#" * 2_000_001, "b.c": b"\0\1", "a.js": "f();" * 9000, "a.py": crasher}
    shop.write(unusable)
    answer = shop.answer("search", "tax")
    assert [row.name for row in answer.rows] == ["tax"]
    assert answer.notes == [
        "Not indexed: a.js: it is minified.",
        "Not indexed: a.py: the parser crashed on it.",
        "Not indexed: b.c: it is a binary file.",
        "Not indexed: big.py: it is over 2 MB.",
    ]
    assert shop.answer("search", "tax").notes == []
    assert shop.answer("structure").notes == answer.notes


def test_a_slow_file_is_given_up(code, monkeypatch):
    monkeypatch.setattr(pool, "SECONDS_PER_FILE", 0.2)
    code.write({"a.py": "f(g(x))\n" * 240_000})
    with pytest.raises(ToolError, match=r"a\.py is not indexed: parsing it takes too long\.$"):
        code.answer("outline", path="a.py")


def test_a_broken_installation_is_blamed_on_no_file(shop, tmp_path, monkeypatch):
    (tmp_path / "tree_sitter_python.py").write_text("raise ImportError('no grammar')")
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        with pytest.raises(ToolError, match="no grammar"):
            shop.answer("structure")
    assert shop.names("search", "tax") == ["tax"]


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


DAMAGE = {
    "overwritten": lambda path: path.write_bytes(b"not a database" * 100),
    "cut": lambda path: os.truncate(path, 9000),
    "version": lambda path: run_sql(path, "PRAGMA user_version = 7"),
    "rows": lambda path: run_sql(path, "UPDATE mentions SET places = x'c1'"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_rebuilt(shop, parsed, damage):
    before = shop.text("refs", "tax")
    DAMAGE[damage](database.path_of(shop.project()))
    assert shop.text("refs", "tax") == before
    assert len(parsed) == 6


def test_an_unusable_cache_is_named(shop):
    database.path_of(shop.project()).mkdir(parents=True)
    with pytest.raises(StorageError, match="Cannot use the code index"):
        shop.answer("structure")


def test_an_index_that_has_long_been_unused_is_deleted(code):
    folder = code.project().folder
    folder.mkdir(parents=True)
    for name in ("old.db", "old.lock", "recent.db", "recent.lock"):
        (folder / name).touch()
    os.utime(folder / "old.lock", (0, 0))
    assert code.text("structure") == "No source files are indexed."
    assert ((folder / "old.db").exists(), (folder / "recent.db").exists()) == (False, True)


def test_many_askers_build_one_index(shop, parsed):
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda _: shop.names("search", "tax"), range(4)))
    assert found == [["tax"]] * 4
    assert len(parsed) == 3


def test_stopping_ends_the_workers_and_keeps_what_was_done(code, parsed, monkeypatch):
    code.write({f"m{number}.py": f"def f{number}(): ...\n" for number in range(40)})
    project, store, children = code.project(), database.store, []

    class Noted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            children.append(self)

    def store_then_stop(connection, *rest):
        store(connection, *rest)
        connection.commit()
        project.stop.set()

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", Noted)
        patch.setattr(database, "store", store_then_stop)
        with pytest.raises(StoppedError):
            ask(project, Question("structure"))
    assert any(child.args[0] == sys.executable for child in children)
    assert all(child.returncode is not None for child in children)
    assert code.answer("search", "f").total == 40
    assert 40 < len(parsed) < 80
