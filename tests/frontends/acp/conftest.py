import asyncio
import os
import shutil

import pytest
from support.cast import Cast
from support.model import KEY, call

NOISY_PLUGIN = """
import os

def setup(extension):
    print("noise from print", flush=True)
    os.write(1, b"noise from the descriptor\\n")
"""


def environment(folder, model):
    """Nothing of the developer's."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "KETCH_HOME": str(folder / "home"),
        "KETCH_NO_LSP": "1",
        "KETCH_AUTO_MEMORY_EXTRACT": "false",
        "AWS_EC2_METADATA_DISABLED": "true",
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": KEY,
    }


class ReusedCast(Cast):
    def forget(self):
        for record in (self.requests, self.refusals, *self._scripts.values()):
            record.clear()
        self.stalled.clear()


@pytest.fixture(scope="session")
def shared_model():
    model = ReusedCast()
    yield model
    model.close()


@pytest.fixture
def model(shared_model):
    shared_model.forget()
    yield shared_model
    assert shared_model.refusals == []


@pytest.fixture
def cleared_environment(tmp_path, model):
    return environment(tmp_path, model)


@pytest.fixture(scope="session")
def shared_editor(tmp_path_factory, shared_model):
    """One process for all the tests, with a plugin that prints as each session starts."""
    from frontends.acp.client import Editor  # here, as the SDK is slow to import

    folder = tmp_path_factory.mktemp("acp").resolve()
    about = folder / "site/noisy-1.0.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: noisy\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[ketch.features]\nnoisy = noisy:setup\n")
    (folder / "site/noisy.py").write_text(NOISY_PLUGIN)
    environ = environment(folder, shared_model) | {"PYTHONPATH": str(folder / "site")}
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    with runner, (folder / "stderr").open("wb") as stderr:
        editor = Editor(runner)
        editor.home, editor.stderr = folder / "home", folder / "stderr"
        editor.run(editor.start(environ, stderr))
        yield editor
        shared_model.script(call("Write", file_path="out", content="x"))
        assert editor.run(editor.leave_when_asked(editor.new(folder))) == 0
    assert "Traceback" not in editor.stderr.read_text()
    shutil.rmtree(folder)


@pytest.fixture
def editor(shared_editor, model):
    editor = shared_editor
    editor.initialize()
    editor.messages.clear()
    editor.buffers, editor.answers = {}, []
    yield editor
    for session in list(editor.sessions):
        editor.close(session)
    (editor.home / "settings.json").unlink(missing_ok=True)


@pytest.fixture
def settings(agent, editor):
    return lambda **values: agent.write(editor.home / "settings.json", values)
