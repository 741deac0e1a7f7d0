import asyncio
import subprocess
import sys

import pytest
from msgspec.structs import replace
from support.slash import finish

from ketch.engine.workers import WorkerSpec
from ketch.errors import UsageError

HEADING = "The user's own agents"


def define(agent, header, name="mine"):
    agent.write(agent.home / f"agents/{name}.md", f"---\n{header}\n---\nBe {name}.")


def profiles(agent, *names):
    async def find():
        async with agent.session() as session:
            return [await session._engine.runtime.seams.find_agent(name) for name in names]

    return asyncio.run(find())


def system_prompt(agent, /, has_agent_tool=True, **options):
    async def run():
        async with agent.session(**options) as session:
            tools = session._engine.runtime.tools.registry.by_name
            tools["Agent"] = replace(tools["Skill"], name="Agent", internal=False)
            if not has_agent_tool:
                del tools["Agent"]
            await session.run("go")

    agent.model.script("ok")
    asyncio.run(run())
    return agent.model.last.system


def test_a_tier_gives_its_role_the_model(agent):
    found = profiles(agent, "Backend-JR", "htmx-ux-mid", "research-senior", "tech-lead")
    assert [(each.name, each.model, each.may_write) for each in found] == [
        ("backend-jr", "haiku", True),
        ("htmx-ux-mid", "sonnet", True),
        ("research-senior", "opus", False),
        ("tech-lead", None, True),
    ]


def test_the_prompt_is_the_role_and_the_tier(agent):
    system = system_prompt(agent, agent="backend-jr")
    assert "Your job is server code" in system and "approach is already settled" in system


def test_a_file_replaces_one_tier_of_a_role_even_when_it_is_broken(agent):
    define(agent, "description: Ours.", name="backend-mid")
    define(agent, "permissionMode: odd", name="backend-jr")

    mid, senior = profiles(agent, "backend-mid", "backend-senior")

    assert (mid.description, mid.model, senior.model) == ("Ours.", None, "opus")
    with pytest.raises(UsageError, match="permissionMode is one of"):
        profiles(agent, "backend-jr")


def test_an_unknown_name_gets_the_nearest_and_all_the_others(agent):
    with pytest.raises(UsageError, match=r"Did you mean explore\? There are: build, .*backend-jr"):
        profiles(agent, "explorer")


def test_main_is_a_type_only_if_a_file_defines_it(agent):
    with pytest.raises(UsageError, match="There is no agent main"):
        profiles(agent, "main")
    define(agent, "description: Ours.", name="main")
    assert profiles(agent, "main")[0].description == "Ours."


def test_whether_an_agent_may_write_follows_from_its_limit_and_its_mode(agent):
    expected = {
        "description: All.": True,
        "tools: '*'": True,
        "tools: Edit(docs/**)": True,
        "tools: Bash": True,
        "tools: Bash(checks), Bash(git *)": True,
        "tools: Terminal": True,
        "disallowedTools: Edit, Write, NotebookEdit": True,
        "disallowedTools: Edit, Write, NotebookEdit, Bash, Terminal": False,
        "tools: Read, Bash(read-only), Bash(checks)": False,
        "tools: Bash, Write\ndisallowedTools: Bash, Write": False,
        "tools: []": False,
        "permissionMode: plan": False,
        "permissionMode: deny": False,
    }
    names = [f"a{number}" for number in range(len(expected))]
    for name, header in zip(names, expected, strict=True):
        define(agent, header, name)
    found = [each.may_write for each in profiles(agent, *names)]
    assert dict(zip(expected, found, strict=True)) == expected


@pytest.mark.parametrize(
    ("header", "mode"),
    [("permissionMode: bypassPermissions", "default"), ("permissionMode: plan", "plan")],
)
def test_a_workers_file_can_only_narrow_the_mode(agent, header, mode):
    define(agent, header)
    places = dict.fromkeys(["cwd", "folder"], str(agent.project))
    ids = dict.fromkeys(["session_id", "parent_id", "root_id"], "id")
    spec = WorkerSpec(name="w", agent_type="mine", mode="default", **places, **ids)

    async def run():
        async with agent.session(permission_mode=None) as session:
            runtime = session._engine.runtime
            runtime.launch = replace(runtime.launch, worker=spec)
            await finish(session, "/agent mine")
            return runtime.mode, runtime.persona.name, runtime.persona.is_worker

    assert asyncio.run(run()) == (mode, "mine", True)


def test_the_persons_own_agents_are_listed_where_they_can_be_started(agent):
    assert HEADING not in system_prompt(agent)
    define(agent, "description: Writes migrations.")
    define(agent, "permissionMode: odd", name="broken")

    section = system_prompt(agent).partition(HEADING)[2].partition("\n\n")[0]

    assert section.splitlines()[1:] == ["- mine: Writes migrations."]
    assert HEADING not in system_prompt(agent, has_agent_tool=False)
    assert HEADING not in system_prompt(agent, agent="explore")


def test_without_agent_files_none_of_the_code_is_loaded(agent, model):
    agent.write(agent.home / "agents/review/memory/style.md", "Terse.")
    model.script("ok")
    script = (
        "import asyncio, sys, ketch\n"
        "async def main():\n"
        "    async with ketch.Session() as session:\n"
        "        tools = session._engine.runtime.tools.registry.by_name\n"
        "        tools.setdefault('Agent', tools['Skill'])\n"
        "        await session.run('go')\n"
        "asyncio.run(main())\n"
        "print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=agent.project, text=True)
    loaded = [name for name in output.split() if name.startswith("ketch.features.guides.")]
    assert loaded == ["ketch.features.guides.feature"] and len(model.requests) == 1
