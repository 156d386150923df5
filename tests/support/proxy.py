"""A reverse proxy that serves a test's own service under a path prefix."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/tools/sensors"
_NOT_PASSED_ON = {"connection", "content-length", "transfer-encoding"}


@contextmanager
def under_prefix(service):
    """Yields the service's address behind the proxy. Any path outside it is a 404."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            reply = client.request(
                self.command,
                self.path.removeprefix(PREFIX),
                headers={**self.headers, "X-Forwarded-For": self.client_address[0]},
                content=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            )
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.items():
                if name not in _NOT_PASSED_ON:
                    self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(reply.content)

        do_GET = do_PUT = do_POST = do_DELETE = forward

    with service.client() as client, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        finally:
            server.shutdown()
            thread.join()
