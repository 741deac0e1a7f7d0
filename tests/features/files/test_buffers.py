"""The file tools beside an editor whose buffer differs from the disk."""

import asyncio
import time

import pytest
from support.model import call

from ketch import events

READ = call("Read", file_path="a")


class OneBuffer:
    """An editor that never reloads, and saves what it is given as UTF-8."""

    def __init__(self, text, may_write=True):
        self.text = text
        self.may_write = may_write
        self.opened_at = time.time()

    async def read(self, path):
        return self.text

    async def write(self, path, text):
        if self.may_write:
            self.text = text
            path.write_bytes(text.encode())
        return self.may_write


def edit(old, new):
    return call("Edit", file_path="a", old_string=old, new_string=new)


def results(agent, editor, *steps, **options):
    agent.model.script(*steps, "done")

    async def run():
        async with agent.session(**options) as session:
            session._engine.runtime.workspace.editor = editor
            await session.run("go")

    asyncio.run(run())
    return agent.model.last.results


@pytest.mark.parametrize("codec", ["cp1252", "utf-16", "utf-8-sig"])
def test_the_file_keeps_its_encoding_endings_and_mode(agent, codec):
    path = agent.write("a", "café\r\n".encode(codec))
    path.chmod(0o750)
    editor = OneBuffer("café\ntyped")
    page, _ = results(agent, editor, call("Read", file_path="a", offset=2), edit("caf", "th"))
    assert page == "2\ttyped"
    assert editor.text == "thé\ntyped\n"
    assert path.read_bytes() == "thé\r\ntyped\r\n".encode(codec)
    assert path.stat().st_mode & 0o777 == 0o750


def test_a_call_that_fails_saves_nothing(agent):
    path, editor = agent.write("a", "one\n"), OneBuffer("one\n")

    def after_typing(_request):
        editor.text += "typed\n"
        return [call("Write", file_path="a", content="other\n"), edit("absent", "x")]

    _, written, edited = results(agent, editor, READ, after_typing)
    assert "has changed since you read it" in written and "not found" in edited
    assert (path.read_text(), editor.text) == ("one\n", "one\ntyped\n")


def test_a_buffer_without_a_file_is_not_overwritten_unread(agent):
    editor = OneBuffer("typed\n")
    write = call("Write", file_path="a", content="typed\nmore\n")
    refused, shown, _ = results(
        agent, editor, write, READ, call("Write", file_path="a", content="typed\nmore\n")
    )
    assert "have not read" in refused and shown == "typed\n"
    assert editor.text == (agent.project / "a").read_text() == "typed\nmore\n"


def test_a_buffer_that_has_yet_to_reload_does_not_undo_an_edit(agent):
    path, editor = agent.write("a", "one\n"), OneBuffer("one\ntyped\n", may_write=False)
    results(agent, editor, edit("one", "1"), edit("typed", "2"))
    assert path.read_text() == "1\n2\n"


def test_typing_during_the_write_is_kept(agent):
    path = agent.write("a", "one\n")

    class Typist(OneBuffer):
        async def read(self, path):
            if path.read_text() == "1\n":
                self.text += "typed\n"
            return self.text

    editor = Typist("one\n")
    results(agent, editor, edit("one", "1"))
    assert path.read_text() == editor.text == "1\ntyped\n"


def test_text_that_the_encoding_cannot_hold_is_read_and_left_alone(agent):
    path, editor = agent.write("a", "café\n".encode("cp1252")), OneBuffer("café\n日本\n")
    shown, refused = results(agent, editor, READ, edit("caf", "th"))
    assert shown == editor.text == "café\n日本\n" and "cannot hold" in refused
    assert path.read_bytes() == "café\n".encode("cp1252")


@pytest.mark.parametrize("was_read", [False, True])
@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("The file on disk", "1\nadded\n"),
        ("The editor's buffer", "1\ntyped\n"),
        ("", "one\nadded\n"),
    ],
)
def test_a_buffer_undoes_a_change_on_disk_only_if_the_person_says_so(
    agent, was_read, choice, expected
):
    path, editor, asked = agent.write("a", "one\n"), OneBuffer("one\ntyped\n"), []

    async def respond(request):
        asked.append(request.detail)
        return events.Answer(request.request_id, allow=bool(choice), text=choice)

    steps = [*[READ] * was_read, call("Bash", command="echo added >> a"), edit("one", "1")]
    results(agent, editor, *steps, respond=respond)
    assert path.read_text() == expected
    assert len(asked) == 1 and "-added\n+typed" in asked[0]
