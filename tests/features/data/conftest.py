import threading

import pytest

from ketch.engine.secrets import Secrets
from ketch.engine.tools import COMMAND_CAP_BYTES
from ketch.features.data import json_stream, source
from ketch.features.data.answering import answer
from ketch.features.data.request import DataParameters


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Saves the content under a name, and gives the tool's answer about it."""
    folder = tmp_path_factory.mktemp("data")

    def ask(op, name, content, **arguments):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        given = DataParameters(op, name, **arguments)
        return answer(given, path, Secrets(), COMMAND_CAP_BYTES, threading.Event())

    return ask


@pytest.fixture
def small_chunks(monkeypatch):
    """Puts the seams between chunks inside small files."""
    monkeypatch.setattr(source, "CHUNK_BYTES", 7)
    monkeypatch.setattr(json_stream, "WINDOW", 16)
