"""The entry point. It imports only what the chosen command needs."""

import os
import sys

from ketch import __version__
from ketch.engine import garbage
from ketch.errors import UsageError

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130


def main() -> int:
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print(f"ketch {__version__}")
        return 0
    garbage.spare_the_start()
    try:
        code = _dispatch(arguments)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        return 0  # the reader has what it wanted
    except Exception as error:  # noqa: BLE001 - the last stop before a traceback
        return _report(error, is_verbose=bool({"-v", "--verbose"} & set(arguments)))
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Python would complain of it again as it flushes at exit, and change the exit code."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(arguments: list[str]) -> int:
    from importlib import import_module

    from ketch.frontends.cli import console, parser

    console.prepare_streams()
    name, rest = parser.split_subcommand(arguments)
    module = import_module(f"ketch.frontends.cli.{parser.SUBCOMMANDS[name].module}")
    try:
        code: int = module.main(rest)
    except parser.HelpWanted as wanted:
        sys.stdout.write(wanted.parser.format_help())
        return 0
    return code


def _report(error: Exception, is_verbose: bool) -> int:
    from ketch.frontends.cli import console

    if is_verbose:
        import traceback

        traceback.print_exception(error)
    console.note(f"ketch: {console.describe(error)}")
    return exit_code_of(error)


def exit_code_of(error: BaseException) -> int:
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return error.code
    if isinstance(error, KeyboardInterrupt):
        return EXIT_INTERRUPTED
    return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
