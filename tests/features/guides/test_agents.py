import json

import pytest
from support.model import call
from support.slash import answering, play
from support.turns import only

from ketch.errors import UsageError
from ketch.events import Notice

EDIT_UNASKED = ["build", "debug", "docs", "refactor"]
ALWAYS_ASK = ["plan", "git", "review", "security", "test"]
NEVER_EDIT = ["explore", "verification"]
LEADERS = [*EDIT_UNASKED, *ALWAYS_ASK, "tech-lead"]
ROLES = ["backend", "frontend", "go-htmx-frontend", "htmx-ux", "research"]
DELEGATES = [
    *NEVER_EDIT,
    *("general-purpose", "code-investigator", "architect", "simplifier", "devops", "qa"),
    *("advisor-sr", "analyst-code", "analyst-data", "analyst-json", "analyst-text", "synthesiser"),
    *(f"{role}-{tier}" for role in ROLES for tier in ("jr", "mid", "senior")),
]


def write(name="a.md"):
    return call("Write", file_path=name, content="x")


def create(name="a.md"):
    return call("Edit", file_path=name, old_string="", new_string="x")


def define(agent, header, name="mine", where=".claude"):
    return agent.write(f"{where}/agents/{name}.md", f"---\n{header}\n---\nBe {name}.")


def test_the_built_in_agents(agent):
    done = agent.run("agents", "--json")
    rows = {row["name"]: row for row in json.loads(done.stdout)}
    assert (set(rows), done.stderr) == ({*LEADERS, *DELEGATES}, "")
    assert {name for name, row in rows.items() if row["is_delegate"]} == set(DELEGATES)
    assert rows["advisor-sr"]["tools"] == ["WebFetch", "WebSearch"]
    # Its members would inherit any limit.
    assert (rows["tech-lead"]["tools"], rows["tech-lead"]["disallowed_tools"]) == (None, [])


def test_the_lists_keep_the_delegates_apart(agent):
    (shown,) = play(agent, "/agents")
    for text in (agent.run("agents").stdout, shown.text):
        leaders, delegates = text.split("\n\n")
        assert "tech-lead" in leaders and "backend-mid" in delegates
        assert "Delegate" in delegates.splitlines()[0]


@pytest.mark.parametrize("name", EDIT_UNASKED)
def test_some_edit_unasked(agent, name):
    (result,) = agent.tools(create(), agent=name.upper(), permission_mode=None)
    assert result.text.startswith("Created")


@pytest.mark.parametrize("name", ALWAYS_ASK)
def test_some_ask_whatever_the_mode_and_cannot_go_round_by_the_shell(agent, name):
    asked = []
    commands = [call("Bash", command=line) for line in ("sed -i s/x/y/ a.md", "echo y > a.md")]
    options = {"permission_mode": "auto", "settings": {"permissions": {"allow": ["Edit"]}}}

    def approve(request):
        asked.append(request.reason)
        return request.tool == "Edit"

    results = agent.tools(create(), commands, agent=name, approve=approve, **options)

    assert asked[0] == f"the agent {name} always asks before it edits"
    assert [result.is_error for result in results] == [False, True, True]
    assert (agent.project / "a.md").read_text() == "x"


@pytest.mark.parametrize("name", NEVER_EDIT)
def test_some_are_not_offered_edits_and_are_refused_them_even_under_yolo(agent, model, name):
    through_gateway = call(
        "Gateway", op="call", name="Write", args={"file_path": "a", "content": ""}
    )
    calls = [write(), through_gateway, call("Bash", command="echo > a"), call("Bash", command="ls")]

    results = agent.tools(calls, agent=name)

    assert [result.is_error for result in results] == [True, True, True, False]
    tools = {tool["name"]: tool["description"] for tool in model.last.body["tools"]}
    assert not {"Edit", "Write"} & tools.keys() and "NotebookEdit" not in tools["Gateway"]


def test_a_mode_that_the_person_chose_stands(agent):
    for mode in ("plan", "default"):
        (result,) = agent.tools(write(), agent="build", permission_mode=mode)
        assert result.is_error


def test_switching_starts_a_new_prefix_and_leaving_puts_all_back(agent, model):
    define(agent, "model: haiku\ntools: Read\npermissionMode: plan", where=agent.home)
    model.script("1", "2", "3")

    events = play(agent, "a", "/agent MINE", "b", "/agent main", "c", permission_mode=None)

    plain, led, back = model.requests
    assert "Be mine." in led.system and "haiku" in led.model
    assert [tool["name"] for tool in led.body["tools"]] == ["Read", "Gateway"]
    assert (back.system, back.model, back.body["tools"]) == (
        plain.system,
        plain.model,
        plain.body["tools"],
    )
    assert [events[1].text, events[3].text] == [
        "The agent is mine, in plan mode.",
        "The agent is main, in default mode.",
    ]


def test_a_resumed_session_keeps_its_agent_and_its_limits(agent, model):
    path = define(agent, "tools: Read")
    agent.turn("ok", agent="mine")

    assert agent.tools(write(), resume=True)[0].is_error
    model.assert_append_only()

    path.unlink()
    with pytest.raises(UsageError, match="go on with another --agent"):
        agent.turn(resume=True)
    assert not agent.tools(write(), resume=True, agent="main")[0].is_error


def test_a_projects_agent_widens_rights_only_as_it_was_when_trusted(agent):
    define(agent, "permissionMode: bypassPermissions")
    run = lambda name: agent.tools(write(name), agent="mine", permission_mode=None)[0]  # noqa: E731
    assert run("a").is_error

    assert "bypassPermissions" in agent.run("trust", "--yes").stderr
    assert not run("b").is_error

    define(agent, "permissionMode: auto")
    assert run("c").is_error
    define(agent, '"permission\\u004dode": auto')
    assert run("d").is_error


def test_an_agents_own_skills_are_preloaded_for_it_alone(agent, model):
    agent.write(".claudio/agents/ui/AGENT.md", "---\ntools: *\nskills: shared\n---\nBe ui.")
    agent.write(".claudio/agents/ui/skills/css/SKILL.md", "---\ndescription: CSS.\n---\nUse grids.")
    agent.write(".ketch/skills/shared/SKILL.md", "---\ndescription: All.\n---\nBe kind.")

    assert not agent.tools(write(), agent="ui")[0].is_error
    assert all(text in model.last.system for text in ("Be ui.", "Use grids.", "Be kind."))
    agent.turn("ok")
    assert "css" not in str(model.last.body) and "Be kind." not in model.last.system


@pytest.mark.parametrize(
    "header",
    ["disallowedTools: Write", "tools:\n  write: false", "tools: []", "tools: Edit(docs/**)"],
)
def test_each_way_of_refusing_a_tool_holds(agent, header):
    define(agent, header)
    assert "the agent mine does not allow Write" in agent.tools(write(), agent="mine")[0].text


def test_named_servers_are_the_only_ones(agent, model):
    servers = {name: {"command": "false"} for name in ("docs", "bank")}
    define(agent, "tools: Read\nmcpServers: [docs]", where=agent.home)
    agent.turn("ok", agent="mine", settings={"mcpServers": servers})
    assert "mcp__docs" in str(model.last.body) and "mcp__bank" not in str(model.last.body)


@pytest.mark.parametrize(
    "others", [["bank__live"], ["_bank"], ["bank" + "s" * 40], ["bank.eu", "bank eu"]]
)
def test_a_server_that_is_renamed_for_the_model_is_left_out_too(agent, model, others):
    servers = {name: {"command": "false"} for name in ("my__docs", *others)}
    for tools in ("", "tools: Read\n"):
        define(agent, f"{tools}mcpServers: [my__docs]", where=agent.home)
        agent.turn("ok", agent="mine", settings={"mcpServers": servers})
        assert "mcp__my_docs" in str(model.last.body) and "mcp__bank" not in str(model.last.body)


def test_a_broken_agent_is_never_replaced_by_another_of_its_name(agent):
    define(agent, "permissionMode: careful", name="build")
    done = agent.run("--agent", "build", "go")
    assert (done.returncode, done.stderr.count("permissionMode is one of")) == (2, 1)
    assert "Did you mean review?" in agent.run("--agent", "reveiw", "go").stderr


def test_a_model_that_is_out_of_reach_is_named_and_the_agent_goes_on(agent):
    define(agent, "model: nowhere/none")
    events = agent.turn("ok", agent="mine")
    assert "stays on" in only(events, Notice)[0].text and events[-1].result == "ok"


def test_the_picker_offers_all_and_next_passes_delegates_by(agent):
    define(agent, "description: Ours.")
    asked = []
    picked, *cycled = play(
        agent, "/agent", *["/agent --next"] * 12, respond=answering("plan", asked)
    )
    names = [each.text.split()[3].rstrip(",") for each in cycled]
    assert sorted(names) == sorted(["main", "mine", *LEADERS]) and "plan" in picked.text
    assert set(asked[0].options[:12]) == set(names)
    assert set(asked[0].options[12:]) == set(DELEGATES)


def test_a_folder_that_is_allowed_is_the_one_at_the_root(agent):
    settings = {"permissions": {"allow": ["Edit(src/**)"]}}
    calls = [write("src/a"), write("vendor/src/a")]
    results = agent.tools(calls, permission_mode="default", settings=settings)
    assert [result.is_error for result in results] == [False, True]


@pytest.mark.parametrize(
    ("header", "refused"),
    [
        ('permission:\n  edit: deny\n  bash: {"*": deny}', [True, True, False]),
        ('permission:\n  bash: {"touch *": ask}', [False, True, False]),
        ('tools: {"*": false, glob: true}', [True, True, False]),
    ],
)
def test_opencodes_restrictions_hold(agent, header, refused):
    define(agent, header)
    calls = [write(), call("Bash", command="touch b"), call("Glob", pattern="*")]
    allowed = {"permissions": {"allow": ["Edit", "Write", "Bash"]}}
    results = agent.tools(calls, agent="mine", permission_mode="default", settings=allowed)
    assert [result.is_error for result in results] == refused


def test_a_broken_agent_hides_the_name_that_it_gives_itself(agent):
    define(agent, "description: Wide.", where=agent.home)
    define(agent, "name: mine\ntools: Read\npermissionMode: odd", name="other")
    with pytest.raises(UsageError, match="permissionMode is one of"):
        agent.turn(agent="mine")


def test_a_switch_and_the_model_before_it_outlast_a_resume(agent, model):
    agent.turn("1", model="opus")
    play(agent, "/agent explore", resume=True)
    agent.turn("2", resume=True)
    agent.turn("3", resume=True)
    agent.turn("4", resume=True, agent="build")
    assert [each.model.split("-")[1] for each in model.requests] == [
        "opus",
        "haiku",
        "haiku",
        "opus",
    ]


def test_its_own_plugins_need_no_entry_and_leave_with_it(agent, model):
    agent.write(agent.home / "agents/own/AGENT.md", "---\ntools: Read\n---\nGo.")
    agent.write(agent.home / "agents/own/plugins/Hi.sh", "#!/bin/sh\necho hello").chmod(0o755)
    model.script(call("plugin_hi"), "a", call("plugin_hi"), "b")
    play(agent, "/agent own", "go", "/agent main", "go")
    assert model.last.results[0] == "hello" and "There is no tool" in model.last.results[1]


def test_its_own_plugin_may_have_a_name_that_is_cut(agent, model):
    agent.write(agent.home / "agents/own/AGENT.md", "---\ntools: Read\n---\nGo.")
    file = agent.home / "agents/own/plugins" / f"{'x' * 70}.sh"
    agent.write(file, "#!/bin/sh\necho hello").chmod(0o755)
    assert agent.tools(call("plugin_" + "x" * 57), agent="own")[0].text == "hello"


@pytest.mark.parametrize(
    ("query", "first"), [("go to the definition", "LSP"), ("read a csv", "Data")]
)
def test_the_gateway_finds_by_words_that_mean_something(agent, query, first):
    (found,) = agent.tools(call("Gateway", op="find", query=query))
    assert found.text.startswith(f"{first}: ") and "Arguments: " in found.text
