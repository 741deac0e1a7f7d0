"""What can go wrong with a server. Each message completes "The language server NAME ..."."""

from ketch.engine.shortening import shortened
from ketch.text import printable

_QUOTED_WIDTH = 300
_METHOD_NOT_FOUND = -32601
# ContentModified and ServerCancelled, as while a project is being loaded.
_TEMPORARY = (-32801, -32802)


class ServerError(Exception):
    pass


class RefusalError(ServerError):
    """It answered a request with an error."""

    def __init__(self, code: int, message: str) -> None:
        self.is_temporary = code in _TEMPORARY
        self.is_unsupported = code == _METHOD_NOT_FOUND
        said = f"answered: {shortened(printable(message), _QUOTED_WIDTH)}"
        super().__init__("does not support that" if self.is_unsupported else said)


def of_exit(code: int | None, stderr: bytes) -> str:
    """A backtrace may follow the cause, and its lines are indented."""
    lines = printable(stderr.decode(errors="replace")).strip().splitlines()
    is_backtrace = bool(lines) and lines[-1][:1].isspace()
    errors = [line for line in lines if "error" in line.lower() and not line[0].isspace()]
    telling = errors[-1:] if is_backtrace and errors else lines[-3:]
    last_words = shortened(" ".join(telling), _QUOTED_WIDTH)
    return f"exited with code {code}: {last_words}" if last_words else f"exited with code {code}"
