"""`ketch gc`."""

from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.store.outputs import prune
from ketch.text import counted, human_size


def main(arguments: list[str]) -> int:
    parser = common.with_json(Parser("ketch gc", "Delete old stored outputs. Conversations stay."))
    parser.add_argument("--days", type=int, help="the age to keep; default: retentionDays")
    options = parser.parse_args(arguments)
    if options.days is not None and options.days < 0:
        parser.error("--days cannot be negative")
    config = common.configuration(options)
    days = config.settings.retention_days if options.days is None else options.days
    pruned = prune(config.paths.outputs, days)
    if options.json:
        console.say_json({"files": pruned.files, "bytes": pruned.size})
    else:
        console.say(
            f"Deleted {counted(pruned.files, 'stored output')} ({human_size(pruned.size)})."
        )
    return 0
