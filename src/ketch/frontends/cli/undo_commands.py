"""`ketch session diff`, `undo`, `rewind` and `redo`."""

import argparse
import asyncio
from pathlib import Path

from ketch.config.paths import Paths
from ketch.engine import entries
from ketch.engine.conversation import Conversation
from ketch.engine.transcript import Transcript
from ketch.errors import KetchError
from ketch.features.checkpoints import changes, history
from ketch.features.checkpoints.contents import Blobs, plain_name
from ketch.features.checkpoints.undo import Undo, Undoer
from ketch.frontends.cli import common, console, questions
from ketch.frontends.cli.parser import Parser
from ketch.store.ledger import Ledger, SessionRecord
from ketch.text import counted, well_formed


def add_to(actions: "argparse._SubParsersAction[Parser]") -> None:
    diff = _action(actions, "diff", "show what the agent changed")
    diff.add_argument("--turn", type=int, metavar="N", help="only this turn")
    diff.set_defaults(run=_diff)
    undo = _action(actions, "undo", "take back the last turn: its files and conversation")
    rewind = _action(actions, "rewind", "go back to just before a turn")
    rewind.add_argument("--turn", type=int, metavar="N", required=True, help="the first is 1")
    scope = rewind.add_mutually_exclusive_group()
    scope.add_argument("--files", action="store_true", help="leave the conversation as it is")
    scope.add_argument("--chat", action="store_true", help="leave the files as they are")
    redo = _action(actions, "redo", "take back the last undo or rewind")
    undo.set_defaults(plan=lambda undoer, _options: undoer.plan_undo())
    redo.set_defaults(plan=lambda undoer, _options: undoer.plan_redo())
    rewind.set_defaults(
        plan=lambda undoer, given: undoer.plan_rewind(given.turn, not given.chat, not given.files)
    )
    for action in (undo, rewind, redo):
        action.add_argument("-y", "--yes", action="store_true", help="do not ask first")
        action.add_argument("--dry-run", action="store_true", help="only show what it would do")
        action.set_defaults(run=_go_back)


def _action(actions: "argparse._SubParsersAction[Parser]", name: str, summary: str) -> Parser:
    action = common.with_json(actions.add_parser(name, help=summary))
    action.add_argument("id", nargs="?", help="default: this project's latest")
    return action


async def _blobs(ledger: Ledger, record: SessionRecord, paths: Paths) -> Blobs:
    return Blobs(paths.checkpoints, [record.id, *await ledger.fork_sources(record)])


def _root_of(record: SessionRecord, paths: Paths) -> Path:
    # The ledger cannot spell a name that is not UTF-8.
    is_here = record.project == well_formed(str(paths.project))
    root = paths.project if is_here else Path(record.project)
    if not root.is_dir():
        raise KetchError(f"{root} is gone. If it was moved, run `ketch --fork --resume ID` there.")
    return root


async def _diff(options: argparse.Namespace, ledger: Ledger, paths: Paths) -> None:
    record = await common.chosen_session(options, ledger, paths)
    stored = (await Transcript.load(ledger, record)).entries
    wanted = stored if options.turn is None else history.only_turn(stored, options.turn)
    found = await asyncio.to_thread(changes.of, wanted, await _blobs(ledger, record, paths))
    gaps = history.gaps_in(wanted)
    if options.json:
        console.say_json({"files": found, "not_covered": gaps}, indent=True)
        return
    for file in found:
        console.say(file.diff)
    for remark in [*([] if found else ["No changes."]), *(f"Not covered: {g}." for g in gaps)]:
        console.note(remark)


async def _go_back(options: argparse.Namespace, ledger: Ledger, paths: Paths) -> None:
    record = await common.chosen_session(options, ledger, paths)
    root = _root_of(record, paths)
    async with ledger.writer(record) as writer:
        stored = [entries.decode(entry.body) for entry in await ledger.entries(record.id)]
        blobs = await _blobs(ledger, record, paths)
        undoer = Undoer(Conversation(writer, stored), root, blobs)
        undo: Undo = await options.plan(undoer, options)
        shown = undo.lines()
        is_asked = console.is_terminal() and not (options.yes or options.dry_run)
        if is_asked and not await questions.confirm("\n".join([*shown, "Go ahead?"])):
            raise KetchError("Nothing was changed.")
        if not options.dry_run:
            await undoer.carry_out(undo)
    if options.json:
        console.say_json(_report(undo, is_done=not options.dry_run), indent=True)
    else:
        console.say("Done." if is_asked and undo.lines() == shown else "\n".join(undo.lines()))
    if undo.failed and not options.dry_run:
        raise KetchError(f"{counted(len(undo.failed), 'path')} could not be put back.")


def _report(undo: Undo, is_done: bool) -> dict[str, object]:
    return {
        "done": is_done,
        "conversation": undo.keep is not None,
        "restored": [name for verb, name in undo.files() if verb == "restore"],
        "deleted": [name for verb, name in undo.files() if verb == "delete"],
        "kept": [plain_name(path) for path in (*undo.kept, *undo.spared)],
        "failed": undo.failed,
        "not_covered": undo.not_covered,
    }
