import asyncio
import os
import resource
import subprocess

import pytest
from support.driver import COMMAND
from support.model import call


def read(**range_):
    return call("Read", file_path="a.txt", **range_)


def write(content, name="a.txt"):
    return call("Write", file_path=name, content=content)


def edit(old, new, name="a.txt"):
    return call("Edit", file_path=name, old_string=old, new_string=new)


def test_a_new_file_is_exact_and_can_be_written_again(agent):
    agent.tools(write("é\r\n", "x/y/z"), write("1", "b"), write("2", "b"))
    assert (agent.project / "x/y/z").read_bytes() == "é\r\n".encode()
    assert (agent.project / "b").read_text() == "2"


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [(b"a\r\nb\nc\r\n", "a\nb\nC", b"a\r\nb\nC\r\n"), (b"a\nb", "a\nc\n", b"a\nc")],
)
def test_endings_and_the_final_newline_survive(agent, old, new, wanted):
    path = agent.write("a.txt", old)
    agent.tools(read(), write(new))
    assert path.read_bytes() == wanted


@pytest.mark.parametrize("change", [write("new\n"), edit("old", "new")], ids=["Write", "Edit"])
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_and_modes_survive(agent, link, change):
    target = agent.write("real/target", "old\n")
    target.chmod(0o751)
    link(target, agent.project / "a.txt")
    agent.tools(read(), change)
    assert target.read_text() == "new\n"
    assert target.samefile(agent.project / "a.txt")
    assert (agent.project / "a.txt").is_symlink() == (link is os.symlink)
    assert target.stat().st_mode & 0o777 == 0o751


def test_a_read_only_file_is_refused(agent):
    path = agent.write("a.txt", "old\n")
    path.chmod(0o444)
    _, *results = agent.tools(read(), write("new"), edit("old", "new"))
    assert all(result.is_error and "read-only" in result.text for result in results)
    assert path.read_text() == "old\n"


def test_a_file_that_was_not_read_whole_is_not_overwritten(agent):
    path = agent.write("a.txt", "1\n2\n3\n")
    results = agent.tools(write("x"), read(limit=1), read(offset=3), edit("1", "0"), write("y"))
    assert "not read all" in results[0].text
    assert results[-1].is_error
    assert path.read_text() == "0\n2\n3\n"


def test_pages_count_as_the_whole_in_any_order(agent):
    path = agent.write("a.txt", "1\n2\n3\n")
    steps = [read(offset=3), read(limit=1), write("early"), read(offset=2, limit=1), write("x")]
    results = agent.tools(*steps)
    assert [result.is_error for result in results] == [False, False, True, False, False]
    assert path.read_text() == "x\n"


def test_content_decides_whether_a_file_changed_and_not_its_time(agent):
    path = agent.write("a.txt", "old\n")

    def touch(_request):
        os.utime(path, (5, 5))
        return write("one\n")

    def change_in_secret(_request):
        status = path.stat()
        path.write_text("own\n")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        return write("two\n")

    _, touched, changed = agent.tools(read(), touch, change_in_secret)
    assert not touched.is_error
    assert "has changed since" in changed.text
    assert path.read_text() == "own\n"


def test_what_was_read_is_remembered_across_edits_and_a_resume(agent):
    path = agent.write("a.txt", "old\n")
    agent.tools(read(), edit("old", "mid"))
    agent.tools(write("new\n"), resume=True)
    assert path.read_text() == "new\n"


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_failed_write_leaves_the_old_content(agent, is_linked):
    content = "first\n" + "filler\n" * 600_000
    path = agent.write("work/a.txt", content)
    if is_linked:
        os.link(path, agent.project / "twin")
    agent.model.script(edit("first", "longer " * 20, "work/a.txt"), "done")
    limit = len(content) + 10
    subprocess.run(
        [COMMAND, "--yolo", "go"],
        cwd=agent.project,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "It is unchanged" in agent.model.last.results[0]
    assert path.read_text() == content
    assert list(path.parent.iterdir()) == [path]


def test_concurrent_edits_through_two_names_all_land(agent):
    path = agent.write("a.txt", "".join(f"old{n}.\n" for n in range(24)) + "filler\n" * 5000)
    (agent.project / "alias").symlink_to(path)

    def answer(request):
        if request.results:
            return "done"
        first = int(request.user_text.rpartition("from ")[2].split()[0])
        name = "alias" if first % 2 else "a.txt"
        return [edit(f"old{n}.", f"new{n}.", name) for n in range(first, 24, 3)]

    async def work(first):
        async with agent.session() as session:
            await session.run(f"from {first}")

    async def together():
        await asyncio.gather(*map(work, range(3)))

    agent.model.script(*[answer] * 6)
    asyncio.run(together())
    assert path.read_text().split()[:24] == [f"new{n}." for n in range(24)]


def test_a_read_does_not_count_for_a_write_in_the_same_reply(agent):
    path = agent.write("a.txt", "precious\n")
    blind = [call("Read", file_path="a.txt"), call("Write", file_path="a.txt", content="x\n")]
    assert agent.tools(blind)[1].is_error
    assert path.read_text() == "precious\n"
