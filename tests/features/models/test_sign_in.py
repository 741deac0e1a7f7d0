import asyncio
import base64
import hashlib
import os
import re
import urllib.error
import urllib.request
from urllib.parse import parse_qs, urlsplit

import pytest
from support.model import KEY, HttpError

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.errors import KetchError
from ketch.features.models.connecting import Walkthrough
from ketch.features.models.keyring import Keyring

SONNET = "anthropic/claude-sonnet-5.5"


class Person:
    """Takes the first of each list, and answers a question with `answer(remark)`."""

    def __init__(self, answer, way=0):
        self._answer, self._way = answer, way
        self.remarks = []

    async def choose(self, title, options, takes_text=False):
        return options[self._way if title.startswith("Connect") else 0].name

    async def ask(self, title, remark, is_secret=False):
        self.remarks.append(remark)
        answer = await asyncio.to_thread(self._answer, remark)
        return answer or await asyncio.Future()

    def say(self, text):
        pass

    show_wait = hand_over = say


def query_in(remark):
    url = re.search(r"http\S+", remark)[0]
    assert urlsplit(url).path == "/auth"
    return {name: value for name, (value,) in parse_qs(urlsplit(url).query).items()}


@pytest.fixture
def connect(agent, model, monkeypatch):
    monkeypatch.setenv("OPENROUTER_BASE_URL", f"{model.url}/api/v1")
    model.documents["/api/v1/models"] = lambda _request: {"data": [{"id": "a/b"}, {"id": SONNET}]}

    def run(person):
        def exchange(request):
            digest = hashlib.sha256(request.body["code_verifier"].encode()).digest()
            challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            is_right = challenge == query_in(person.remarks[0])["code_challenge"]
            return {"key": KEY} if is_right and request.body["code"] == "c0de" else HttpError(403)

        async def walk():
            config = layers.load(Paths.discover(agent.project, os.environ), {}, {})
            async with Keyring.open(config) as keyring:
                return await Walkthrough(keyring, person).run("openrouter")

        model.documents["/api/v1/auth/keys"] = exchange
        return asyncio.run(walk())

    return run


def browser(remark, answer="code=c0de"):
    callback = query_in(remark)["callback_url"]
    with pytest.raises(urllib.error.HTTPError, match="404") as guessed:
        urllib.request.urlopen(callback.rpartition("/")[0] + "/guess?code=other")
    guessed.value.close()
    with urllib.request.urlopen(f"{callback}?{answer}") as page:
        assert b"go back to ketch" in page.read()


def from_another_machine(remark):
    return query_in(remark)["callback_url"] + "?code=c0de"


@pytest.mark.parametrize("answer", [browser, from_another_machine])
def test_a_sign_in_ends_in_a_key_and_a_default_model(agent, model, connect, answer):
    assert connect(Person(answer)) == f"openrouter/{SONNET}"
    assert agent.turn("ok")[-1].result == "ok"
    assert (model.last.body["model"], model.last.key) == (SONNET, KEY)


@pytest.mark.parametrize(
    ("answer", "message"), [("error=denied", "not allowed"), ("code=old", "refused")]
)
def test_a_sign_in_that_fails_keeps_nothing(agent, connect, answer, message):
    with pytest.raises(KetchError, match=message):
        connect(Person(lambda remark: browser(remark, answer)))
    assert not (agent.home / "credentials.json").exists()


def test_where_anyone_may_list_the_models_a_key_is_tried_on_one(model, connect):
    keys = ["wrong-key-0123456789", KEY]
    model.script(HttpError(402, "Insufficient credits"))
    person = Person(lambda _remark: keys.pop(0), way=1)

    assert connect(person) == f"openrouter/{SONNET}"
    assert "refused that key" in person.remarks[1]
    assert model.last.body["max_tokens"] == 16
