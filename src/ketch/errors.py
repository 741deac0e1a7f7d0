"""Expected failures. Each message names the cause and, where there is one, the cure."""


class KetchError(Exception):
    """The root of every failure that ketch reports without a traceback."""


class UsageError(KetchError):
    """Bad arguments or settings."""


class StorageError(KetchError):
    """The ledger or a stored output cannot be read or written."""


class SessionInUseError(StorageError):
    """Another process writes to the session."""


class ToolError(KetchError):
    """A tool call failed. The message goes to the model as the call's result."""


class LimitError(KetchError):
    """A turn reached one of its limits."""


class ApprovalError(KetchError):
    """A turn cannot go on without an approval that nobody can give."""
