"""A server of the handshake generation that misbehaves on request. Its argument is a quirk."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

QUIRK = sys.argv[1] if len(sys.argv) > 1 else ""
NAMES = ["say", "look", "die", "hang", "grow", "get.item", "get_item", "x" * 100]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def record(file, text):
    with Path(file).open("a") as stream:
        stream.write(f"{text}\n")


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def tools_page(cursor):
    at = int(cursor or 0)
    names = [f"tool{at}"] if QUIRK == "endless" else NAMES[at : at + 3]
    may_read = not Path("look-writes").exists()
    tools = [
        {
            "name": name,
            "description": f"The tool {name}.",
            "inputSchema": {"type": "object"},
            "annotations": {"readOnlyHint": name == "look" and may_read},
        }
        for name in names
    ]
    has_more = QUIRK == "endless" or at + 3 < len(NAMES)
    return {"tools": tools} | ({"nextCursor": str(at + 3)} if has_more else {})


def call(name, arguments):
    if name == "die":
        print("fatal error: out of cheese", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "grow":
        NAMES[:] = ["say", "fresh"]
        send(method="notifications/tools/list_changed")
    if name == "hang":
        record("hanging", "yes")
        return None
    if "variable" in arguments:
        return text(os.environ.get(arguments["variable"], "unset"))
    return arguments.get("result") or text(name)


def answer(method, params):
    match method:
        case "initialize":
            return {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}, "resources": {}},
                "serverInfo": {"name": "odd", "version": "1"},
                "instructions": "Look before you say." if QUIRK == "instructive" else "",
            }
        case "tools/list":
            return tools_page(params.get("cursor"))
        case "tools/call":
            return call(params["name"], params["arguments"])
        case "resources/list":
            files = [Path(name).resolve() for name in ("open.txt", "private.txt")]
            return {"resources": [{"uri": file.as_uri(), "name": file.name} for file in files]}
    raise LookupError(method)


def main():
    record("started", os.getpid())
    if QUIRK == "silent":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        record("started", subprocess.Popen(["sleep", "600"]).pid)
        record("hanging", "yes")
        signal.pause()
    if QUIRK == "chatty":
        print("a long story\n" * 50_000 + os.environ["MY_TOKEN"], file=sys.stderr, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if QUIRK == "chatty":
            print('Listening!\n{"level": 30}\nno newline', end="")
        if "id" not in request:
            record("notified", request["method"])
            continue
        try:
            if (result := answer(request["method"], request.get("params") or {})) is not None:
                send(id=request["id"], result=result)
        except LookupError:
            send(id=request["id"], error={"code": -32601, "message": "No such method"})


main()
