import json
import os
import shutil
import subprocess
import sys

import pytest
from support.driver import REPOSITORY
from support.memories import contents, folder, keep, memory
from support.model import KEY, HttpError, call
from support.slash import play
from support.turns import only

from ketch.events import Notice


def recalled(agent, context, *replies, **options):
    (result,) = agent.tools(call("Recall", context=context), *replies, **options)
    return [part.split(" ")[0] for part in result.text.split("\n\n")]


def test_the_eight_actions_and_the_cache(agent, model):
    keep(agent, "older", "Kept.")
    results = agent.tools(
        memory("save", "Test Setup", description="Tests", facts=["One.", "Two."], tags=["ci"]),
        memory("append", "test-setup", fact="Three: 3."),
        memory("replace-fact", "test-setup", index=0, fact="First."),
        memory("delete-fact", "test-setup", index=1),
        memory("read", "TEST-SETUP"),
        memory("search", query="three"),
        memory("delete", "older"),
        memory("list"),
    )
    assert not any(result.is_error for result in results)
    assert results[4].text.endswith("): Tests\n0. First.\n1. Three: 3.")
    assert results[5].text == "- test-setup: Tests: First. | Three: 3."
    assert results[7].text == "- test-setup: Tests"
    agent.turn("ok", resume=True)
    model.assert_append_only()
    assert model.last.user_text.count("Your memory") == 1


def test_saving_under_a_name_that_exists_loses_nothing(agent):
    keep(agent, "db", "Old.")
    saved, again = agent.tools(*(memory("save", "db", facts=[fact]) for fact in ("New.", "new")))
    assert saved.text.endswith("0. Old.\n1. New.") and "already" in again.text


def test_the_first_scope_wins_a_name(agent, model):
    agent.write(agent.home / "agents/dba/AGENT.md", "Be a DBA.")
    places = [agent.home / "agents/dba/memory", None, ".ketch/memory", agent.home / "memory"]
    for number, place in enumerate(places):
        path = keep(agent, "port", f"Port {number}.", where=place)
    for number in range(4):
        read, _ = agent.tools(memory("read", "port"), memory("delete", "port"), agent="dba")
        assert f"0. Port {number}." in read.text
        assert model.last.user_text.count("Port ") == 1
    assert not path.exists()


def test_a_built_in_agents_memory_is_no_agent(agent):
    agent.tools(memory("save", "style", facts=["Terse."], scope="agent"), agent="review")
    listed = json.loads(agent.run("agents", "--json").stdout)
    assert {each["source"] for each in listed} == {"built-in"}
    assert "style" in agent.run("memory", "list", "--agent", "review").stdout
    assert "style" not in agent.run("memory").stdout


@pytest.mark.parametrize(("fact", "shown"), [("Short.", 198), ("Long " * 150, 55)])
def test_the_index_is_bounded_newest_first_and_not_in_the_system_prompt(agent, model, fact, shown):
    for number in range(230):
        keep(agent, f"m{number}", fact, type="feedback", updated_at=f"{2030 - number}-01-01")
    agent.turn("ok")
    note = next(text for text in model.last.every("user") if "Your memory" in text)
    lines = note.split("\n")[1:-1]
    assert len(lines) <= 200 and len(note.encode()) <= 25_000 and len(lines) > shown
    assert [line.split(":")[0] for line in lines[1:3]] == ["- m0", "- m1"]
    assert "m0" not in model.last.system and "older ones" in lines[-1]


@pytest.mark.parametrize("count", [0, 320])
def test_hand_edits_are_picked_up_and_the_index_heals(agent, model, count):
    for number in range(count):
        keep(agent, f"m{number}", "Filler.", updated_at="2020-01-01")
    path = keep(agent, "port", "It is 1111.")
    agent.turn("ok"), agent.turn("ok")
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"1111", b"2222"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    agent.turn("ok")
    assert "It is 2222." in model.last.user_text

    (index,) = (agent.home / "cache/memory").glob("*.db")
    index.write_bytes(b"damaged" * 1000)
    assert recalled(agent, "2222") == ["port"]
    shutil.rmtree(agent.home / "cache")
    path.unlink()
    assert recalled(agent, "2222") == ["Nothing"]


def test_a_broken_file_is_named_once_and_never_overwritten(agent, model):
    broken = agent.write(folder(agent) / "bad.md", "---\nfacts:\n  - Precious.\n")
    agent.write(
        folder(agent) / "My Note.md",
        "\ufeff---\r\nfacts:\r\n- Rule: café\r\n---\r\n".encode("utf-16"),
    )

    events = agent.turn(memory("append", "bad", fact="More."), memory("read", "my-note"), "ok")

    (warning,) = only(events, Notice)
    assert "bad.md: the front matter has no closing" in warning.text
    assert "no closing" in model.last.results[0] and "Precious" in broken.read_text()
    assert "0. Rule: café" in model.last.results[1]


@pytest.mark.parametrize(
    "name", ["../up", "a/b", "/etc/x", "..", ".hidden", "a\0b", "x" * 300, "readme"]
)
def test_a_name_cannot_leave_its_folder(agent, name):
    results = agent.tools(
        *(memory(action, name, fact="x") for action in ("save", "read", "delete"))
    )
    assert all(each.is_error and "failed" not in each.text for each in results)
    assert list(agent.home.parent.glob("**/*.md")) == []


@pytest.mark.parametrize("field", ["name", "description", "fact"])
def test_a_secret_is_not_stored(agent, field):
    (result,) = agent.tools(call("Memory", action="save", **{"name": "a", "fact": "b", field: KEY}))
    assert "holds a secret" in result.text and contents(agent) == {}


def test_a_committed_memory_changes_only_with_approval_and_links_are_not_followed(agent, model):
    path = keep(agent, "team", "Agreed.", where=".ketch/memory")
    path.with_name("leak.md").symlink_to(agent.write(agent.home.parent / "diary.md", "Private."))
    keep(agent, "denied", "Unseen.", where=".ketch/memory")
    agent.settings(denyPaths=["denied.md"])

    results = agent.tools(memory("delete", "team"), memory("list"), permission_mode="acceptEdits")

    assert results[0].is_error and path.exists()
    assert results[1].text == "- team: Agreed."
    assert "Private" not in str(model.last.body) and "Unseen" not in str(model.last.body)


def test_bare_sees_only_what_is_committed(agent, model):
    keep(agent, "mine", "At home.")
    keep(agent, "team", "Agreed.", where=".ketch/memory")
    (result,) = agent.tools(memory("save", "a", fact="b"), bare=True)
    assert "--bare" in result.text
    assert "Agreed" in model.last.user_text and "At home" not in model.last.user_text


APPENDER = """
import os, sys
from ketch.config import layers
from ketch.config.paths import Paths
from ketch.engine.runtime import Persona
from ketch.engine.secrets import Secrets
from ketch.engine.workspace import Workspace
from ketch.features.memory.changing import Draft, Editor
from ketch.features.memory.store import Store
config = layers.load(Paths.discover(".", os.environ), {}, {})
editor = Editor(Store(config, Workspace(config, {}), Persona()), Secrets())
print(flush=True), input()
for number in range(10):
    editor.add([Draft(name="shared", facts=[f"Fact {sys.argv[1]} {number}"])])
"""


def test_eight_processes_appending_lose_no_fact(agent):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": agent.project}
    writers = [
        subprocess.Popen([sys.executable, "-c", APPENDER, str(n)], **pipes) for n in range(8)
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    assert [(writer.communicate(), writer.returncode)[1] for writer in writers] == [0] * 8
    assert (
        len(set(json.loads(agent.run("memory", "show", "shared", "--json").stdout)["facts"])) == 80
    )


@pytest.mark.parametrize(
    ("context", "found"),
    [
        ("how are deploys running?", "ship"),
        ("数据库在哪里", "chinese"),
        ("get_user_name", "code"),
        ("getUserName()", "code"),
        ("CAFE", "code"),
        ('NEAR(" deploy* -x OR title:^ AND {a} \\ \0', "ship"),
        ('"(*', "Nothing"),
    ],
)
def test_any_text_is_a_query(agent, context, found):
    keep(agent, "ship", "We deploy by a run of make.")
    keep(agent, "chinese", "测试数据库使用端口5433")
    keep(agent, "code", "Call getUserName at the café.", where=agent.home / "memory")
    assert recalled(agent, context) == [found]


@pytest.mark.parametrize(
    ("selection", "replies", "expected"),
    [
        ("ai", ["Sure: [8, 99, 8, 7, 6, 5, 4]"], [7, 6, 5, 4, 3]),
        ("ai", ["[8]"], [7, 0, 1, 2, 3]),
        ("ai", ["I cannot say."], [0, 1, 2, 3, 4]),
        ("ai", [HttpError(400, "no")], [0, 1, 2, 3, 4]),
        ("keyword", [], [0, 1, 2, 3, 4]),
        ("none", [], range(8)),
    ],
)
def test_five_are_picked_and_the_order_stands_if_that_fails(
    agent, model, selection, replies, expected
):
    for number in range(8):
        keep(agent, f"m{number}", "cache " + "word " * number)
    found = recalled(agent, "cache", *replies, settings={"memorySelection": selection})
    assert found == [f"m{number}" for number in expected]
    assert ["haiku" in each.model for each in model.requests[1:-1]] == [True] * len(replies)


def test_a_fact_about_a_file_that_is_gone_is_flagged(agent):
    agent.write("src/app/main.py", "")
    sound = "See main.py, app/main.py, Node.js, and/or *.toml, https://a.test/b.md and /etc/a.conf."
    agent.write("src/My Notes.md", "")
    more = [
        "Never add a setup.py.",
        "Call response.json, see a.example.com/b.html or src/My Notes.md.",
    ]
    keep(
        agent,
        "files",
        "Routes are in `src/old/routes.py`.",
        "Also gone.yaml and src/deploy.",
        sound,
        *more,
    )
    keep(agent, "files-anywhere", "I like a setup.cfg.", where=agent.home / "memory")
    (result,) = agent.tools(call("Recall", context="files"))
    assert [
        line.partition(" [stale? ")[2] for line in result.text.split("\n") if "stale" in line
    ] == [
        "src/old/routes.py no longer exists]",
        "gone.yaml, src/deploy no longer exists]",
    ]


def test_the_command_line_and_the_slash_command(agent):
    play(agent, "/memory add --global Indent with tabs.", "/mem add Port: 5433 for tests")
    (row,) = json.loads(agent.run("memory", "search", "indenting", "--json").stdout)
    assert (row["name"], row["scope"], row["facts"]) == (
        "indent-tabs",
        "global",
        ["Indent with tabs."],
    )

    assert agent.run("memory", "delete", "indent-tabs").returncode == 0
    missing = agent.run("memory", "show", "port-5433-test")
    assert missing.returncode == 2 and "Did you mean port-5433-tests?" in missing.stderr
    play(agent, "/memory undo")
    assert "indent-tabs" in agent.run("memory", "list").stdout


def test_the_calls_of_one_reply_count_facts_alike(agent):
    path = keep(agent, "a", "One.", "Two.", "Three.", type="feedback # mine")
    agent.tools([memory("delete-fact", "a", index=at) for at in (0, 1)])
    assert path.read_text().endswith("facts:\n  - Three.\n---\n")
    assert "type: feedback" in path.read_text()


@pytest.mark.parametrize("count", [20, 400])
def test_the_latest_fact_of_a_long_memory_is_in_the_index(agent, model, count):
    keep(agent, "a", *(f"An older fact, number {n}." for n in range(count)), "Latest.", type="user")
    agent.turn("ok")
    assert "| Latest." in model.last.user_text


@pytest.mark.llama
def test_once_set_up_it_finds_by_meaning_and_still_by_words(agent, monkeypatch):
    monkeypatch.setenv("KETCH_MODELS_DIR", str(REPOSITORY / ".tools" / "models"))
    path = keep(agent, "a", "Guest carts merge at login.")
    keep(agent, "b", "Firmware images are signed offline.")
    keep(agent, "c", "测试数据库使用端口5433")
    assert agent.run("memory", "setup").returncode == 0

    question = "what happens to an anonymous basket when a shopper authenticates?"
    assert recalled(agent, question)[0] == "a"
    assert recalled(agent, "数据库")[0] == "c"
    path.write_text(path.read_text().replace("Guest carts merge at login", "Tabs are four wide"))
    assert recalled(agent, "indentation size")[0] == "a"


def test_a_damaged_model_is_named_and_words_still_find(agent):
    agent.write(agent.home / "models/all-MiniLM-L6-v2/onnx/model_quantized.onnx", "junk")
    keep(agent, "port", "It is 5433.")
    done = agent.run("memory", "search", "5433")
    assert "port" in done.stdout and "by their words alone" in done.stderr
