"""A local HTTP server that records requests and answers as a test tells it to."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextlib.contextmanager
def stand_in(answer):
    """`answer(request)` gives (status, headers, body). Yields the URL and the requests so far."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "0")
            requests.append(self)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_POST = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
