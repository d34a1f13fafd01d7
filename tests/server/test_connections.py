import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import anyio
import httpx
import psutil
import pytest
import uvicorn
from anyio import to_thread
from mcp import Client
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse

from mcp_search_exec.server.http import connections
from tests.support import servers
from tests.support.client import Connection
from tests.support.servers import PATIENCE_S, HttpServer, SearchMock, wait_until

pytestmark = pytest.mark.slow

HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
SHORT_PATIENCE_S = 1


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit on descriptors")
@pytest.mark.anyio
async def test_a_client_is_served_among_more_idle_connections_than_descriptors(monkeypatch):
    connections.connection_limit()  # This process needs more than 1,024 itself.
    limited = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", *servers.COMMAND]
    monkeypatch.setattr(servers, "COMMAND", limited)
    with (
        SearchMock() as search,
        HttpServer(tools="web_search", **search.settings) as server,
        ExitStack() as idle,
    ):
        address = ("127.0.0.1", httpx.URL(server.url).port)
        for number in range(1100):
            connection = idle.enter_context(socket.create_connection(address))
            connection.sendall(
                [b"", b"POST /mcp HT", HEAD.replace(b"/ ", b"/mcp ") % 9][number % 3]
            )
        for era in ("legacy", "auto"):
            with anyio.fail_after(35):
                async with Client(f"{server.url}/mcp", mode=era) as client:
                    answer = await Connection(client).call("web_search", query=era)
            assert SearchMock.TITLE in answer.text
        assert psutil.Process(server.process.pid).num_fds() < 700
        assert len(server.log.splitlines()) < 10


@contextmanager
def counting_server(limit):
    """It answers with the size of the body, once `release` is set."""

    async def app(scope, receive, send):
        try:
            body = await Request(scope, receive).body()
        except ClientDisconnect:
            return
        server.bodies.append(body)
        await to_thread.run_sync(server.release.wait, PATIENCE_S)
        await PlainTextResponse(f"got {len(body)}")(scope, receive, send)

    protocol = connections.bounded_protocol(limit)
    server = uvicorn.Server(
        uvicorn.Config(app, http=protocol, lifespan="off", log_config=None, timeout_keep_alive=600)
    )
    server.release, server.bodies = threading.Event(), []
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as clients:
        address = listener.getsockname()
        server.connect = lambda: clients.enter_context(
            socket.create_connection(address, PATIENCE_S)
        )
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield server
        finally:
            server.release.set()
            server.should_exit = True
            clients.close()
            thread.join()


def read_until(connection, ending):
    """False if the server closes the connection first."""
    received = b""
    with suppress(ConnectionError):
        while not received.endswith(ending) and (data := connection.recv(1000)):
            received += data
    return received.endswith(ending)


def test_a_request_that_stalls_is_dropped_but_a_slow_upload_or_answer_is_not(monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_PATIENCE_S", SHORT_PATIENCE_S)
    with counting_server(100) as server:
        silent, half_head, half_body, trickle, upload, held = (server.connect() for _ in range(6))
        half_head.sendall(HEAD[:9])
        half_body.sendall(HEAD % 10 + b"12345")
        held.sendall(HEAD % 0)
        trickle.sendall(HEAD % 20)
        upload.sendall(HEAD % 20_000)
        for _ in range(20):
            time.sleep(SHORT_PATIENCE_S / 10)
            upload.sendall(b"x" * 1000)
            with suppress(ConnectionError):
                trickle.sendall(b"x")
        server.release.set()

        assert read_until(upload, b"got 20000")
        assert read_until(held, b"got 0")
        held.sendall(HEAD[:9])  # Half of a second request.
        for connection in (silent, half_head, half_body, trickle, held):
            assert not read_until(connection, b"got 20")


@pytest.mark.parametrize("half", [HEAD[:9], HEAD % 10 + b"12345"], ids=["head", "body"])
def test_half_a_request_that_comes_along_with_a_whole_one_is_dropped_too(monkeypatch, half):
    monkeypatch.setattr(connections, "REQUEST_PATIENCE_S", SHORT_PATIENCE_S)
    with counting_server(100) as server:
        server.release.set()
        connection = server.connect()
        connection.sendall(HEAD % 0 + half)
        assert read_until(connection, b"got 0")
        assert not read_until(connection, b"got 10")


def test_a_connection_that_is_being_answered_never_makes_way_for_a_new_one():
    with counting_server(2) as server:
        busy = [server.connect(), server.connect()]
        for connection in busy:
            connection.sendall(HEAD % 0)
        wait_until(lambda: len(server.bodies) == 2)
        assert not read_until(server.connect(), b"anything")
        server.release.set()
        assert all(read_until(connection, b"got 0") for connection in busy)
