"""A proxy on loopback that speaks HTTP and SOCKS 5. It forwards nothing: it notes the host, and answers for it."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

VARIABLES = [case(f"{name}_proxy") for name in ("http", "https", "all", "ws", "wss", "no") for case in (str, str.upper)]


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError, IndexError):
            host = self._socks_handshake() if self.rfile.peek(1)[:1] == b"\x05" else None
            target = self.rfile.readline().split()[1].decode()
            self.server.hosts.append(host or urlsplit(target if "://" in target else f"//{target}").hostname)
            headers = dict(line.lower().split(b":", 1) for line in iter(lambda: self.rfile.readline().strip(), b""))
            self.rfile.read(int(headers.get(b"content-length", 0)))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")

    def _socks_handshake(self):
        read = self.rfile.read
        read(read(2)[1])
        self.wfile.write(b"\x05\x00")
        address_type = read(4)[3]
        if address_type == 3:
            host = read(read(1)[0]).decode()
        elif address_type == 1:
            host = socket.inet_ntop(socket.AF_INET, read(4))
        else:
            host = socket.inet_ntop(socket.AF_INET6, read(16))
        read(2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return host


@contextmanager
def recording_proxy():
    """Yield its HOST:PORT, and the list of the hosts that it is asked for."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.hosts, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", server.hosts
        finally:
            server.shutdown()
