"""A session's turns, run on Claude Code's own screen."""

import asyncio
import base64
import logging
import os
from pathlib import Path

import msgspec

from ketch.config.settings import PermissionMode
from ketch.errors import KetchError
from ketch.features.external.program import Host, ProgramError, SessionLostError, Setup
from ketch.features.external.screen import launching, pasting
from ketch.features.external.screen.answering import Answerer
from ketch.features.external.screen.following import Follower
from ketch.features.external.screen.journal import Journal
from ketch.features.external.screen.judging import Judge
from ketch.features.external.screen.patterns import TABLE
from ketch.features.external.screen.reading import Reading
from ketch.features.external.screen.watching import Watcher
from ketch.features.external.screen.window import POLL_SECONDS, EndedError, Window
from ketch.llm.messages import Image

log = logging.getLogger(__name__)


class _Run(msgspec.Struct, frozen=True):
    """One start of Claude Code."""

    window: Window
    judge: Judge
    follower: Follower
    answerer: Answerer
    watcher: Watcher


class ScreenProgram:
    def __init__(self, setup: Setup, host: Host) -> None:
        self._setup = setup
        self._host = host
        self._run: _Run | None = None
        self._typing = asyncio.Lock()
        self._is_in_turn = False
        # The conversation as it was before the latest text. None unless a turn has its text.
        self._before: str | None = None

    async def run_turn(self, text: str, images: list[Image]) -> None:
        self._is_in_turn = True
        try:
            run = await self._started(own_mode=None)
            files = await asyncio.to_thread(list, map(self._saved, images))
            await self._give(run, "\n".join([text, *(f"Read this image: {f}" for f in files)]))
            await self._report(run, await self._await_end(run))
        except EndedError as error:
            if TABLE.lost_session.search(str(error)):
                raise SessionLostError("Claude Code no longer has the conversation.") from error
            raise
        except asyncio.CancelledError:
            await self._interrupt()
            raise
        finally:
            self._before, self._is_in_turn = None, False
            if self._run is not None:
                self._run.follower.is_text_waiting = False
                await self._run.judge.end()

    async def steer(self, text: str) -> bool:
        async with self._typing:
            if self._run is None or self._before is None or not self._setup.eager_inbox_delivery:
                return False
            return await self._submit(self._run, text)

    async def close(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            session_id = run.follower.session_id or self._setup.session_id
            self._setup = msgspec.structs.replace(self._setup, session_id=session_id)
            await run.window.pane.close()

    async def open_for_person(self) -> Window:
        """Start it without a turn, in the session's mode."""
        return (await self._started(self._host.mode)).window

    async def accompany(self) -> None:
        """Keep count of what the person does in it, until it ends. That raises EndedError."""
        while (run := self._run) is not None:
            if not self._is_in_turn:
                await run.follower.catch_up()
                seen = await run.window.look()
                if seen.dialog and seen.dialog.kind == "trust" and self._setup.is_project_trusted:
                    await run.answerer.answer(seen)
            await asyncio.sleep(2 * POLL_SECONDS)

    async def _started(self, own_mode: PermissionMode | None) -> _Run:
        if self._run is not None:
            await self._run.follower.catch_up()
            try:
                await self._run.window.look()
                return self._run
            except KetchError as error:  # a person has ended it
                log.info("Claude Code is started again. %s", error)
            await self.close()
        setup, host = self._setup, self._host
        journal = await asyncio.to_thread(Journal, setup.scratch)
        command = await asyncio.to_thread(launching.command, setup, journal, own_mode)
        window = Window(command.words, setup.folder, command.environ, setup.scratch)
        judge = Judge(host, journal, launching.plans_folder(setup))
        follower = Follower(host, journal, judge)
        answerer = Answerer(setup, host, window, judge)
        watcher = Watcher(setup, host, window, follower, answerer)
        self._run = run = _Run(window, judge, follower, answerer, watcher)
        await window.open(setup.address)
        # Of what a worker says, only warnings reach the person.
        announce = host.warn if setup.talks_back else host.inform
        announce(f"To join its pane: {window.joining}")
        return run

    def _saved(self, image: Image) -> Path:
        file = self._setup.scratch / f"{os.urandom(4).hex()}.{image.media_type.partition('/')[2]}"
        file.write_bytes(base64.b64decode(image.base64))
        return file

    async def _give(self, run: _Run, text: str) -> None:
        """Once it has done what a person gave it, and they have sent what they are typing."""
        run.follower.is_text_waiting = True
        await run.watcher.until(lambda seen: seen.takes_text and seen.state != "processing")
        await run.follower.catch_up()
        run.follower.is_text_waiting = False
        await run.judge.begin()
        async with self._typing:
            if not await self._submit(run, text):
                raise await run.window.failure("Claude Code did not take the text.")

    async def _submit(self, run: _Run, text: str) -> bool:
        message = await asyncio.to_thread(pasting.message, text, self._setup.folder)
        before = await run.window.look()
        if not before.takes_text:
            return False
        earlier, self._before, run.follower.stop = self._before, before.conversation, None
        if not await run.window.submit(message):
            self._before = earlier
            return False
        return True

    async def _await_end(self, run: _Run) -> Reading:
        def has_ended(seen: Reading) -> bool:
            if seen.conversation in (None, self._before) or seen.state == "processing":
                return False
            return seen.state != "idle" or seen.was_interrupted or run.follower.stop is not None

        while True:
            await run.watcher.until(has_ended)
            if self._typing.locked():  # mail is being given, which may need a dialog answered
                await asyncio.sleep(POLL_SECONDS)
                continue
            async with self._typing:
                await run.follower.catch_up()
                if has_ended(await run.window.look()):
                    self._before = None
                    return await run.window.look(is_whole=True)

    async def _report(self, run: _Run, seen: Reading) -> None:
        stop = run.follower.stop
        if seen.state == "error" or (stop and stop.hook_event_name == "StopFailure"):
            raise ProgramError(f"Claude Code failed: {seen.error or seen.reply}")
        await self._host.say(run.follower.as_written(seen.reply))
        if seen.was_interrupted:  # the pane stays, as a person is in it
            self._host.warn(f"{self._setup.address} was interrupted in its pane.")

    async def _interrupt(self) -> None:
        """If it does not stop, it is ended. The next turn then resumes its conversation."""
        run = self._run
        try:
            if run is not None and self._before is not None and await run.window.interrupt():
                return
        except KetchError as error:
            log.info("Claude Code was not interrupted. %s", error)
        if run is not None and (self._before is not None or not run.window.is_watched):
            await self.close()
