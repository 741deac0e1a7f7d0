import asyncio
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch.config.paths import Paths
from ketch.errors import UsageError
from ketch.frontends.tui.draw import draft as drawing
from ketch.frontends.tui.draw import palette
from ketch.frontends.tui.prompt import images, wrapping
from ketch.frontends.tui.prompt.draft import Draft, Image
from ketch.frontends.tui.prompt.history import History


def history_of(project, is_stored=True):
    history = History(Paths.discover(project, os.environ), is_stored)
    asyncio.run(history.load())
    return history


def test_an_edit_survives_moving_through_the_history(project):
    history = history_of(project)
    history.entries += ["old", "new"]
    assert history.step(1, "unsent") == "new"
    assert history.step(1, "new, edited") == "old"
    assert history.step(1, "old") is None
    assert history.step(-1, "old") == "new, edited"
    assert history.step(-1, "new, edited") == "unsent"


def test_the_history_is_the_projects_own_and_never_holds_a_key(project, tmp_path):
    history, secret = history_of(project), "/config providers.openai.apiKey sk-1"
    for text in ("one", secret, "rename apiKey", "one"):
        asyncio.run(history.store(text))
    assert history.keep_draft(secret) == ["Your unsent text:", secret]
    assert history_of(project).entries == ["rename apiKey", "one"]
    assert history_of(tmp_path / "user").entries == []
    assert history_of(project).take_draft() == ""


def test_a_draft_that_cannot_be_stored_is_printed(project, agent):
    assert history_of(project, is_stored=False).keep_draft("text")[-1] == "text"
    history = history_of(project)
    agent.write(Paths.discover(project, os.environ).state / "drafts", "a file in the way")
    assert history.keep_draft("text")[-1] == "text"


def test_a_dropped_image_is_read_whole_up_to_the_limit(tmp_path):
    path = tmp_path / "photo.png"
    path.write_bytes(b"\x89PNG")
    os.truncate(path, 12_000_000)
    assert len(images.dropped(str(path))[0].data) == 12_000_000

    os.truncate(path, 50_000_001)
    with pytest.raises(UsageError, match="over 50 MB"):
        images.dropped(str(path))


def test_images_go_in_the_order_of_the_text_and_survive_the_editor():
    draft = Draft()
    for name in "abc":
        draft.move(0)
        draft.attach(Image(name.encode(), name))
    draft.set_edited(draft.unfolded().replace("[Image: b]", " and "))
    message = draft.take()
    assert (message.text, message.images) == ("[Image: c] and [Image: a]", [b"c", b"a"])


@given(st.text("ab 日\n", max_size=60), st.integers(0, 60), st.sampled_from([-1, 1]))
def test_up_and_down_move_by_one_row_of_the_screen(text, cursor, direction):
    draft = Draft()
    draft.set(text)
    draft.move(cursor)
    draft.width = 12

    def drawn():
        return drawing.draw(draft, draft.width, 200, palette.named("dark"), True)

    before = drawn()
    offset = wrapping.row_beside(draft, direction)
    assert (offset is not None) == (0 <= before.cursor_row + direction < len(before.rows))
    if offset is not None:
        draft.move(offset)
        assert drawn().cursor_row == before.cursor_row + direction
        assert drawn().cursor_cell <= before.cursor_cell
