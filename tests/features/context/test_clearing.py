import re
from itertools import pairwise

import pytest
from support.filling import context, notices, reads, text_of
from support.model import Reply

from ketch.features.context.cache import Rates
from ketch.features.context.clearing import Clearing


def is_cleared(result):
    return result.startswith("[Cleared")


def test_a_short_session_is_left_alone(agent, model):
    agent.tools(*reads(agent, 20))
    model.assert_append_only()


def test_at_seventy_percent_all_but_six_results_go_at_once(agent, model, dialect, window):
    window(30_000)
    events = agent.turn(*reads(agent, 24), "done")

    first = next(at for at, each in enumerate(model.requests) if any(map(is_cleared, each.results)))
    kept = [not is_cleared(result) for result in model.requests[first].results]
    assert kept == [False] * (len(kept) - 6) + [True] * 6
    assert 0.62 < model.bills[first - 1].tokens / 30_000 < 0.7
    assert notices(events).count("Cleared") == 1
    assert model.summary_requests == []


def test_a_reference_fetches_the_result_as_it_was(agent, model, window):
    def recall(request):
        agent.write("file0.txt", "changed since")
        return context(scope="recall", ref=int(re.search(r"ref (\d+)", request.results[0])[1]))

    window(20_000)
    *_, by_ref, by_query = agent.tools(
        *reads(agent, 15), recall, context(scope="recall", query="file1.txt line 33")
    )
    assert text_of("file0.txt", 1000).strip() in by_ref.text
    assert "file1.txt line 33" in by_query.text.splitlines()[0]


def test_results_that_the_model_has_not_seen_yet_stay(agent, model, window):
    window(20_000)
    agent.tools(*reads(agent, 4, name="old"), reads(agent, 11))
    assert [is_cleared(result) for result in model.last.results] == [True] * 4 + [False] * 11


def test_signed_reasoning_does_not_outlive_a_clearing(agent, model, window):
    window(20_000)
    agent.tools(*[Reply(thinking="Hm.", calls=[each]) for each in reads(agent, 18)])
    later = [each for each in model.requests[1:] if is_cleared(each.results[0])]
    assert "Hm." not in str(later[0].body)
    assert "Hm." in str(later[1].body)  # that of a later reply, which the server has checked


def test_a_resume_sends_the_same_cleared_history(agent, model, window):
    window(20_000)
    agent.tools(*reads(agent, 15))
    del model.requests[:-1]
    agent.turn("two", resume=True)
    model.assert_append_only()
    assert is_cleared(model.last.results[0])


def test_a_new_prompt_clears_sooner_than_the_middle_of_a_task(agent, model):
    agent.tools(*reads(agent, 25))
    model.assert_append_only()
    agent.turn("two", resume=True)
    assert sum(map(is_cleared, model.last.results)) == 19


def test_a_model_switch_is_a_free_moment_to_clear(agent, model):
    agent.tools(*reads(agent, 16))
    agent.turn("two", resume=True, model="gpt-4.1")
    assert sum(map(is_cleared, model.last.results)) == 10


def test_a_later_clearing_keeps_the_cache_up_to_the_earlier_one(agent, model):
    events = agent.turn(*reads(agent, 104), "done")
    assert notices(events).count("Cleared") == 2
    bills = model.bills
    first, second = [new for old, new in pairwise(bills) if new.tokens < old.tokens]
    assert second.cached > first.cached + 1000


def test_it_can_be_switched_off(agent, model, window):
    window(20_000, clearResults=False)
    agent.tools(*reads(agent, 15))
    model.assert_append_only()


@pytest.mark.parametrize(
    ("saved", "rewritten", "requests", "is_cold", "pays"),
    [
        (50_000, 10_000, 40, False, True),
        (50_000, 10_000, 4, False, False),
        (50_000, 300_000, 40, False, False),
        (10_000, 1000, 40, False, False),
        (10_000, 300_000, 4, True, True),
    ],
)
def test_a_clearing_must_outweigh_the_rewrite(saved, rewritten, requests, is_cold, pays):
    plan = Clearing([1], saved, rewritten, requests)
    assert plan.pays(Rates(0.1, 1.25), is_cold, saved + rewritten, 1_000_000) is pays
