"""`ketch ps`."""

from ketch.features.neighbours import calling
from ketch.features.neighbours.wire import Summary
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.frontends.tui.places import from_home
from ketch.text import columns, one_line


def main(arguments: list[str]) -> int:
    parser = Parser("ketch ps", "List your running sessions, in every project.")
    options = common.with_json(parser).parse_args(arguments)
    sessions = [card.summary for card in calling.running(common.paths_of(options))]
    if options.json:
        console.say_json(sessions, indent=True)
    elif sessions:
        heading = ["ID", "PID", "State", "Terminal", "Project", "Title"]
        console.say(columns([heading, *map(_row, sessions)], left=len(heading)))
    else:
        console.note("No sessions are running.")
    return 0


def _row(session: Summary) -> list[str]:
    terminal = "detached" if session.detached else "attached" if session.attachable else "-"
    return [
        session.id[:8],
        str(session.pid or "-"),
        session.state.replace("_", " "),
        terminal,
        from_home(session.project),
        one_line(session.title, 50),
    ]
