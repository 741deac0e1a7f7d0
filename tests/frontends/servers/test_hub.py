"""Sessions as a server holds them, in this process: opening, closing, and the races between."""

import asyncio
import json

import pytest
from starlette.exceptions import HTTPException
from support.model import WAIT_SECONDS, Reply

from ketch import events
from ketch.config import layers
from ketch.config.paths import Paths
from ketch.engine import bus
from ketch.frontends.http_api import bodies, handlers, streaming
from ketch.frontends.server.hub import Hub
from ketch.frontends.web import updates
from ketch.frontends.web.views import Views


def with_hub(agent, work):
    async def run():
        paths = Paths.discover(agent.project, {"KETCH_HOME": str(agent.home)})
        config = layers.load(paths, {}, {})
        async with asyncio.timeout(WAIT_SECONDS), Hub.running(config, {"cwd": paths.cwd}) as hub:
            return await work(hub)

    return asyncio.run(run())


async def say(hosted, text):
    after = hosted.bus.last_seq
    hosted.session.send(events.Prompt(text))
    async for event in hosted.bus.follow(after):
        if isinstance(event, events.Result):
            return event
    raise AssertionError("the turn gave no result")


def test_an_idle_session_is_let_go_and_comes_back_with_its_events_and_its_mode(agent, model):
    model.script("One.", "Two.", "Three.")

    async def work(hub):
        hosted = await hub.create(permission_mode="plan")
        first = await say(hosted, "first")
        with hosted.in_use():
            await hub.sweep(idle_seconds=0)
        assert hosted.is_open
        await hub.sweep(idle_seconds=0)
        async with agent.session(resume=hosted.id) as elsewhere:
            await elsewhere.run("second")
        assert (await hub.opened(hosted.id)).session.mode == "plan"
        assert (await say(hosted, "third")).seq > first.seq
        assert hosted.bus.since(first.seq - 1, 1) == [first]

    with_hub(agent, work)
    assert model.last.every("assistant") == ["One.", "Two."]


def test_a_model_and_an_agent_that_have_had_no_turn_outlast_an_idle_minute(agent):
    async def work(hub):
        wanted = bodies.NewSession(model="haiku", agent="explore")
        created = await handlers.create_session(hub, None, wanted)
        for name in ("haiku", "opus"):
            await hub.sweep(idle_seconds=0)
            hosted = await hub.opened(created.id)
            status = await hosted.session.status()
            assert name in status.model and status.agent == "explore"
            await hosted.command("/model opus")

    with_hub(agent, work)


def test_a_tab_that_leaves_while_its_session_opens_does_not_lock_out_the_next(agent):
    session = agent.turn("One.")[-1].session_id

    async def work(hub):
        hosted = await hub.find(session)
        leaving = asyncio.create_task(hosted.open())
        await asyncio.sleep(0)
        leaving.cancel()
        await hosted.open()
        assert hosted.is_open
        await hub.delete(session)

    with_hub(agent, work)


def test_a_tab_cannot_open_a_session_again_while_it_is_being_deleted(agent, model, monkeypatch):
    model.script("One.")

    async def work(hub):
        hosted = await hub.create()
        await say(hosted, "first")
        delete, tabs = hub.ledger.delete, []

        async def delete_once_a_tab_has_tried(session):
            tabs.append(asyncio.create_task(hosted.open()))
            await asyncio.sleep(0)
            return await delete(session)

        monkeypatch.setattr(hub.ledger, "delete", delete_once_a_tab_has_tried)
        await hub.delete(hosted.id)
        with pytest.raises(HTTPException, match="404"):
            await tabs[0]
        assert not hosted.is_open and await hub.listing() == []

    with_hub(agent, work)


def test_of_two_messages_at_once_the_refused_one_attaches_nothing(agent, model):
    model.script(Reply("Slowly", fault="stall"))
    names = [agent.write(name, f"text of {name}").name for name in ("a.txt", "b.txt")]

    async def work(hub):
        hosted = await hub.create()
        messages = [bodies.Message("go", hosted.id, attach=[name]) for name in names]
        sending = [handlers.send_message(hub, None, each) for each in messages]
        replies = await asyncio.gather(*sending, return_exceptions=True)
        assert sorted(each.status_code for each in replies) == [200, 409]
        await asyncio.to_thread(model.stalled.wait, WAIT_SECONDS)
        assert hosted.session.runtime.inbox == []

    with_hub(agent, work)
    assert model.last.user_text.count("text of") == 1


def test_an_id_from_before_a_restart_is_not_taken_for_a_new_one(agent, model):
    model.script("One.", "Two.", "Three.")

    async def first_server(hub):
        return await say(await hub.create(), "first")

    async def second_server(hub):
        hosted = await hub.opened(last.session_id)
        await say(hosted, "second")
        await say(hosted, "third")
        assert not hosted.bus.keeps_all_after(last.seq)

    last = with_hub(agent, first_server)
    with_hub(agent, second_server)


def test_a_listener_that_falls_too_far_behind_is_told_and_not_skipped_ahead(agent, monkeypatch):
    monkeypatch.setattr(bus, "KEPT_EVENTS", 5)

    async def work(hub):
        hosted = await hub.create()
        chunks = streaming.response(hosted, 0, lambda _event: False).body_iterator
        hosted.bus.emit(events.Notice("first"))
        first = await anext(chunks)
        for _ in range(6):
            hosted.bus.emit(events.Notice("more"))
        return [first, *[chunk async for chunk in chunks]]

    first, last = with_hub(agent, work)
    assert json.loads(first.partition(b"data: ")[2])["text"] == "first"
    assert last.startswith(b"event: error") and b"no longer kept" in last


def test_an_undo_is_shown_though_the_tab_that_met_it_first_has_left(agent, model):
    model.script("Kept.", "Taken back.")

    async def work(hub):
        hosted, views = await hub.create(), Views(hub)
        await say(hosted, "first")
        await say(hosted, "second")
        await views.current(hosted)
        undoing = asyncio.create_task(hosted.command("/undo"))
        async for event in hosted.bus.follow(hosted.bus.last_seq):
            if isinstance(event, events.QuestionRequest):
                hosted.session.send(events.Answer(event.request_id, True, text=event.options[0]))
                break
        assert (await undoing).history_changed
        leaving = asyncio.create_task(views.current(hosted))
        await asyncio.sleep(0)
        leaving.cancel()
        return updates.transcript_html(await views.current(hosted))

    html = with_hub(agent, work)
    assert "Kept." in html and "Taken back." not in html


def test_a_tab_that_follows_a_terminal_wakes_no_other_and_misses_nothing(agent, model, monkeypatch):
    model.script("One.", "The last word.")

    async def work(hub):
        async with agent.session() as terminal:
            await terminal.run("first")
            views, other_tab = Views(hub), asyncio.Event()
            hub.listeners.add(other_tab)
            current, prompts = views.current, ["second"]

            async def overtaken(hosted):
                view = await current(hosted)
                if prompts:
                    await terminal.run(prompts.pop())
                return view

            monkeypatch.setattr(views, "current", overtaken)
            stream = updates.Stream(hub, views, await hub.find(terminal.id), "")
            await stream._next()
            update, _ = await stream._next()
            assert "The last word." in (update.transcript or "") and not other_tab.is_set()

    with_hub(agent, work)


def test_progress_that_a_command_leaves_unfinished_is_not_shown_after_it(agent):
    async def work(hub):
        hosted, views = await hub.create(), Views(hub)
        await views.current(hosted)
        hosted.bus.emit(events.Progress("Reading the parts", 1, 3))
        during = (await views.current(hosted)).progress
        await hosted.command("/cost")
        return during.done, (await views.current(hosted)).progress

    assert with_hub(agent, work) == (1, None)
