"""A process that makes bytecode for installed packages, and then exits.

From the server:  {"build", "bundles": {a bundle's path: the path for its bytecode}}
To the server:    {}
"""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zipfile import ZIP_DEFLATED, ZipFile

from ...processes.channel import Channel
from ..protocol.messages import Build
from .languages.python.bytecode import BytecodeCompiler
from .wasm import THREAD_STACK_BYTES


def _compile(build: Build, bundles: dict[str, str]) -> None:
    with closing(BytecodeCompiler(build.compiler, build.modules, build.files)) as compiler:
        for source, target in bundles.items():
            with ZipFile(source) as bundle, ZipFile(target, "w", ZIP_DEFLATED) as bytecode:
                compiler.compile_bundle(bundle, bytecode)


def main() -> None:
    channel = Channel()
    request, _ = channel.receive()
    threading.stack_size(THREAD_STACK_BYTES)
    with ThreadPoolExecutor(1) as deep_stack:
        deep_stack.submit(_compile, Build(*request["build"]), request["bundles"]).result()
    channel.send({})
    channel.receive()  # The server ends this process.
