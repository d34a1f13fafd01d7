"""Answers the jobs of `convert.converter`, one at a time."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress

from mcp_search_exec.errors import FetchError
from mcp_search_exec.processes.channel import Channel, Message, join_parts, split_parts

from .contents import Contents
from .office import UnknownFormatError, convert


def _answer(job: Message, parts: list[bytes]) -> tuple[Message, Sequence[bytes]]:
    match job["task"]:
        case "start":
            from .libreoffice import require_confinement, start

            if job["must_be_confined"]:
                require_confinement()
            start(*job["libreoffice"])
            return {}, []
        case "office":
            data, notes = convert(parts[0], job["target"], job["fonts"], job.get("libreoffice"))
            return {"notes": notes}, [data]
        case "pages":
            from .pages import draw_pages

            pictures = draw_pages(parts[0], job["ranges"], job["dpi"])
            return {"numbers": list(pictures)}, list(pictures.values())
        case "losses":
            from .losses import describe_losses

            contents = Contents(paragraphs=parts[1].decode().splitlines())
            return {"notes": describe_losses(contents, parts[0])}, []
        case "slides":
            from .pages import draw_overview

            picture, note = draw_overview(parts[0])
            return {"notes": [note]}, [picture]
        case _:
            from .svg import draw_svg

            linked = dict(zip(job["links"], parts[1:], strict=True))
            picture, unread_links, notes = draw_svg(parts[0], job["dpi"], job["fonts"], linked)
            return {"unread_links": unread_links, "notes": notes}, [picture]


def main() -> None:
    channel = Channel()
    warnings.simplefilter("ignore")
    with suppress(MemoryError):  # The server reports a worker that is gone.
        while True:
            job, payload = channel.receive()
            try:
                answer, parts = _answer(job, split_parts(payload))
            except FetchError as error:
                not_office = isinstance(error, UnknownFormatError)
                answer, parts = {"error": str(error), "not_office": not_office}, []
            channel.send(answer, join_parts(parts))
    os._exit(1)
