"""Reach the Temporal server. Importing this module does not need the extra."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ketch import native_threads
from ketch.config.layers import Configuration
from ketch.config.paths import absolute
from ketch.config.settings import FleetSettings, FleetTls
from ketch.errors import KetchError, UsageError
from ketch.llm.providers import key_variable
from ketch.shielding import within
from ketch.text import one_line

if TYPE_CHECKING:
    from temporalio.client import Client
    from temporalio.service import TLSConfig

ANSWER_TIME = timedelta(seconds=15)
# For how long those who wait for a job bear with a server or a remote that does not answer.
OUTAGE_SECONDS = 120
_ADDRESS = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:]+\]):\d{1,5}")


class ServerError(KetchError):
    """Temporal cannot be reached, or refuses."""


def require_extra() -> None:
    if find_spec("temporalio") is None:
        raise UsageError("A fleet needs an extra. Run: pip install 'ketch[fleet]'")


def address_of(fleet: FleetSettings) -> str:
    if fleet.address is None:
        raise UsageError(
            "Name the Temporal server: ketch config set fleet.address HOST:PORT. "
            "`ketch fleet up` starts one for a trial."
        )
    if not _ADDRESS.fullmatch(fleet.address):
        raise UsageError("fleet.address must be HOST:PORT, with no scheme. fleet.tls turns TLS on.")
    return fleet.address


async def connect(config: Configuration, identity: str | None = None) -> "Client":
    require_extra()
    native_threads.wait_for_them_at_exit()
    fleet = config.settings.fleet
    address, key = address_of(fleet), _api_key(fleet)
    await asyncio.to_thread(import_module, "temporalio.client")  # which takes a second
    from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
    from temporalio.client import Client

    tls = await asyncio.to_thread(_tls, config, key is not None)
    connecting = Client.connect(
        address, namespace=fleet.namespace, api_key=key, tls=tls, identity=identity
    )
    try:
        client = await within(connecting, ANSWER_TIME.total_seconds())
    except (RuntimeError, ValueError, TimeoutError) as error:
        cause = _cause_in(str(error)) or "it does not answer"
        raise ServerError(f"Cannot reach Temporal at {address} (fleet.address): {cause}") from error
    with explained(fleet):
        request = DescribeNamespaceRequest(namespace=fleet.namespace)
        await client.workflow_service.describe_namespace(request, timeout=ANSWER_TIME)
    return client


@contextmanager
def explained(fleet: FleetSettings) -> Iterator[None]:
    from temporalio.service import RPCError

    try:
        yield
    except RPCError as error:
        status = error.status.name.lower().replace("_", " ")
        said = one_line(error.message, 300)
        raise ServerError(f"Temporal at {fleet.address} failed ({status}): {said}") from error


def _cause_in(text: str) -> str:
    """The library gives a nest of Rust values, whose last message is the cause."""
    messages = re.findall(r'(?:message|error): "?([^"}]+)', text)
    return one_line(messages[-1] if messages else text, 300)


def _api_key(fleet: FleetSettings) -> str | None:
    variable = key_variable(fleet.api_key or "")
    if variable and not os.environ.get(variable):
        raise UsageError(f"fleet.apiKey reads ${variable}, which is not set.")
    return (os.environ[variable] if variable else fleet.api_key or "").strip() or None


def _tls(config: Configuration, has_key: bool) -> "TLSConfig | bool":
    from temporalio.service import TLSConfig

    given = config.settings.fleet.tls
    if not isinstance(given, FleetTls):
        return has_key if given is None else given
    if (given.cert_file is None) != (given.key_file is None):
        raise UsageError("fleet.tls needs both certFile and keyFile, or neither.")

    def content(setting: str, name: str | None) -> bytes | None:
        try:
            return absolute(name, config.paths.home).read_bytes() if name else None
        except OSError as error:
            raise UsageError(f"fleet.tls.{setting}: {error.filename}: {error.strerror}.") from error

    return TLSConfig(
        server_root_ca_cert=content("caFile", given.ca_file),
        client_cert=content("certFile", given.cert_file),
        client_private_key=content("keyFile", given.key_file),
        domain=given.server_name,
    )
