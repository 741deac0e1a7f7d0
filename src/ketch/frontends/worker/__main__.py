import asyncio
import sys
from pathlib import Path

from ketch.engine import garbage
from ketch.errors import KetchError, UsageError
from ketch.frontends.cli import console


def main() -> int:
    """With a socket's path it runs in a pane, and without one on stdin and stdout."""
    garbage.spare_the_start()
    console.prepare_streams()
    console.configure_log(is_verbose=False)
    try:
        if sys.argv[1:]:
            from ketch.frontends.worker import in_pane

            asyncio.run(in_pane.serve(Path(sys.argv[1])))
        else:
            from ketch.frontends.worker import on_pipes

            asyncio.run(on_pipes.serve())
    except (KetchError, OSError) as error:
        console.note(f"ketch: {console.describe(error)}")
        return 2 if isinstance(error, UsageError) else 1
    return 0


sys.exit(main())
