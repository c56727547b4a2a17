"""A proxy that lets nothing through, so that a test which slips cannot reach a real service."""

import socketserver
import threading


class Fence(socketserver.TCPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Refusal)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.stopped = []
        """The first line of each request that was stopped."""
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Refusal(socketserver.StreamRequestHandler):
    timeout = 5

    def handle(self):
        self.server.stopped.append(self.rfile.readline().decode().strip())
        self.wfile.write(b"HTTP/1.1 403 Tests stay on loopback\r\n\r\n")
