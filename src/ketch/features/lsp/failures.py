"""What can go wrong with a server. Each message completes "The language server NAME ..."."""

from ketch.text import one_line, printable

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
        said = f"answered: {one_line(printable(message), 300)}"
        super().__init__("does not support that" if self.is_unsupported else said)
