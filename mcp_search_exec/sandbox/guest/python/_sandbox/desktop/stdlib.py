"""Parts of the standard library that lack something here: each is mended, or says what to do."""

import builtins
import errno
import functools
import linecache
import math
import os
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any, NoReturn

from .. import advice
from ..hooks import after_import, wrap
from ..programs import process
from . import mapping, sqlite  # noqa: F401 (they register their patches)

_PLAIN_LOCALE = re.compile(r"((C|POSIX)(\.(?i:utf-?8))?;?)+")  # one name, or one for each category
_RECURSION_LIMIT = 5000
_DESKTOP_HASH_MODULUS = 2**61 - 1
_C_RECURSION_DEPTH = 7000  # about what the stack that the host grants can hold


class ImmediateExit(SystemExit):
    """`os._exit`: the call ends without waiting for threads or running exit handlers."""


def _exit(status: int) -> NoReturn:
    raise ImmediateExit(status)


def _refuse_network(*args: object, **kwargs: object) -> NoReturn:
    raise OSError(errno.ENETUNREACH, advice.no_network())


def install() -> None:
    sys.set_int_max_str_digits(0)
    sys.setrecursionlimit(_RECURSION_LIMIT)
    builtins.exit = builtins.quit = sys.exit
    os._exit = _exit
    os.system = process.system

    @wrap(functools, "_lru_cache_wrapper")
    def cache_deeply(in_c: Callable, *args: Any) -> Any:
        deep = sys.getrecursionlimit() > _C_RECURSION_DEPTH
        return (_functools_in_python()._lru_cache_wrapper if deep else in_c)(*args)


@functools.cache
def _functools_in_python() -> ModuleType:
    """Its caches are slower, but a recursion through them takes no C stack."""
    module = module_from_spec(find_spec("functools"))
    accelerator, sys.modules["_functools"] = sys.modules["_functools"], ModuleType("_functools")
    try:
        module.__loader__.exec_module(module)
    finally:
        sys.modules["_functools"] = accelerator
    return module


@after_import("subprocess")
def _patch_subprocess(subprocess: ModuleType) -> None:
    subprocess.Popen = process.Popen


@after_import("shutil")
def _patch_shutil(shutil: ModuleType) -> None:
    shutil.which = process.which


@after_import("socket")
def _patch_socket(socket: ModuleType) -> None:
    socket.socket.__init__ = socket.create_connection = _refuse_network
    socket.getaddrinfo = socket.gethostbyname = _refuse_network


@after_import("locale")
def _patch_locale(locale: ModuleType) -> None:
    """The C library accepts any locale's name, and then formats as in none."""

    @wrap(locale, "setlocale")
    def set_only_c(setlocale: Callable, category: int, name: Any = None) -> str:
        language = name if isinstance(name, str | None) else next(iter(name))
        if language and not _PLAIN_LOCALE.fullmatch(language):
            raise locale.Error(
                "unsupported locale setting: the sandbox has only the C locale. "
                "Group digits with f'{x:,.2f}'."
            )
        return setlocale(category, name)


@after_import("random")
def _patch_random(random: ModuleType) -> None:
    @wrap(random.Random, "seed")
    def seed_as_in_64_bits(seed: Callable, generator: Any, a: Any = None, version: int = 2) -> None:
        """A float stands for its hash, which is shorter here."""
        if isinstance(a, float) and math.isfinite(a):
            top, bottom = abs(a).as_integer_ratio()
            size = top * pow(bottom, -1, _DESKTOP_HASH_MODULUS) % _DESKTOP_HASH_MODULUS
            a = size if a >= 0 else -(2 if size == 1 else size) % 2**64
        seed(generator, a, version)

    random.seed = random._inst.seed


@after_import("hashlib")
def _patch_hashlib(hashlib: ModuleType) -> None:
    def pbkdf2_hmac(
        hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None
    ) -> bytes:
        from hmac import digest

        size = hashlib.new(hash_name).digest_size
        if iterations < 1 or (dklen is not None and dklen < 1):
            raise ValueError("iterations and key length must be greater than 0.")
        key = b""
        while len(key) < (dklen or size):
            link, block = bytes(salt) + (len(key) // size + 1).to_bytes(4), 0
            for _ in range(iterations):
                link = digest(password, link, hash_name)
                block ^= int.from_bytes(link)
            key += block.to_bytes(size)
        return key[: dklen or size]

    hashlib.pbkdf2_hmac = pbkdf2_hmac  # CPython has it only with OpenSSL.


@after_import("inspect")
def _patch_inspect(inspect: ModuleType) -> None:
    @wrap(inspect, "getfile")
    def find_call_that_defined(getfile: Callable, thing: Any) -> str:
        """A class is looked for in its module's file, but each call has a file name of its own."""
        is_class = isinstance(thing, type) and thing.__module__ == "__main__"
        if not is_class and thing is not sys.modules["__main__"]:
            return getfile(thing)
        calls = [name for name in reversed(linecache.cache) if name.startswith("<code")]
        if not is_class:
            return calls[0]
        start = getattr(thing, "__firstlineno__", 1) - 1
        heading = re.compile(rf"\s*(@.*?\n\s*)?class {re.escape(thing.__name__)}\b", re.DOTALL)
        for name in calls:
            if heading.match("".join(linecache.getlines(name)[start:])):
                return name
        raise OSError("source code not available")
