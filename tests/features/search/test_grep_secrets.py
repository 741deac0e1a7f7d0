import base64
import random
import re

import pytest
from support.model import call

from ketch.engine.secrets import PLACEHOLDER
from ketch.features.search import grep, masking

TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def private_key(seed):
    body = base64.b64encode(random.Random(seed).randbytes(48 * 25)).decode()
    header, footer = (f"-----{mark} PRIVATE" + " KEY-----" for mark in ("BEGIN", "END"))
    return "\n".join([header, *re.findall(".{64}", body), footer]) + "\n"


@pytest.mark.parametrize("path", [".", "keys/0.pem"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_the_lines_of_any_number_of_keys_are_masked(agent, path, codec):
    for number in range(2):
        keys = "".join(private_key(number * 10 + each) for each in range(7))
        agent.write(f"keys/{number}.pem", keys.replace("\n", "\r\n").encode(codec))
    [result] = agent.tools(call("Grep", pattern="^[^-]{64}$", path=path))
    rows = re.findall(r"(?m)^\d+:(.*)", result.text)
    assert len(rows) >= 175
    assert all(re.fullmatch(PLACEHOLDER, row) for row in rows)


def test_a_key_across_two_chunks_is_masked_and_other_long_words_are_not(agent):
    filler = "x\n" * (masking._CHUNK_CHARACTERS // 2 - 300)
    agent.write("a.log", f"{filler}{private_key(1)}AnOrdinaryLongIdentifier\n")
    [result] = agent.tools(call("Grep", pattern="^[^-]{20,}$"))
    assert len(re.findall(PLACEHOLDER, result.text)) == 25
    assert result.text.endswith(":AnOrdinaryLongIdentifier")


@pytest.mark.parametrize("secret", [TOKEN, "postgres://me:hunter!2hunter!2hunter@db"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_word_that_clipping_cuts_is_dropped(agent, secret, ending):
    start = "word " * 75
    agent.write("a.js", f"{start}{secret} word{ending}needle{ending}")
    for result in agent.tools(
        call("Grep", pattern="word"), call("Grep", pattern="needle", **{"-B": 1})
    ):
        assert f"{start} [... " in result.text


def test_dense_text_loses_only_its_last_word(agent):
    agent.write("a.js", "f(x)" * 94 + f"={TOKEN}\n" + "y" * 500)
    [result] = agent.tools(call("Grep", pattern="f|y"))
    assert "f(x)= [... " in result.text and "y" * 400 in result.text


def test_a_search_that_stops_early_ends_with_a_whole_row(agent, monkeypatch):
    async def stream(*_arguments):
        yield f"./a.txt\x001:first\n2:{TOKEN[:25]}".encode()

    monkeypatch.setattr(grep, "MAX_OUTPUT_BYTES", 10)
    monkeypatch.setattr(grep.ripgrep, "stream", stream)
    [result] = agent.tools(call("Grep", pattern="."))
    assert result.text.endswith("a.txt\n1:first")
