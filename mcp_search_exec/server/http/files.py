"""The routes that move files: `GET /files/...` downloads, and `PUT /files/NAME` uploads."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import quote

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse

from ...caller import Caller
from ...errors import InputError
from ...folders import temporary_file
from ...settings import PREFIX
from ...text import describe_size
from ...userfiles.links import Link
from ...userfiles.media import media_type
from ...userfiles.outputs import MirrorError, Outputs

FILES_PATH = "/files/"
_STALL_S = 30
# Code wrote these files, perhaps at a web page's bidding, so a browser must only ever save them.
_INERT_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "private, no-store",
    "Referrer-Policy": "no-referrer",
}


async def download(outputs: Outputs, request: Request) -> Response:
    link = Link.find(quote(request.scope["path"], errors="replace"))
    if link is None:
        return _message("This is not a download link. Use the whole link from a reply.", 404)
    status = 403
    try:
        await outputs.check(link)
        status = 404
        file = await outputs.open(link.owner, link.name)
    except InputError as error:
        return _message(str(error), status)
    except MirrorError as error:
        return _message(f"{error}. Try again shortly.", 503)
    name = link.name.rpartition("/")[2]
    encoded = quote(name, safe="")
    filename = f'filename="{name}"' if encoded == name else f"filename*=UTF-8''{encoded}"
    headers = {
        **_INERT_HEADERS,
        "Content-Disposition": f"attachment; {filename}",
        "Content-Length": str(os.fstat(file.fileno()).st_size),
        "Content-Type": _inert_type(name),
    }
    if request.method == "HEAD":
        file.close()
        return Response(headers=headers)
    return StreamingResponse(_pieces(file), headers=headers)


def _inert_type(name: str) -> str:
    kind = media_type(name)
    is_active = kind.endswith(("html", "/xml", "+xml", "javascript"))
    return "application/octet-stream" if is_active else kind


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while piece := file.read(1 << 18):
            yield piece


async def upload(outputs: Outputs, request: Request, caller: Caller) -> Response:
    max_bytes = outputs.max_upload_bytes
    name = request.scope["path"].removeprefix(FILES_PATH)
    if not name.strip(". ") or "/" in name or "\\" in name:
        return _message("Give the file's name alone, as in PUT /files/sales.xlsx.", 400)
    if outputs.root is None:
        return _message(f"This server takes no uploads, because {PREFIX}OUTPUT_DIR is off.", 403)
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        return _message("Send the file itself as the body, as curl -T does, not a form.", 415)
    try:
        with temporary_file() as body:
            if not await _receive(request, body, max_bytes):
                limit = f"{describe_size(max_bytes)} ({PREFIX}DISK_MB)"
                return _message(f"The file is over the limit of {limit}.", 413)
            link = await outputs.upload(caller, name, body)
    except InputError as error:
        return _message(str(error), 403)
    except (ClientDisconnect, TimeoutError):
        return _message("The upload stopped before its end. Send it again.", 408)
    except MirrorError as error:
        return _message(f"{error}. Try again shortly.", 503)
    except OSError as error:
        return _message(f"The file could not be stored: {error.strerror}.", 507)
    return PlainTextResponse(f"{link}\n", 201, {"Location": link})


async def _receive(request: Request, body: BinaryIO, max_bytes: int) -> bool:
    """Whether the whole body fitted."""
    if float(request.headers.get("content-length", 0)) > max_bytes:
        return False
    with anyio.fail_after(_STALL_S) as patience:
        async for piece in request.stream():
            if body.tell() + len(piece) > max_bytes:
                return False
            await anyio.to_thread.run_sync(body.write, piece)
            patience.deadline = anyio.current_time() + _STALL_S
    body.seek(0)
    return True


def _message(text: str, status: int) -> Response:
    return PlainTextResponse(f"{text}\n", status, _INERT_HEADERS)
