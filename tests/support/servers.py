"""`ketch serve` and `ketch web` as real processes on loopback, and a plain client for them."""

import http.client
import json
import re
import signal
from dataclasses import dataclass

WAIT_SECONDS = 30


@dataclass
class Reply:
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Events:
    """A response of server-sent events, read as far as it is asked."""

    def __init__(self, connection):
        self._connection = connection
        self._response = connection.getresponse()
        self.status, self.headers = self._response.status, self._response.headers
        self.last_id = None

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self._response.close()
        self._connection.close()

    def __iter__(self):
        while line := self._response.readline().decode():
            if line.startswith("id: "):
                self.last_id = line[4:].strip()
            elif line.startswith("data: "):
                yield json.loads(line[6:])

    def until(self, kind):
        """All up to the first of that type, which is last."""
        seen = []
        for event in self:
            seen.append(event)
            if event["type"] == kind:
                return seen
        raise AssertionError(f"the stream ended without {kind}: {seen}")


class Server:
    def __init__(self, agent, *arguments):
        self._starting = agent.start(*arguments, "--port", "0")
        self.headers = {}

    def __enter__(self):
        self.process = self._starting.__enter__()
        greeting = self.process.stdout.readline()
        assert greeting.startswith("ketch is at http://"), self.process.stderr.read()
        self.url = greeting.split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        return self

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGTERM)
        try:
            _, errors = self.process.communicate(timeout=WAIT_SECONDS)
        finally:
            self.process.kill()
            self._starting.__exit__(*exception)
        assert exception[0] or (self.process.returncode, errors) == (0, "")

    def printed_secret(self):
        return self.process.stdout.readline().split()[-1]

    def log_in(self, password):
        reply = self.ask("POST", "/login", f"password={password}", origin=self.url)
        cookie = re.match(r"[^;]+", reply.headers["set-cookie"])[0]
        self.headers = {"cookie": cookie, "origin": self.url}
        return reply

    def ask(self, method, path, body=None, **headers):
        connection = self.send(method, path, body, **headers)
        try:
            response = connection.getresponse()
            names = {name.lower(): value for name, value in response.getheaders()}
            return Reply(response.status, names, response.read().decode())
        finally:
            connection.close()

    def stream(self, method, path, body=None, **headers):
        return Events(self.send(method, path, body, **headers))

    def send(self, method, path, body=None, **headers):
        """A header that is None is left out."""
        named = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=WAIT_SECONDS)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, data, {k: v for k, v in named.items() if v is not None})
        return connection
