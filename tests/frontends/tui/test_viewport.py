import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ketch.frontends.tui import items
from ketch.frontends.tui.calls import Call, Calls
from ketch.frontends.tui.draw import blocks, palette
from ketch.frontends.tui.reader import Reader

DARK = palette.named("dark")


def messages(count):
    return [items.Answer(f"Message {n} is here.\n\nIt has two parts.") for n in range(count)]


def screen(reader, width=40, height=10, pins=()):
    return [row.text.strip() for row in reader.draw(width, height, DARK, pins)]


def highlighted(reader, width=40):
    spans = [span for row in reader.draw(width, 10, DARK, ()) for span in row.spans]
    return [span.text for span in spans if span.text and span.style and span.style.reverse]


@pytest.fixture
def layouts(monkeypatch):
    """Every block that is asked for its rows, whether or not they were cached."""
    asked = []
    real = blocks.laid_out

    def counting(block, *rest):
        asked.append(block)
        return real(block, *rest)

    monkeypatch.setattr(blocks, "laid_out", counting)
    return asked


def test_five_thousand_messages_take_as_many_layouts_as_twenty(layouts):
    counts = []
    for count in (20, 5000):
        layouts.clear()
        reader = Reader(messages(count))
        screen(reader)
        reader.view.scroll(-7)
        screen(reader, width=30)
        reader.go_to(0)
        assert screen(reader)[1].endswith("Message 0 is here.")
        counts.append(len(layouts))

    assert counts[0] == counts[1] < 100


@settings(max_examples=50)
@given(st.integers(1, 200), st.lists(st.sampled_from(["word ", "\n", "\n\n", "```\n", "- "])))
def test_the_view_holds_still_while_more_comes(distance, pieces):
    shown = messages(30)
    reader = Reader(shown)
    screen(reader)
    reader.view.scroll(-distance)
    before = screen(reader)

    shown.append(answer := items.Answer())
    for piece in pieces:
        answer.add(piece)
        assert screen(reader) == before


def test_scrolling_to_the_end_follows_it_again():
    shown = messages(30)
    reader = Reader(shown)
    screen(reader)
    reader.view.scroll(-25)

    reader.view.scroll(25)
    shown.append(items.remark("news"))

    assert screen(reader)[-1] == "news"


def test_scrolling_passes_every_row_once():
    reader = Reader([*messages(3), items.Answer("```\n```"), items.remark("x " * 200)])
    everything = screen(reader, height=1000)
    screen(reader, height=3)

    for top in reversed(range(len(everything) - 3)):
        reader.view.scroll(-1)
        assert screen(reader, height=3) == everything[top : top + 3]


def test_a_resize_keeps_the_place():
    reader = Reader(messages(100))
    screen(reader)
    reader.view.scroll(-(4 * 50 - 11))

    for width in (40, 20, 300):
        assert screen(reader, width)[0].startswith("Message 50")


def test_a_tall_section_is_scrolled_through_before_the_next_is_chosen():
    tall = items.remark("\n".join(f"line {n}" for n in range(40)))
    reader = Reader([tall, *messages(5)])
    screen(reader)
    reader.go_to(0)
    seen = set()

    while reader.section == 0:
        seen |= {line.lstrip("▌ ") for line in screen(reader)}
        reader.step(1)

    assert seen >= set(tall.text.split("\n"))
    assert reader.section == 1


def test_a_search_goes_round_in_both_directions():
    reader = Reader(messages(30))
    screen(reader)
    reader.enter()
    reader.query = "5 is"
    visited = []

    for direction in (1, 1, 1, 1, -1, -1):
        assert reader.find(direction)
        assert "5 is" in highlighted(reader)
        visited.append(reader.section)

    assert visited == [5, 15, 25, 5, 25, 15]


@pytest.mark.parametrize(
    ("query", "is_found"), [("message", True), ("MESSAGE", False), (".*", False)]
)
def test_a_search_is_literal_and_a_capital_makes_case_count(query, is_found):
    reader = Reader(messages(2))
    reader.query = query

    assert reader.find(1) is is_found


def test_a_search_finds_a_phrase_that_is_wrapped():
    reader = Reader([items.remark("filler\n" * 30 + "the first needle here"), *messages(9)])
    screen(reader, 20)
    reader.query = "needle here"

    assert reader.find(1)
    assert highlighted(reader, 20) == ["needle ", "here"]


def test_a_search_unfolds_what_hides_a_match():
    call = Call("1", "Grep", "needle", "a\nthe needle\nb", is_running=False)
    reader = Reader([Calls(call, is_users=False)])
    reader.query = "needle"

    assert reader.find(1)
    assert highlighted(reader) == ["needle", "needle"]


def test_a_search_lays_out_only_what_it_shows(layouts):
    reader = Reader([*messages(2000), items.Answer("needle\n\n" * 2000)])
    screen(reader)
    reader.query = "needle"

    assert reader.find(1)
    assert len(layouts) < 100


def test_a_pin_marks_its_section():
    shown = messages(2)

    lines = screen(Reader(shown), pins=[shown[1].pin_key])

    assert [line for line in lines if "◆" in line] == ["◆  Message 1 is here."]
