"""Tell the model when the sandbox is the likely cause of a failure."""

import re

from ketch.engine.tools import Invocation, ToolResult

_CERTAIN = r"(?i)read-only file system|network is unreachable"
_FILES = (
    r"(?i)read-only file system|permission denied|operation not permitted|resource busy"
    r"|\bE(ROFS|ACCES|PERM)\b|readonly database|could not (lock|write) config|bwrap: "
)
_NETWORK = (
    r"(?i)network is unreachable|name resolution|(not|unable to) resolve|connection refused"
    r"|(failed|unable) to connect|(cannot|couldn't) connect|dns error|name or service not known"
    r"|\bE(NOTFOUND|AI_AGAIN|CONNREFUSED|NETUNREACH)\b"
)
_GIT_OF_HIDDEN_FILE = r"can only add regular files|unsupported file type"
_SOCKET = r"(?i)\.sock\b|unix"
_WAY_OUT = 'send it again with "sandbox": false, which asks the user'


def for_result(call: Invocation, result: ToolResult, has_network: bool) -> str | None:
    # A later command in the line may have hidden the failure's exit code.
    has_failed = result.is_error or (not call.only_reads and re.search(_CERTAIN, result.text))
    if has_failed and not has_network and re.search(_NETWORK, result.text):
        return f"The sandbox has no network. If it needs one, {_WAY_OUT}"
    if has_failed and re.search(_NETWORK, result.text) and re.search(_SOCKET, result.text):
        return f"The sandbox reaches no Unix sockets. If it needs one, {_WAY_OUT}"
    if re.search(_GIT_OF_HIDDEN_FILE, result.text) and "git" in (call.access.command or ""):
        return "A deny rule hides that file. Run git on a line of its own, and name the other files"
    if has_failed and re.search(_FILES, result.text):
        return (
            f"The sandbox guards files outside the project, and some in it. If need be, {_WAY_OUT}"
        )
    if call.outlives_result and not has_network and call.tool.name == "Bash":
        return f"It runs in a sandbox whose ports nothing else reaches. For a server, {_WAY_OUT}"
    return None
