"""The two ways in which the soak runs ketch: `ketch serve`, and one turn on the command line."""

import json
import os
import signal
import subprocess
from contextlib import closing
from http.client import HTTPException

from support.driver import COMMAND
from support.servers import Server
from verdict import SoakError, require

WAIT_SECONDS = 30


class Launcher:
    def __init__(self, project, environ):
        self._project, self._environ = project, environ

    def start(self, *arguments):
        # Not a pipe, which would fill up, and not on the small disk.
        errors = os.fdopen(os.memfd_create("errors"), "w+")
        process = subprocess.Popen(
            [COMMAND, *arguments],
            cwd=self._project,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
        )
        process.stderr = errors
        return process


def finish(process):
    """Wait for its end, and return what it wrote to stderr."""
    try:
        process.wait(WAIT_SECONDS)
    except subprocess.TimeoutExpired:
        raise SoakError("hang: ketch does not exit") from None
    with process:
        process.stderr.seek(0)
        errors = process.stderr.read()
    require("Traceback" not in errors and "Internal error" not in errors, f"crash: {errors}")
    return errors


def _error_in(reply):
    require("Internal error" not in (reply["error"] or ""), f"crash: {reply}")
    return reply["error"]


class Served:
    def __init__(self, launcher, session):
        self._api = Server(launcher, "serve", "--yolo").__enter__()
        self._api.headers = {"authorization": f"Bearer {self._api.printed_secret()}"}
        self.process = self._api.process
        self.session = session or self._api.ask("POST", "/v1/sessions", {}).json["id"]
        self._path = f"/v1/sessions/{self.session}"
        self._stream = self._api.stream("GET", f"{self._path}/events")
        self._events = iter(self._stream)

    def events(self):
        try:
            while event := next(self._events, None):
                yield event
        except HTTPException:
            return  # it was killed

    def send(self, text):
        """False if it is refused."""
        body = {"message": text, "session_id": self.session, "steer": True}
        with self._api.stream("POST", "/v1/messages", body) as reply:
            require(reply.status in (200, 503), f"crash: a message got HTTP {reply.status}")
            return reply.status == 200

    def command(self, line):
        """Its error, if it has one."""
        return _error_in(self._api.ask("POST", f"{self._path}/commands", {"line": line}).json)

    def confirmed_command(self, name):
        """Between turns. It agrees to what is asked, and returns the error, if there is one."""
        with closing(
            self._api.send("POST", f"{self._path}/commands", {"line": f"/{name}"})
        ) as sent:
            for event in self.events():
                if event["type"] == "question_request":
                    answer = {"allow": True, "text": event["options"][0]}
                    self._api.ask("POST", f"{self._path}/requests/{event['request_id']}", answer)
                if event["type"] == "command_finished" and name in event["command"]:
                    break
            return _error_in(json.load(sent.getresponse()))

    def interrupt(self):
        self._api.ask("POST", f"{self._path}/cancel")

    def stop(self):
        self._stream.__exit__()
        self.process.terminate()
        return finish(self.process)


class OneShot:
    def __init__(self, launcher, session):
        self._launcher, self._session = launcher, session
        self.process = None

    def send(self, text):
        resume = ["--resume", self._session, "--output-format", "stream-json"]
        self.process = self._launcher.start("--yolo", *resume, text)
        return True

    def events(self):
        return (json.loads(line) for line in self.process.stdout if line.endswith("\n"))

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)

    def stop(self):
        self.process.stdout.read()
        return finish(self.process)
