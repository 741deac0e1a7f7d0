import asyncio


def test_explain_knows_every_tool_that_stays_inside_the_session(agent):
    async def internal_tools():
        async with agent.session() as session:
            tools = session._engine.runtime.tools.registry.by_name
            return [name for name, tool in tools.items() if tool.internal]

    names = asyncio.run(internal_tools())
    verdicts = {name: agent.run("permissions", "explain", name).stdout.split()[0] for name in names}
    assert "Context" in names
    assert verdicts == dict.fromkeys(names, "allow")
