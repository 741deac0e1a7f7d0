"""The native adapter, the catalogue and the command against a real Ollama server."""

import asyncio
import base64
import json
import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from unittest.mock import ANY

import gguf
import msgspec
import pytest
from support.driver import REPOSITORY, require_program
from support.pictures import PNG

from ketch.config.settings import ModelSettings, Settings
from ketch.llm.adapters.ollama import USUAL_WINDOW
from ketch.llm.catalog.catalog import Catalog
from ketch.llm.catalog.facts import Listed
from ketch.llm.client import ModelClient, Retry
from ketch.llm.failures import Cause, ModelError
from ketch.llm.history import IMAGE_UNSEEN
from ketch.llm.messages import Delta, Image, Message, Text, Thinking, ToolAnswer, ToolSpec
from ketch.llm.routing import Router

pytestmark = [
    pytest.mark.slow,
    pytest.mark.llama,
    pytest.mark.timeout(600),
    pytest.mark.xdist_group("llama"),
]
PROGRAM = shutil.which("ollama") or str(REPOSITORY / ".tools" / "ollama" / "bin" / "ollama")
WINDOW = 96
PICK = ToolSpec("pick", "Pick.", {"type": "object", "properties": {"colour": {"type": "string"}}})

# The server learns what a model can do from the fields that its template reads.
TOOLS = "{{ range .Tools }}Tool: {{ .Function.Name }}\n{{ end }}"
CALLS = (
    "{{ if .ToolCalls }}{{ range .ToolCalls }}"
    '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}'
    "{{ end }}{{ end }}"
)
THOUGHT = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"
BEGUN_THOUGHT = "{{ if .Think }}<think>{{ end }}"


def template(tools="", extra="", opening=""):
    turn = "<|im_start|>{{ .Role }}\n" + extra + "{{ .Content }}<|im_end|>\n"
    turns = "{{ range .Messages }}" + turn + "{{ end }}"
    return f'TEMPLATE """{tools}{turns}<|im_start|>assistant\n{opening}"""'


def weightless(path, **facts):
    """A model that can be listed, and never run."""
    writer = gguf.GGUFWriter(path, "llama")
    for name, value in facts.items():
        writer.add_uint32(f"llama.{name}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def modelfiles(folder, weights):
    large = weightless(folder / "large.gguf", context_length=2**21)
    # Two threads would wait for each other whenever another test has a core.
    steady = ["PARAMETER temperature 0", "PARAMETER num_thread 1", "PARAMETER num_ctx 2048"]
    return {
        "tiny": [f"FROM {weights}", template(TOOLS, CALLS), *steady],
        "thinker": ["FROM tiny", template("", THOUGHT, BEGUN_THOUGHT)],
        "bare": ["FROM tiny", 'TEMPLATE "{{ .Prompt }}"', "PARAMETER num_ctx 16384"],
        "large": [f"FROM {large}"],
        # The owner's name holds "tts", which marks a model for speech.
        "watts/wide": ["FROM large", f"PARAMETER num_ctx {2**20}"],
        "vectors": [f"FROM {weightless(folder / 'vectors.gguf', pooling_type=1)}"],
    }


@contextmanager
def serving(environ):
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([PROGRAM, "serve"], env=environ, **pipes) as server:
        drain = threading.Thread(target=server.stderr.read)
        try:
            log = b""
            while not (listening := re.search(rb"Listening on ([\d.:]+)", log)):
                line = server.stderr.readline()
                assert line, log
                log += line
            drain.start()
            yield listening[1].decode()
        finally:
            server.terminate()
            if drain.is_alive():
                drain.join()


@pytest.fixture(scope="session")
def ollama(tiny_model_file, tmp_path_factory):
    """The address of a server that can reach nothing, and has the models of `modelfiles`."""
    require_program(PROGRAM)
    home = tmp_path_factory.mktemp("ollama")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, and never listened on
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "OLLAMA_HOST": "127.0.0.1:0",
            "OLLAMA_MODELS": str(home / "models"),
            "OLLAMA_NO_CLOUD": "1",
        }
        with serving(environ) as address:
            client = environ | {"OLLAMA_HOST": address}
            for name, lines in modelfiles(home, tiny_model_file).items():
                (home / "Modelfile").write_text("\n".join(lines))
                command = [PROGRAM, "create", name]
                done = subprocess.run(command, cwd=home, env=client, capture_output=True)
                assert done.returncode == 0, done.stderr
            yield address
    shutil.rmtree(home)  # it holds a copy of the weights


@pytest.fixture(scope="session")
def describe(ollama, tmp_path_factory):
    """Gives a model's endpoint as the catalogue describes it, from one look at the server."""
    client = ModelClient(max_retries=0, idle_seconds=100)
    catalog = Catalog(tmp_path_factory.mktemp("cache"), client)
    environ = {"OLLAMA_HOST": ollama}

    async def look():
        try:
            return await catalog.refresh(Router(Settings(), environ).endpoint("ollama"))
        finally:
            await client.close()

    listed = {model.id: model for model in asyncio.run(look())}

    def described(model, window=WINDOW, efforts=None, **settings):
        own = ModelSettings(context_window=window, efforts=efforts)
        router = Router(Settings(models={model: own}, **settings), environ)
        endpoint = router.resolve(f"ollama/{model}")
        info = catalog.info(endpoint, listed.get(f"{model}:latest", Listed(model)))
        return msgspec.structs.replace(endpoint, info=info)

    return described


@pytest.fixture
def ask(describe, send):
    def complete(messages, tools=(), limit=8, model="tiny", body=None, **settings):
        endpoint = describe(model, **settings)
        quirks = msgspec.structs.replace(endpoint.quirks, extra_body=body or {})
        return send(msgspec.structs.replace(endpoint, quirks=quirks), messages, tools, limit)

    return complete


def user(text):
    return Message("user", [Text(text)])


def failure(ask, *arguments, **options):
    with pytest.raises(ModelError) as raised:
        ask(*arguments, **options)
    return raised.value


def test_text_streams_and_is_counted_up_to_the_output_limit(ask):
    reply, deltas = ask([user("What is the capital of France?")], limit=6)

    assert reply.message.text == "The capital of France is Paris"
    assert "".join(delta.text for delta in deltas) == reply.message.text
    assert len(deltas) > 1
    assert reply.usage.prompt_tokens > 10
    assert (reply.stop, reply.usage.output_tokens) == ("length", 6)


def test_a_tool_call_arrives_and_is_replayed_with_its_result(ask):
    # This model never calls a tool by choice, so its words are prescribed.
    prescribed = {"format": {"const": {"name": "pick", "arguments": {"colour": "red"}}}}

    reply, deltas = ask([user("Pick.")], [PICK], limit=60, body=prescribed)

    [call] = reply.message.calls
    assert (call.name, json.loads(call.arguments)) == ("pick", {"colour": "red"})
    assert (reply.stop, [delta.kind for delta in deltas]) == ("end", ["call"])

    result = Message("user", [ToolAnswer(call.id, "red " * 20)])
    after, _ = ask([user("Pick."), reply.message, result], [PICK], limit=1)

    assert after.usage.prompt_tokens > reply.usage.prompt_tokens + reply.usage.output_tokens + 20


def test_a_tool_may_take_any_value(ask):
    nested = {"anyOf": [True, {"type": "object", "properties": {"inner": True}}]}
    schema = {"type": "object", "properties": {"any": True, "none": False, "nested": nested}}

    reply, _ = ask([user("Pick.")], [ToolSpec("pick", "Pick.", schema)], limit=1)

    assert reply.usage.output_tokens == 1


def test_a_long_history_overflows_where_the_server_would_drop_it(ask):
    history = [user("many words " * WINDOW), Message("assistant", [Text("Yes.")]), user("Hi.")]

    assert failure(ask, history).cause is Cause.OVERFLOW
    dropped, _ = ask(history, limit=1, body={"truncate": True})
    assert dropped.usage.prompt_tokens < 30


def test_a_reply_stops_at_the_end_of_the_window(ask):
    # Left to itself, the server would forget the start of the prompt and go on.
    reply, _ = ask([user("Count on: " + "1, 2, 3, 4, " * 6)], limit=WINDOW)

    assert reply.stop == "length"
    assert reply.usage.prompt_tokens + reply.usage.output_tokens in (WINDOW, WINDOW + 1)


def test_a_model_stuck_on_one_token_is_not_taken_for_a_broken_connection(ask):
    error = failure(ask, [user("Hi.")], limit=60, body={"format": {"const": "0" * 40}})

    assert "repeated one token" in str(error)


def test_an_unknown_model_comes_with_its_cure(ask):
    error = failure(ask, [user("Hi.")], model="absent")

    assert error.cause is Cause.NO_MODEL
    assert "model 'absent' not found" in str(error)
    assert "`ollama pull absent`" in str(error)


def test_a_model_without_tools_comes_with_its_cure(ask):
    error = failure(ask, [user("Hi.")], [PICK], model="bare")

    assert error.cause is Cause.REFUSED
    assert str(error).endswith("does not support tools. Pick a model that can call tools.")


def test_thinking_is_left_out_for_a_model_that_cannot_think(ask):
    _, streamed = ask([user("Hi.")], limit=1, thinking_mode="enabled", effort_level="high")

    assert [type(each) for each in streamed] == [Delta]


def test_thinking_is_given_up_when_the_server_refuses_it(describe, send):
    mistaken = msgspec.structs.replace(describe("tiny"), info=describe("thinker").info)

    reply, streamed = send(mistaken, [user("Hi.")], [], 1)

    assert isinstance(streamed[0], Retry)
    assert "does not support thinking" in streamed[0].reason
    assert reply.message.text


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, Thinking),
        ({"thinking_mode": "disabled"}, Text),
        ({"effort_level": "xhigh", "efforts": ["xhigh"]}, Thinking),
    ],
)
def test_a_model_that_can_think_does_as_it_is_told(ask, settings, kind):
    reply, streamed = ask([user("Hi.")], limit=2, model="thinker", **settings)

    assert [type(block) for block in reply.message.blocks] == [kind]
    assert not any(isinstance(each, Retry) for each in streamed)


def test_a_model_that_cannot_see_is_told_of_the_image(ask):
    # The server would take the image, and drop it unsaid.
    image = Image("image/png", base64.b64encode(PNG).decode())

    shown, _ = ask([Message("user", [image])], limit=1)
    told, _ = ask([Message("user", [IMAGE_UNSEEN])], limit=1)

    assert shown.usage.prompt_tokens == told.usage.prompt_tokens


def test_ketch_models_lists_those_that_chat_with_their_windows(agent, ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama)

    offers = json.loads(agent.run("models", "ollama", "--json").stdout)

    assert {offer["input_price"] for offer in offers} == {0}
    assert {offer["name"]: offer["context_window"] for offer in offers} == {
        "ollama/tiny:latest": 2048,
        "ollama/thinker:latest": 2048,
        "ollama/bare:latest": 8192,  # all that it was trained for
        "ollama/large:latest": USUAL_WINDOW,
        "ollama/watts/wide:latest": ANY,
    }


def test_a_modelfile_may_ask_for_more_than_the_usual_window(describe):
    assert describe("watts/wide", window=None).info.window == 2**20


def test_the_command_picks_the_model_that_can_call_tools(agent, ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama)
    agent.settings(models={"tiny:latest": {"lean": True}}, maxOutputTokens=2)

    done = agent.run("--model", "ollama", "--max-turns", 1, "--output-format", "json", "Say hi")

    # Every other model would have refused the tools.
    result = json.loads(done.stdout)
    assert (result["usage"]["output_tokens"], result["total_cost_usd"]) == (2, 0)
