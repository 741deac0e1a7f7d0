"""`ketch gc`."""

from ketch.features.checkpoints import pruning
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.store.outputs import prune
from ketch.text import counted, human_size


def main(arguments: list[str]) -> int:
    parser = Parser("ketch gc", "Delete old stored outputs and checkpoints. Conversations stay.")
    common.with_json(parser)
    parser.add_argument("--days", type=int, help="the age to keep; default: retentionDays")
    options = parser.parse_args(arguments)
    if options.days is not None and options.days < 0:
        parser.error("--days cannot be negative")
    config = common.configuration(options)
    days = config.settings.retention_days if options.days is None else options.days
    pruned = prune(config.paths.outputs, days)
    contents = pruning.prune(config.paths.checkpoints, days)
    files, size = pruned.files + contents.files, pruned.size + contents.size
    if options.json:
        console.say_json({"files": files, "bytes": size})
    else:
        console.say(f"Deleted {counted(files, 'stored file')} ({human_size(size)}).")
    return 0
