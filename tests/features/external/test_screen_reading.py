"""The table of patterns, on screens captured from the real Claude Code."""

import re
from pathlib import Path

import pytest
from features.external.capture_screens import COMMAND, LONG, QUOTING, WIDTHS
from hypothesis import given
from hypothesis import strategies as st

from ketch.features.external.screen import lines, pasting
from ketch.features.external.screen.dialogs import squeezed
from ketch.features.external.screen.reading import read

FOLDER = Path(__file__).with_name("screens")
WAITING = "waiting_user_answer"
STATES = {
    "idle": ("idle", "interrupted"),
    "processing": ("processing", "queued", "streaming", "streaming-with-draft", "retrying"),
    "completed": ("completed", "completed-after-call", "long", "quoting", "quoting-an-error"),
    "error": ("api-error", "logged-out", "onboarding"),
}
DIALOGS = {
    "permission-command": ("permission", "Do you want to proceed?", "Yes", "No"),
    "permission-file": ("permission", "Do you want to create a.txt?", "Yes", "No"),
    "question": ("question", "Do you want to proceed?", "Yes", "Type something else"),
    "question-multiple": ("question", "Which?", "Red", "Type something else"),
    "question-next": ("question", "Which?", "Red", "Type something else"),
    "question-review": ("review", "Red", "Submit answers", "Cancel"),
    "plan": ("plan", "proceed?", "Yes, and use auto mode", "Tell Claude what to change"),
    "trust": ("trust", "/project", "No, exit", "Yes, I trust this folder"),
    "trust-worktree": ("trust", "/project", "No, exit", "Yes, I trust this repository"),
    "bypass": ("bypass", "responsibility", "No, exit", "Yes, I accept"),
    "api-key": ("other", "use this API key?", "Yes", "No (recommended)"),
}
every_width = pytest.mark.parametrize("width", WIDTHS)


def captured(name, width=120):
    return (FOLDER / f"{name}.{width}.ansi").read_text(encoding="utf-8")


def seen(name, width):
    return read(captured(name, width))


@every_width
def test_every_screen_has_its_state(width):
    expected = {name: state for state, names in STATES.items() for name in names}
    expected |= dict.fromkeys(DIALOGS, WAITING)
    names = [file.name.partition(".")[0] for file in FOLDER.glob(f"*.{width}.ansi")]
    assert {name: seen(name, width).state for name in names} == expected


@every_width
def test_dialogs_give_their_kind_question_and_choices(width):
    for name, (kind, question, first, last) in DIALOGS.items():
        dialog = seen(name, width).dialog
        assert (dialog.kind, dialog.options[0].label, dialog.options[-1].label) == (
            kind,
            first,
            last,
        )
        assert question in dialog.question
    assert squeezed(seen("permission-command", width).dialog.subject) == squeezed(COMMAND)
    assert seen("plan", width).dialog.subject == "Steps\n\n1. Do it\n2. Test it"
    assert [seen(name, width).dialog.selected for name in ("api-key", "question-next")] == [1, 3]
    assert [each.is_ticked for each in seen("question-multiple", width).dialog.options] == [
        False
    ] * 3
    assert seen("permission-command", width).dialog.is_same_as(
        seen("permission-command", 60).dialog
    )


@every_width
def test_the_last_reply_is_whole_and_unwrapped_and_no_call(width):
    assert seen("completed", width).reply == "Hello again."
    assert seen("long", width).reply == re.sub(r"```\n|\n```", "", LONG)
    assert seen("completed-after-call", width).reply == "Looking."
    assert seen("processing", width).reply == seen("api-error", width).reply == ""


@every_width
def test_a_reply_that_quotes_the_patterns_is_only_a_reply(width):
    assert seen("quoting", width).reply.split() == QUOTING.replace("```", "").split()
    assert seen("quoting-an-error", width).reply == "API Error: 400 is what it said."


@every_width
def test_errors_drafts_and_interruptions(width):
    assert seen("api-error", width).error == "API Error: 400 scripted failure"
    assert seen("logged-out", width).error.endswith("/login. Run `claude` and log in.")
    assert "has not been set up" in seen("onboarding", width).error
    assert seen("interrupted", width).was_interrupted
    drafts = ("streaming-with-draft", "logged-out", "queued", "idle")
    assert [seen(name, width).has_draft for name in drafts] == [True, False, False, False]


def test_the_screens_name_no_folder_of_the_machine_that_they_were_captured_on():
    text = "\n".join(read(file.read_text("utf-8")).text for file in FOLDER.iterdir())
    folders = set(re.findall(r"(?<![\w/:~])(?:file://)?(~|/[\w.-]+/[\w.-]+)", text))
    assert folders == {"~", "/tmp/screens-xxxxxxxx"}


ROWS = sorted({row for file in FOLDER.glob("*.60.ansi") for row in file.read_text().split("\n")})
PLAIN_ROWS = sorted({line.text for line in lines.parse("\n".join(ROWS))})


@given(st.lists(st.sampled_from(PLAIN_ROWS), max_size=12))
def test_no_lines_of_any_screen_change_the_state_from_within_a_reply(rows):
    quoted = "".join(f"\n  {row}" for row in rows)
    for name, words in (("completed", r"again\.[^\n]*"), ("streaming", r"Half[^\n]*")):
        screen = captured(name)
        end = list(re.finditer(words, screen))[-1].end()
        assert read(screen[:end] + quoted + screen[end:]).state == read(screen).state


@given(st.lists(st.sampled_from(ROWS) | st.text(max_size=20), max_size=25))
def test_any_screen_can_be_read(rows):
    reading = read("\n".join(rows))
    assert (reading.state == WAITING) == (reading.dialog is not None)
    assert not reading.dialog or 0 <= reading.dialog.selected <= len(reading.dialog.options)


@given(
    st.text() | st.sampled_from(["/clear", " !rm x", "exit", ":q", "\u200b/a", "a\x1b[201~\r!b"])
)
def test_what_is_pasted_is_neither_keys_nor_a_command(text):
    message = pasting.message(text, FOLDER)
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f]", message) and message.endswith(" ")
    assert message.lstrip(" \n\t\u200b")[:1] not in ("/", "!")
    assert message.strip() not in ("exit", ":q")


def test_only_mentions_that_would_attach_something_are_escaped(tmp_path):
    (tmp_path / "a b").touch()
    (tmp_path / ".env").touch()
    text = '@dataclass me@.env @.env, @.env#L1 @"a b" @server:thing'
    escaped = r'@dataclass me@.env \@.env, \@.env#L1 \@"a b" \@server:thing '
    assert pasting.message(text, tmp_path) == escaped
