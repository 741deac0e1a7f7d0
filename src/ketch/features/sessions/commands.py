import asyncio
import time
from pathlib import Path

import msgspec

from ketch.engine import entries
from ketch.engine.events import NEW_SESSION
from ketch.engine.pins import PINS_KEY, pins_of
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, first_word
from ketch.engine.transcript import Transcript
from ketch.errors import UsageError
from ketch.features.sessions import sharing
from ketch.store.ledger import Ledger, SessionRecord, new_id
from ketch.text import human_size, one_line, printable, well_formed

_SUFFIXES = {"markdown": "md", "json": "json", "txt": "txt"}
_LISTED_SESSIONS = 30
_QUOTES = "\"'"


def commands(runtime: Runtime) -> list[SlashCommand]:
    own = _Commands(runtime)
    declared = [
        (CommandInfo("help", "List the commands", aliases=("h", "?"), is_panel=True), own.help),
        (CommandInfo("new", "Start a new session", aliases=("clear",)), own.new),
        (
            CommandInfo("session", "List this project's sessions", aliases=("sessions",)),
            own.listing,
        ),
        (CommandInfo("resume", "Open an earlier session", "[ID]"), own.resume),
        (CommandInfo("rename", "Name this session", "TITLE"), own.rename),
        (CommandInfo("fork", "Go on in a copy of this session", needs_idle=True), own.fork),
        (CommandInfo("pin", "Pin or unpin the message with this key", "KEY"), own.pin),
        (CommandInfo("export", "Save the conversation", "[markdown|json|txt] [FILE]"), own.export),
        (CommandInfo("share", "Save a redacted copy for another machine", "[FILE]"), own.share),
        (CommandInfo("teleport", "Import a shared session", "FILE"), own.teleport),
    ]
    return [SlashCommand(info, run) for info, run in declared]


class _Commands:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._ledger = Ledger(runtime.database)
        self._project = runtime.config.paths.project

    async def help(self, _argument: str) -> Output:
        infos = [command.info for command in await self._runtime.commands.all()]
        rows = [f"{f'/{info.name} {info.usage}':<36}  {info.summary}" for info in infos]
        return Output("\n".join(sorted(rows)))

    async def new(self, _argument: str) -> Output:
        return Output(open_session=NEW_SESSION)

    async def listing(self, _argument: str) -> Output:
        rows = []
        for record in await self._ledger.sessions(self._project, _LISTED_SESSIONS):
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.updated))
            rows.append(f"{record.id[:8]}  {when}  {record.title}")
        return Output("\n".join(rows) or "No sessions in this project yet.")

    async def resume(self, prefix: str) -> Output:
        if not prefix:
            return await self.listing("")
        record = await self._ledger.find(prefix)
        return Output(f"Session {record.id[:8]}: {record.title}", open_session=record.id)

    async def rename(self, title: str) -> Output:
        title = one_line(printable(title), 200)
        if not title:
            raise UsageError("Give a title: /rename TITLE")
        await self._runtime.conversation.rename(title)
        return Output(f"Renamed to {title}.")

    async def fork(self, _argument: str) -> Output:
        copy = await self._ledger.fork(self._stored_record(), self._project)
        return Output(f"Forked as {copy.id[:8]}.", open_session=copy.id)

    async def pin(self, key: str) -> Output:
        if not key:
            raise UsageError("Pin a message with p in the transcript.")
        conversation = self._runtime.conversation
        pins = set(pins_of(conversation))
        await conversation.remember(PINS_KEY, sorted(pins ^ {key}))
        return Output()

    async def export(self, argument: str) -> Output:
        kind, name = _format_and_name(argument)
        transcript = await Transcript.load(self._ledger, self._stored_record())
        content = await asyncio.to_thread(_rendered, transcript, kind)
        return Output(f"Saved {await self._save(name, _SUFFIXES[kind], content)}.")

    async def share(self, name: str) -> Output:
        runtime = self._runtime
        title, stored = self._stored_record().title, runtime.conversation.entries[:]
        content = await asyncio.to_thread(sharing.pack, stored, title, runtime.secrets.redact)
        saved = await self._save(name, "ketch.json", content)
        return Output(
            f"Saved {saved}. Known secrets are redacted; look it over before you send it."
        )

    async def teleport(self, name: str) -> Output:
        if not name:
            raise UsageError("Name a file from /share: /teleport FILE")
        if not self._runtime.settings.session_persist:
            raise UsageError("Nothing can be imported while sessionPersist is false.")
        title, bodies = await asyncio.to_thread(_load, self._path(name))
        project = well_formed(str(self._project))
        record = SessionRecord(new_id(), project, one_line(printable(title), 200))
        async with self._ledger.writer(record) as writer:
            await writer.append(bodies)
        return Output(f"Imported as {record.id[:8]}.", open_session=record.id)

    def _stored_record(self) -> SessionRecord:
        if not self._runtime.conversation.view.parts:
            raise UsageError("This session is still empty.")
        return self._runtime.conversation.record

    def _path(self, name: str) -> Path:
        return self._runtime.workspace.resolve(name.strip(_QUOTES))

    async def _save(self, name: str, suffix: str, content: bytes) -> str:
        stem = f"ketch-{self._runtime.conversation.id[:8]}-{time.strftime('%H%M%S')}"
        path = self._path(name or f"{stem}.{suffix}")
        await asyncio.to_thread(_write_new, path, content)
        return self._runtime.workspace.shown(path)


def _format_and_name(argument: str) -> tuple[str, str]:
    """Without a format, the file's suffix says which."""
    kinds = {word: kind for kind, suffix in _SUFFIXES.items() for word in (kind, suffix)}
    word, rest = first_word(argument)
    if word.lower() in kinds:
        return kinds[word.lower()], rest
    if word.isalpha():
        raise UsageError(f"The format must be one of {', '.join(_SUFFIXES)}.")
    suffix = argument.strip(_QUOTES).rpartition(".")[2]
    return kinds.get(suffix.lower(), "markdown"), argument


def _rendered(transcript: Transcript, kind: str) -> bytes:
    if kind == "json":
        return msgspec.json.format(msgspec.json.encode(transcript.export())) + b"\n"
    text = transcript.markdown() if kind == "markdown" else transcript.plain_text()
    return f"{text}\n".encode()


def _write_new(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError as error:
        raise UsageError(f"{path} exists. Give another name.") from error
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


def _load(path: Path) -> tuple[str, list[str]]:
    """The title, and the entries as they are stored."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.stat().st_size > sharing.MAX_BYTES:
        raise UsageError(f"{path} is over the limit of {human_size(sharing.MAX_BYTES)}.")
    title, imported = sharing.unpack(path.read_bytes(), str(path))
    return title, [entries.encode(entry) for entry in imported]
