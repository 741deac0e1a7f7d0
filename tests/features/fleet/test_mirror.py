"""What a lead takes in from a checkpoint that no sound worker would have pushed."""

import asyncio
import subprocess
from pathlib import Path

import pytest
from support.model import ScriptedModel
from support.slash import git

from ketch.engine import entries
from ketch.engine.entries import ModelReply
from ketch.errors import KetchError, StorageError
from ketch.features.fleet import trail
from ketch.features.fleet.members.mirror import Mirror
from ketch.features.fleet.remote import Remote
from ketch.features.fleet.trail import JobState, Trail
from ketch.llm.messages import Usage

SETTINGS = {
    "fleet": {"remote": "."},
    "model": "anthropic/own",
    "models": {"anthropic/own": {"inputPrice": 1, "outputPrice": 1}},
}


@pytest.fixture
def model_type():
    return ScriptedModel


def reply(usage, cost_usd):
    return entries.encode(ModelReply("anthropic/own", [], "end", usage, cost_usd))


def take_in(agent, body, files=""):
    """The project stands for the member's worktree. Returns what has then been spent."""

    async def run():
        async with agent.session(settings=SETTINGS) as session:
            runtime = session._engine.runtime
            mirror, remote = Mirror(runtime, Path("/")), Remote(runtime.config)
            base = await mirror.base()
            state = JobState(base=base, head=base, files=files or base)
            await Trail(remote, "b", "job").add(state, [body])
            pushed = Trail(remote, "b", "job")
            await pushed.load()
            await mirror.take(pushed)
            return runtime.spend.cost_usd

    return asyncio.run(run())


def test_no_figure_from_afar_gives_money_back(agent):
    assert take_in(agent, reply(Usage(1_000_000, -9_000_000), -5)) == 1


@pytest.mark.parametrize(
    "body", ["{", '{"type":"state","key":"k","value":' + "[" * 100_000], ids=["cut", "deep"]
)
def test_a_damaged_conversation_is_not_blamed_on_the_ledger(agent, body):
    with pytest.raises(KetchError, match=r"in fleet\.remote is damaged") as raised:
        take_in(agent, body)
    assert not isinstance(raised.value, StorageError)


def test_a_conversation_that_is_too_large_is_not_read(agent, monkeypatch):
    monkeypatch.setattr(trail, "MAX_BYTES", 1_000_000)
    with pytest.raises(KetchError, match="is over 1 MB"):
        take_in(agent, "x" * 1_000_000)


@pytest.mark.parametrize("folder", ["..", ".git"])
def test_no_file_is_written_outside_the_worktree(agent, folder):
    def tree(row):
        return subprocess.check_output(["git", "mktree"], input=row, cwd=agent.project, text=True)

    inner = tree(f"100644 blob {git(agent, 'rev-parse', 'HEAD:README.md')}\tstray\n").strip()
    top = tree(f"040000 tree {inner}\t{folder}\n").strip()
    author = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    files = git(agent, *author, "commit-tree", "-m", "a", top)

    with pytest.raises(KetchError, match=r"git \S+ failed"):
        take_in(agent, reply(Usage(), 0), files)
    assert not (agent.project / folder / "stray").exists()
