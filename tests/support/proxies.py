"""A loopback proxy that speaks SOCKS5 and HTTP CONNECT, and a test certificate authority."""

import select
import socket
import ssl
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import trustme


def certify(folder, *names):
    """The TLS context of a server with these names, and the PEM file of the CA that signed it."""
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*names).configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return context, str(folder / "ca.pem")


class Tunnel(ThreadingTCPServer):
    """Records the `targets` that it is asked for, but only ever connects to `upstream`, a mock."""

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream.server_address
        self.targets = []
        self.host = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    def handle(self):
        target, go_ahead = self._socks() if self.rfile.read(1) == b"\5" else self._connect()
        self.server.targets.append(target)
        with socket.create_connection(self.server.upstream) as upstream, suppress(OSError):
            self.wfile.write(go_ahead)
            other = {self.connection: upstream, upstream: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def _socks(self):
        read = self.rfile.read
        read(read(1)[0])
        self.wfile.write(b"\5\0")
        host = socket.inet_ntoa(read(4)) if read(4)[3] == 1 else read(read(1)[0]).decode()
        return f"{host}:{int.from_bytes(read(2))}", b"\5\0\0\1" + bytes(6)

    def _connect(self):
        target = self.rfile.readline().split()[1].decode()
        while self.rfile.readline().strip():
            pass
        return target, b"HTTP/1.1 200 OK\r\n\r\n"
