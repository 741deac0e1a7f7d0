"""A mistake in a call is the model's to mend, and no reason to end its turn."""

from collections.abc import Iterator
from contextlib import contextmanager

from ketch.errors import KetchError, StorageError, ToolError


@contextmanager
def as_tool_errors() -> Iterator[None]:
    try:
        yield
    except (StorageError, ToolError):
        raise
    except KetchError as error:
        raise ToolError(str(error)) from error
