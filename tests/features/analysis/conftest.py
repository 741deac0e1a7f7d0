import asyncio
import re

import pytest
from support.model import ScriptedModel

from ketch.api import runtime_of
from ketch.engine.secrets import Secrets
from ketch.features.analysis import inputs, running
from ketch.features.analysis.numbers import computing
from ketch.features.analysis.problems import Problems
from ketch.features.analysis.request import AnalyzeParameters
from ketch.features.analysis.watch import Watch


class Staff(ScriptedModel):
    """The script is for the lead. Analysts and the synthesiser answer by a function each."""

    def __init__(self):
        super().__init__()
        self.reads, self.syntheses = [], []
        self.analyst = lambda request: "seen " + re.search(r"<data-\w+ (.*)>", request.user_text)[1]
        self.synthesiser = lambda _request: "The answer."

    def next_step(self, request):
        if request.body.get("tools"):
            return super().next_step(request)
        is_part = "<data-" in request.user_text
        (self.reads if is_part else self.syntheses).append(request)
        return self.as_reply(self.analyst if is_part else self.synthesiser, request)


@pytest.fixture
def model_type():
    return Staff


@pytest.fixture
def analyze(agent):
    def run(*paths, question="What is wrong?", focus="general", dry_run=False, **options):
        async def in_session():
            async with agent.session(**options) as session:
                given = AnalyzeParameters(list(paths), question, focus, dry_run)
                return await running.analyze(runtime_of(session), given)

        return asyncio.run(in_session())

    return run


@pytest.fixture
def prepared(tmp_path):
    def prepare(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return inputs.prepare(name, path, tmp_path / "copy", Watch())

    return prepare


@pytest.fixture
def computed(prepared):
    def compute(files, problems=None):
        sources = [prepared(name, content) for name, content in files.items()]
        return computing.compute(sources, Secrets(), problems or Problems(), Watch())

    return compute
