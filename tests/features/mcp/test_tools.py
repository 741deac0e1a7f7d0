import base64
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.model import KEY, call

from ketch.engine import foreign_names
from ketch.errors import UsageError
from ketch.events import Notice
from ketch.features.mcp import definition, prompts, transports
from ketch.features.mcp.listing import PromptArgument


def text(words):
    return {"type": "text", "text": words}


def test_every_page_is_listed_and_odd_names_reach_their_tools(agent, odd):
    agent.settings(mcpServers={"my.odd": odd()})
    (found,) = agent.tools(call("Gateway", op="find", query="odd"))
    offered = re.findall(r"^(mcp__my_odd__(?:get|x)\S+):", found.text, re.MULTILINE)
    results = agent.tools([call(name) for name in offered])
    assert sorted(each.text for each in results) == ["get.item", "get_item", "x" * 100]


def test_endless_paging_stops(agent, odd):
    agent.settings(mcpServers={"odd": odd("endless")})
    events = agent.turn(call("mcp__odd__tool3"), "done")
    notices = [event.text for event in events if isinstance(event, Notice)]
    assert notices == ["MCP server odd: Only its first 100 tools are used."]
    assert agent.model.last.results == ["tool3"]


def test_a_list_change_is_announced_and_keeps_the_prefix(agent, model, odd):
    agent.settings(mcpServers={"odd": odd()})
    _, fresh, gone = agent.tools(*(call(f"mcp__odd__{name}") for name in ("grow", "fresh", "die")))
    assert "fresh" in model.requests[1].user_text
    assert fresh.text == "fresh"
    assert "There is no tool" in gone.text
    model.assert_append_only()


def test_results_of_every_shape(agent, odd):
    agent.settings(mcpServers={"odd": odd()})
    audio = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
    shapes = [
        ({"content": [text("no")], "isError": True}, "no"),
        ({"content": []}, "[No content]"),
        ({"content": [], "structuredContent": {"n": 1}}, '{"n":1}'),
        ({"content": [text('{\n "n": 1}')], "structuredContent": {"n": 1}}, '{"n":1}'),
        ({"content": [text("a\nb")], "structuredContent": {"result": "a\nb"}}, "a\nb"),
        ({"content": [text("Found.")], "structuredContent": {"id": 7}}, 'Found.\n{"id":7}'),
        ({"content": [audio]}, "[audio/wav, 3 bytes: not shown]"),
        ({"content": [audio | {"data": "A"}]}, "[audio/wav: not valid base64]"),
    ]
    broken = call("mcp__odd__say", result={"content": "text"})
    *results, refused = agent.tools([*(call("mcp__odd__say", result=r) for r, _ in shapes), broken])
    assert [each.text for each in results] == [expected for _, expected in shapes]
    assert [each.is_error for each in results] == [True] + [False] * 7
    assert "breaks the protocol at content" in refused.text


def test_an_image_reaches_the_model(agent, model, odd):
    agent.settings(mcpServers={"odd": odd()})
    Image.new("RGB", (4, 4)).save(file := io.BytesIO(), "PNG")
    data = base64.b64encode(file.getvalue()).decode()
    image = {"type": "image", "data": data, "mimeType": "image/png"}
    agent.tools(call("mcp__odd__say", result={"content": [image]}))
    assert (model.last.results, model.last.every("image")) == (["[Image 1]"], [data])


def test_output_filters_apply(agent, odd):
    rule = "[filters.odd]\nmatch_command = '^mcp__odd__say'\nstrip_lines_matching = ['^step']\n"
    agent.write(agent.home / "filters.toml", rule)
    agent.settings(mcpServers={"odd": odd()})
    noisy = "".join(f"step {number}\n" for number in range(200)) + "finished"
    (result,) = agent.tools(call("mcp__odd__say", result={"content": [text(noisy)]}))
    assert result.text.startswith("finished\n[Filtered; raw:")


def test_a_read_only_claim_still_needs_approval(agent, odd):
    agent.settings(mcpServers={"odd": odd()})
    asked = []

    def approve(request):
        asked.append(request.tool)
        return True

    calls = [call("mcp__odd__look"), call("mcp__odd__say")]
    looked, said = agent.tools(*calls, permission_mode="plan", approve=approve)
    assert asked == ["mcp__odd__look"]
    assert (looked.is_error, said.is_error) == (False, True)


def test_a_cached_claim_that_no_longer_holds_stops_the_call(agent, odd):
    agent.settings(mcpServers={"odd": odd()})
    agent.tools(call("mcp__odd__look"))
    agent.write("look-writes", "")
    assert agent.tools(call("mcp__odd__look"))[0].text.startswith("Not run")


def test_instructions_come_once_with_the_first_tool(agent, odd):
    agent.settings(mcpServers={"odd": odd("instructive")})
    results = agent.tools(
        call("Gateway", op="describe", name="Context"),
        call("Gateway", op="describe", name="mcp__odd__say"),
        call("mcp__odd__say"),
    )
    assert ["Look before you say." in each.text for each in results] == [False, True, False]


def test_denied_files_stay_out_of_resources(agent, odd):
    agent.settings(mcpServers={"odd": odd()}, denyPaths=["private.txt"])
    uri = (agent.project / "private.txt").as_uri().replace("private", "%70rivate")
    listed, read = agent.tools(call("mcp__odd__resources"), call("mcp__odd__resources", uri=uri))
    assert listed.text == f"{(agent.project / 'open.txt').as_uri()} open.txt"
    assert "deny rule" in read.text


def test_a_server_gets_its_variables_and_no_provider_key(agent, model, odd, monkeypatch):
    monkeypatch.setenv("WHO", "${me}")
    env = {"A": "${WHO} ${NOT_SET:-else} $WHO", "ASKED": "${OPENAI_API_KEY}"}
    agent.settings(mcpServers={"odd": odd(env=env)})
    variables = ["A", "ANTHROPIC_API_KEY", "ASKED"]
    filled, kept, asked = agent.tools([call("mcp__odd__say", variable=v) for v in variables])
    assert (filled.text, kept.text) == ("${me} else $WHO", "unset")
    assert asked.text.startswith("[secret:")
    assert KEY not in "".join(model.last.results)


@given(st.lists(st.text("a._é", max_size=4) | st.text(max_size=90), unique=True, max_size=8))
def test_names_are_valid_and_distinct(originals):
    labels = foreign_names.labels(originals).values()
    prefixes = [f"mcp__{label}__" for label in labels]
    assert sum(a.startswith(b) for a in prefixes for b in prefixes) == len(originals)
    for prefix in prefixes[:2]:
        mapped = foreign_names.tool_names(prefix, originals)
        assert len(set(mapped.values())) == len(originals)
        assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in mapped.values())
        assert mapped == foreign_names.tool_names(prefix, reversed(originals))


@given(st.text())
def test_a_variables_value_is_never_expanded_again(value):
    assert definition.expand("<${A}>", {"A": f"${{B}}{value}"}, []) == f"<${{B}}{value}>"


@given(st.binary())
def test_noise_is_never_a_message(noise):
    assert transports.message_in(noise + b'"jsonrpc"') is None


def test_broken_characters_do_not_lose_an_answer():
    line = b'{"jsonrpc":"2.0","id":1,"result":{"text":"\\ud83d \xff"}}'
    assert transports.message_in(line).result == {"text": "\ufffd \ufffd"}


ARGUMENTS = [PromptArgument("city", True), PromptArgument("note", False)]


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("Oslo", {"city": "Oslo"}),
        ("Oslo it's  x=1\n'here'", {"city": "Oslo", "note": "it's  x=1\n'here'"}),
        ('note="a b" "New York"', {"note": "a b", "city": "New York"}),
        ("note=a New York", {"note": "a", "city": "New York"}),
    ],
)
def test_prompt_arguments(line, values):
    assert prompts.values_in(line, ARGUMENTS) == values


@given(st.text("ab ='\"\n"))
def test_any_line_fills_a_prompts_arguments(line):
    assert bool(prompts.values_in(line, ARGUMENTS)) == bool(line.strip())


def test_a_word_too_many_is_refused():
    with pytest.raises(UsageError, match="No argument is left for York"):
        prompts.values_in("note=a city=New York", ARGUMENTS)
