"""Servers on loopback that deal in bytes."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def serving(handle):
    """A server on loopback that gives `handle` each connection and the head of its request."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):  # the client hung up
                head = b""
                while (line := self.rfile.readline()).strip():
                    head += line
                for line in head.lower().splitlines():
                    if line.startswith(b"content-length:"):
                        self.rfile.read(int(line.split()[1]))
                handle(self.connection, head)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _relay(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def tunnel_to(url, heads):
    """A proxy's handler that notes each CONNECT, and leads it to `url` whatever it names."""

    def tunnel(connection, head):
        heads.append(head)
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as upstream:
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=_relay, args=(upstream, connection), daemon=True).start()
            _relay(connection, upstream)

    return tunnel
