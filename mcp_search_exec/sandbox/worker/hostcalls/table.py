"""The one table of host calls, which serves both languages.

A message is JSON and a list of attachments; `{"$bytes": n}` in the JSON stands for attachment `n`.
A request is `[name, ...arguments]`, and its reply `{value}` or `{error, code}`. Requests are
untrusted, so each is held to a size bound and then to its function's type annotations.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from mcp_search_exec.text import shorten

from ..files.volume import FileError
from ..machine.machine import Machine
from ..machine.stops import DeadlineError
from ..refusal import RefusalError
from ..wasm import TrapError
from .node.filesystem import reason_for

MAX_JSON_BYTES = 4 << 20  # Parsed, JSON can take 40 times its size.
MAX_ATTACHED_BYTES = 256 << 20
_ATTACHMENT_OVERHEAD_BYTES = 64  # so that empty ones are bounded too
_MAX_ERROR_CHARS = 300

# Each module, relative to this package, and its functions. It is imported at its first use.
_MODULES = {
    "aes": "aes",
    "node.compression": "deflate inflate crc32",
    "node.crypto": "random digest",
    "descriptors": "duplicate",
    "documents": "document_read document_convert document_recognise document_print",
    "node.filesystem": "file_read file_read_text file_write file_stat file_list file_remove "
    "file_mkdir file_rename file_kind",
    "node.han": "han_order",
    "node.locales": "has_locale numbering_system number_data currency unit plural_rules date_data "
    "zone_name list_patterns relative_time display_name",
    "packages": "look_up_module install_packages install_npm_package",
    "parquet": "parquet_read parquet_write",
    "media.graphs": "graph_lay_out",
    "media.held": "hold",
    "media.pdf": "pdf_info pdf_render",
    "media.pictures": "picture_header picture_frame picture_decode picture_encode "
    "heif_in_16_bits tiff_compress",
    "media.typefaces": "font_use",
    "node.text": "decode",
    "node.urls": "url",
    "web": "web",
    ".workbooks.finishing": "workbook_for_reading workbook_saved",
    "node.zones": "find_zone zone_rules",
}
CALLS = {name: module for module, names in _MODULES.items() for name in names.split()}

HostCall = Callable[..., Any]
logger = logging.getLogger(__name__)


def attach(machine: Machine, data: memoryview) -> int:
    """Add to the guest's next request. Gives the attachment's number."""
    machine.attached_bytes += len(data) + _ATTACHMENT_OVERHEAD_BYTES
    if machine.attached_bytes <= MAX_ATTACHED_BYTES:
        machine.attached.append(data.tobytes())
    return len(machine.attached) - 1


def answer(
    machine: Machine, request: memoryview, own_calls: Mapping[str, HostCall]
) -> tuple[str, list[bytes]]:
    """The reply and its attachments. `own_calls` are those that only this language's driver has."""
    attachments: list[bytes] = []

    def detach(value: bytes) -> dict[str, int]:
        attachments.append(value if isinstance(value, bytes) else memoryview(value).tobytes())
        return {"$bytes": len(attachments) - 1}

    name = ""
    try:
        name, arguments = _parse(machine, request)
        value = _call(machine, own_calls.get(name) or _find(name), arguments)
        return json.dumps({"value": value}, default=detach), attachments
    except (DeadlineError, TrapError):
        raise
    except FileError as error:
        reason, code = reason_for(error), error.errno.name
    except RefusalError as error:
        reason, code = shorten(str(error), _MAX_ERROR_CHARS), "refused"
    except MemoryError:
        reason, code = "The data is too large for the memory that the sandbox has.", "refused"
    except Exception:
        logger.exception("The host call %s failed", name)
        reason, code = f"The sandbox failed in '{name}'. That is a bug in it; see its log.", "bug"
    return json.dumps({"error": reason, "code": code}), []


def _parse(machine: Machine, request: memoryview) -> tuple[str, list[Any]]:
    attached, attached_bytes = machine.attached, machine.attached_bytes
    machine.attached, machine.attached_bytes = [], 0
    if len(request) > MAX_JSON_BYTES or attached_bytes > MAX_ATTACHED_BYTES:
        raise RefusalError(
            f"The data is too large for this function in the sandbox, which takes "
            f"{MAX_ATTACHED_BYTES >> 20} MB of bytes and {MAX_JSON_BYTES >> 20} MB of other values."
        )

    def restore(fields: dict[str, Any]) -> object:
        return attached[fields["$bytes"]] if "$bytes" in fields else fields

    try:
        name, *arguments = json.loads(request.tobytes(), object_hook=restore)
    except (ValueError, TypeError, IndexError, RecursionError):
        raise RefusalError("The request to the host is malformed.") from None
    return str(name), arguments


def _find(name: str) -> HostCall:
    if name not in CALLS:
        raise RefusalError(f"There is no host call named {name!r}.")
    function: HostCall = getattr(import_module(f".{CALLS[name]}", __package__), name)
    return function


@cache
def _parameters(function: HostCall) -> list[Any]:
    return [kind for name, kind in get_type_hints(function).items() if name != "return"]


def _call(machine: Machine, function: HostCall, arguments: list[Any]) -> object:
    kinds = _parameters(function)
    if kinds[:1] == [Machine]:
        arguments = [machine, *arguments]
    if len(arguments) != len(kinds) or not all(map(_fits, arguments, kinds)):
        raise RefusalError(f"Invalid arguments for {function.__name__}.")
    return function(*arguments)


def _fits(value: Any, kind: Any) -> bool:
    if kind is Any:
        return True
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_fits(value, choice) for choice in inner)
    if origin is Literal:
        return value in inner
    if origin is list:
        return isinstance(value, list) and all(_fits(item, inner[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(item, inner[1]) for item in value.values())
    if kind in (int, float):  # The bound also keeps out NaN and the infinities.
        return isinstance(value, int | kind) and abs(value) < 1 << 63
    return isinstance(value, kind)
