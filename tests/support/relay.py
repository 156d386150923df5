"""A TCP relay between a client and a server of the test's own, which can lose or delay replies."""

import contextlib
import socket
import threading
import time


class Relay:
    """While `lose_replies` is set, the server gets each request and the client a hang-up."""

    def __init__(self, server_port):
        self.lose_replies = False
        self.replies_lost = 0
        self._server_port = server_port
        self._delay = None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._closing = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def delay_once(self, text, seconds):
        """Holds back the next reply that has this text."""
        self._delay = text, seconds

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        self._closing = True
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._acceptor.join()
        self._listener.close()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self._closing:
                client.close()
                return
            threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._server_port)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = threading.Thread(target=self._copy, args=[client, server], daemon=True)
            requests.start()
            self._copy(server, client, replies=True)
            requests.join()

    def _copy(self, source, target, replies=False):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                # Letting a login through lets the write that follows it apply, and be lost.
                if replies and self.lose_replies and data != b"+OK\r\n":
                    self.replies_lost += 1
                    break
                if replies and (delay := self._delay) and delay[0] in data:
                    self._delay = None
                    time.sleep(delay[1])
                target.sendall(data)
        for end in (source, target):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
