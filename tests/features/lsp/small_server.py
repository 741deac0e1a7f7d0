"""A language server that only pushes diagnostics and counts in UTF-16. Arguments add faults.

BAD is an error, MEH a warning and TIP a hint. A hover gives the word under the position.
It writes what it receives to the file that $SERVER_LOG names.
"""

import json
import os
import re
import subprocess
import sys

FAULTS = sys.argv[1:]
LEVELS = {"BAD": 1, "MEH": 2, "TIP": 4}
OWN_REQUESTS = {
    "workspace/configuration": {"items": [{"section": "small.depth"}, {"section": "other"}]},
    "window/workDoneProgress/create": {"token": "t"},
    "workspace/applyEdit": {"edit": {}},
    "small/unheardOf": {},
}
texts = {}
refused = []


def record(entry):
    with open(os.environ["SERVER_LOG"], "a") as log:  # noqa: PTH123
        log.write(json.dumps(entry) + "\n")


def send_bytes(body):
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()


def send(**message):
    send_bytes(json.dumps({"jsonrpc": "2.0", **message}).encode())


def receive():
    header = sys.stdin.buffer.readline()
    if not header:
        sys.exit()
    while sys.stdin.buffer.readline().strip():
        pass
    return json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))


def at(line):
    return {"start": {"line": line, "character": 0}, "end": {"line": line, "character": 1}}


def lines_of(uri):
    return re.split(r"\r\n|\r|\n", texts[uri])


def publish(uri, version):
    found = [
        {"range": at(index), "severity": LEVELS[word], "message": f"{word} on line {index + 1}"}
        for index, line in enumerate(lines_of(uri))
        for word in re.findall("|".join(LEVELS), line)
    ]
    method = "textDocument/publishDiagnostics"
    if "stale" in FAULTS:
        old = [{"range": at(0), "message": "stale"}]
        send(method=method, params={"uri": uri, "version": version + 50, "diagnostics": old})
    if "slow-parts" in FAULTS:
        send(method="$/progress", params={"token": "t", "value": {"kind": "begin"}})
        send(method=method, params={"uri": uri, "diagnostics": []})
    if found or "quiet-when-clean" not in FAULTS:
        send(method=method, params={"uri": uri, "diagnostics": found})
    if "slow-parts" in FAULTS:
        send(method="$/progress", params={"token": "t", "value": {"kind": "end"}})


def word_at(params):
    line = lines_of(params["textDocument"]["uri"])[params["position"]["line"]]
    rest = line.encode("utf-16-le")[params["position"]["character"] * 2 :].decode("utf-16-le")
    return re.match(r"\w*", rest)[0]


def hover(number, word):
    if word == "crash":
        sys.exit("out of cheese")
    elif word == "panic":
        sys.exit("error: no such component\n\nStack backtrace:\n" + "   1: main::error\n" * 200)
    elif word == "linked":
        send(id=number, result={"contents": "Go to [int](file:///tmp/builtins.pyi#L4,7)"})
    elif word == "huge":
        print("Content-Length: 99999999999\r\n\r", flush=True)
    elif word == "malformed":
        send(id=number, result={"contents": 7})
    elif word == "refuse":
        send(id=number, error={"code": -32603, "message": "no \x1b[31mluck"})
    elif word == "busy" and not refused:
        refused.append(number)
        send(id=number, error={"code": -32801, "message": "content modified"})
    elif word != "hang":
        send(id=number, result={"contents": [{"language": "x", "value": f"<{word}>"}]})


def answer(number, method, params):
    if method == "initialize":
        sync = 1 if "sync-as-number" in FAULTS else {"change": 1, "save": {}}
        send(id=number, result={"capabilities": {"textDocumentSync": sync}})
        for name, own in OWN_REQUESTS.items():
            send(id=name, method=name, params=own)
    elif method == "textDocument/hover":
        hover(number, word_at(params))
    elif method == "textDocument/references":
        uris = [params["textDocument"]["uri"], "jar://lib/A.class", "file:///no/such%20file"]
        send(id=number, result=[{"uri": uri, "range": at(0)} for uri in uris])
    elif method == "shutdown":
        send(id=number, result=None)
    else:
        send(id=number, error={"code": -32601, "message": "unknown"})


def notice(method, params):
    if method in ("textDocument/didOpen", "textDocument/didChange"):
        document = params["textDocument"]
        texts[document["uri"]] = params.get("contentChanges", [document])[0]["text"]
        publish(document["uri"], document["version"])
    elif method == "exit":
        sys.exit()


def main():
    pids = [os.getpid()]
    if "child" in FAULTS:
        pids.append(subprocess.Popen(["sleep", "600"]).pid)
    record({"method": "started", "pids": pids, "path": os.environ["PATH"], "cwd": os.getcwd()})  # noqa: PTH109
    if "dead" in FAULTS:
        sys.exit("no licence")
    while True:
        message = receive()
        record(message)
        if "noisy" in FAULTS:
            print("a banner", flush=True)
            print("x" * 200_000, file=sys.stderr)
            send_bytes(b"{not json")
            send(method="textDocument/publishDiagnostics", params=[1])
        if "silent" in FAULTS or "method" not in message:
            continue
        if "id" in message:
            answer(message["id"], message["method"], message.get("params"))
        else:
            notice(message["method"], message.get("params"))


main()
