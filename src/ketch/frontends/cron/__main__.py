import os
import sys


def main() -> None:
    """It is given a run's session, and the descriptor of that run's lock."""
    session_id, lock = sys.argv[1], int(sys.argv[2])
    if os.fork():
        return  # the starter has no child left to wait for, or to kill as it closes
    os.set_inheritable(lock, False)
    import asyncio

    from ketch.engine import garbage

    garbage.spare_the_start()
    from ketch.frontends.cli import console
    from ketch.frontends.cron import running

    console.prepare_streams()
    console.configure_log(is_verbose=False)
    asyncio.run(running.serve(session_id))


main()
