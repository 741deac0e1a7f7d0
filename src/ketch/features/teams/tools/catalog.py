"""Each tool's name, description and rights."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Access, Invocation, Tool, ToolResult
from ketch.features.teams import templates
from ketch.features.teams.books.tasks import NewTask, TaskChange
from ketch.features.teams.crew import Crew
from ketch.features.teams.feature import SpawnParameters, Teams, access_of_spawn
from ketch.features.teams.tools import agents, board, merge, sending
from ketch.features.teams.tools import teams as team_tools
from ketch.features.teams.tools.refusals import as_tool_errors
from ketch.text import one_line

P = TypeVar("P")
_DESCRIPTIONS = {
    "TaskCreate": "Add a task to your to-do list, or your team's board. Returns its id.",
    "TaskList": "List the tasks, with their owners and blockers.",
    "TaskGet": "One task in full.",
    "TaskUpdate": "Change a task. in_progress claims it, pending gives it back.",
    "SendMessage": "Mail an agent by name, team-lead, * for your team, or another running session "
    "by id. message is text, or an "
    "object with a type: shutdown_request, shutdown_response, plan_approval_response, "
    "join_request or join_response. With wait, your task stays open until the answer.",
    "TeamCreate": "Lead a new team of agents, which share your task board.",
    "InstantiateTeam": "Lead a new team from the template of that name.",
    "SpawnTeammate": "Start a member, new or from the roster, with a prompt. task_ids are handed "
    "to it as they unblock. With mode plan it only reads until you approve its plan.",
    "MergeWork": "Merge an agent's worktree into your files, if the project's checks then pass.",
    "TeamDelete": "Stop a team's members, and remove their worktrees. Unmerged work is kept.",
    "SaveTeamTemplate": "Save a team's roster as a template of that name.",
}


def tools(_runtime: Runtime, teams: Teams) -> list[Tool[Any]]:
    tool = partial(_internal, teams)
    for_all: list[Tool[Any]] = [
        tool("TaskCreate", NewTask, board.create, lambda given: given.subject),
        tool("TaskList", board.ListParameters, board.list_all, lambda _given: ""),
        tool("TaskGet", board.GetParameters, board.get, lambda given: given.task_id),
        tool("TaskUpdate", TaskChange, board.update, lambda g: f"{g.task_id} {g.status or ''}"),
        tool("SendMessage", sending.SendParameters, sending.send, _addressed),
    ]
    return for_all + _for_leads(teams) if teams.may_lead else for_all


def _for_leads(teams: Teams) -> list[Tool[Any]]:
    tool, merging = partial(_internal, teams), merge.MergeWork(teams)
    paths = teams.runtime.config.paths
    teams.runtime.tools.add_before(Before.EXPAND, partial(team_tools.name_members, teams.runtime))

    def saving(given: team_tools.SaveParameters) -> Access:
        with as_tool_errors():
            name = templates.require_name(given.name, "template")
        return Access(name, writes=[templates.path_for(paths, name)])

    return [
        tool("TeamCreate", team_tools.CreateParameters, team_tools.create, _name),
        tool("InstantiateTeam", team_tools.TemplateParameters, team_tools.instantiate, _name),
        tool("TeamDelete", team_tools.DeleteParameters, team_tools.delete, _name),
        Tool(
            name="SpawnTeammate",
            description=_DESCRIPTIONS["SpawnTeammate"],
            parameters=SpawnParameters,
            run=partial(agents.spawn_teammate, teams),
            access=access_of_spawn,
            internal=True,
        ),
        Tool(
            name=merge.NAME,
            description=_DESCRIPTIONS[merge.NAME],
            parameters=merge.MergeParameters,
            run=merging.run,
            access=lambda given: Access(given.name),
            preview=merging.preview,
        ),
        Tool(
            name="SaveTeamTemplate",
            description=_DESCRIPTIONS["SaveTeamTemplate"],
            parameters=team_tools.SaveParameters,
            run=partial(_run, teams, team_tools.save),
            access=saving,
        ),
    ]


def _internal(
    teams: Teams,
    name: str,
    parameters: type[P],
    act: Callable[[Crew, P], Awaitable[str]],
    summary: Callable[[P], str],
) -> Tool[P]:
    return Tool(
        name=name,
        description=_DESCRIPTIONS[name],
        parameters=parameters,
        run=partial(_run, teams, act),
        access=lambda given: Access(one_line(summary(given))),
        internal=True,
    )


async def _run(
    teams: Teams, act: Callable[[Crew, P], Awaitable[str]], given: P, _call: Invocation
) -> ToolResult:
    with as_tool_errors():
        return ToolResult(await act(await teams.crew(), given))


def _name(given: Any) -> str:
    return str(given.name)


def _addressed(given: sending.SendParameters) -> str:
    what = given.message if isinstance(given.message, str) else given.message.get("type", "")
    return f"{given.to}: {given.summary or what}"
