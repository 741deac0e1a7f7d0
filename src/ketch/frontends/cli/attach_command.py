"""`ketch attach`. It hands its terminal to the session, and waits until it is given back."""

import os
import signal
import socket
import sys
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ketch.config.paths import Paths
from ketch.errors import KetchError, UsageError
from ketch.features.neighbours import calling, wire
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.frontends.tui import early, tether

_PASSED_ON = (signal.SIGWINCH, signal.SIGHUP, signal.SIGTERM)


def main(arguments: list[str]) -> int:
    parser = Parser("ketch attach", "Return to a running session, in this terminal.")
    parser.add_argument("id", nargs="?", metavar="ID", help="default: the only detached one")
    parser.add_shared()
    options = parser.parse_args(arguments)
    paths = common.paths_of(options)
    written = _only_detached(paths) if options.id is None else options.id
    while True:
        with calling.call_to(paths, written) as call:
            _require_person(paths)
            written, word = call.card.summary.id, _lend_terminal(call)
        if word != tether.SUSPEND:
            return int(word)
        os.kill(0, signal.SIGTSTP)  # the session works on, and `fg` attaches again


def _only_detached(paths: Paths) -> str:
    """The tabs of one process come back together."""
    detached = [card.summary for card in calling.running(paths) if card.summary.detached]
    if not detached:
        raise UsageError("No session is detached. See `ketch ps`.")
    if len({each.pid for each in detached}) > 1:
        ids = ", ".join(each.id[:8] for each in detached)
        raise UsageError(f"Several sessions are detached. Name one of {ids}, or see `ketch ps`.")
    return detached[-1].id


def _require_person(paths: Paths) -> None:
    if not console.has_screen():
        raise UsageError("Attaching takes a terminal. Over SSH, use `ssh -t`.")
    own = os.environ.get(calling.OWN_SESSION_VARIABLE)
    if own and calling.running(paths, own):
        raise UsageError(
            f"This runs inside session {own[:8]}, as {calling.OWN_SESSION_VARIABLE} says. "
            "Attach from a terminal of your own."
        )


def _lend_terminal(call: calling.Call) -> str:
    """Returns the session's last word."""
    termios.tcdrain(sys.stdin)  # in the background, this stops it until `fg`
    attributes = termios.tcgetattr(sys.stdin)
    said = b""
    # These are passed on, which must not get between the request and its receipt.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    call.ask(wire.Attach(), [sys.stdin.fileno(), sys.stdout.fileno()])
    call.connection.settimeout(None)
    with _passing_signals(call.connection), suppress(ConnectionError):
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        while more := call.connection.recv(4096):
            said += more
    if not said.split():
        early.restore_after_kill(attributes)
        raise KetchError(f"Session {call.name} was killed. `ketch -r {call.name}` resumes it.")
    return said.split()[-1].decode()


@contextmanager
def _passing_signals(connection: socket.socket) -> Iterator[None]:
    """The terminal signals this process, which must not end before the session has let go."""

    def quietly(act: Callable[[], object]) -> Callable[[int, object], None]:
        def handle(_number: int, _frame: object) -> None:
            with suppress(OSError):  # the session has let go already
                act()

        return handle

    hang_up = quietly(lambda: connection.shutdown(socket.SHUT_WR))
    handlers = {
        signal.SIGWINCH: quietly(lambda: connection.send(tether.RESIZED)),
        signal.SIGHUP: hang_up,
        signal.SIGTERM: hang_up,
    }
    # Keys cause these only while an editor has the terminal.
    handlers |= dict.fromkeys((signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP), quietly(bool))
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
