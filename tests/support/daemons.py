"""Redis and nginx on loopback, for tests and benchmarks."""

import re
import socket
import subprocess
from contextlib import contextmanager, suppress

from tests.support.outside import PROJECT, program
from tests.support.servers import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def _daemon(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() is not None or _is_listening(port))
            assert process.poll() is None, f"{command[0]} did not start"
            yield process
        finally:
            process.terminate()


@contextmanager
def redis_server(folder, port, *options):
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with _daemon([*command, "--dir", str(folder), *options], port) as process:
        yield process


@contextmanager
def nginx(folder, replicas):
    """The configuration in docs/deployment.md, without TLS, in front of these URLs."""
    page = (PROJECT / "docs" / "deployment.md").read_text(encoding="utf-8")
    [documented] = re.findall(r"```nginx\n(.*?)```", page, re.DOTALL)
    port, hosts = free_port(), (url.removeprefix("http://") for url in replicas * 2)
    site = re.sub(r"10\.0\.0\.\d:8000", lambda _: next(hosts), documented)
    site = re.sub(r" *ssl_certificate.*\n", "", site).replace("443 ssl", f"127.0.0.1:{port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder / kind};\n" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'pid'}; events {{}}\n"
        f"http {{ access_log off; {temporary} {site} }}",
        encoding="utf-8",
    )
    command = [program("nginx"), "-e", str(folder / "log"), "-c", str(folder / "nginx.conf")]
    with _daemon(command, port):
        yield f"http://127.0.0.1:{port}"
