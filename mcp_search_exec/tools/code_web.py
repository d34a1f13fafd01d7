"""The server's side of `web`, through which sandboxed code searches, fetches and speaks HTTP."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import Any

import anyio
from pydantic import ValidationError

from ..errors import InputError, SettingsError, ToolError
from ..fetch.relay import HttpRequest, Relay, Room, SilenceError
from ..settings import PREFIX
from ..text import shorten
from .fetch_page import FetchPage
from .tool import Tool
from .web_search import WebSearch

logger = logging.getLogger(__name__)

BUDGET = {"search": 10, "fetch": 50}
# The answers to one batch travel as one message, and must fit the guest's memory.
MAX_BATCH_CHARS = 20_000_000

_TOOL_NAMES = {"search": "web_search", "fetch": "fetch_page"}
_FIRST_ARGUMENTS = {"search": "query", "fetch": "url"}
_ALWAYS_READ = ("search", "provider")  # listed only where there is a choice

Answer = dict[str, Any]
Task = Callable[[], Awaitable[Answer]]


class CodeWeb:
    """One execute_code call's access to the other tools. Its requests are untrusted."""

    def __init__(self, tools: Mapping[str, Tool], new_relay: Callable[[], Relay]) -> None:
        self._tools = tools
        self._new_relay = new_relay
        self._used: Counter[str] = Counter()
        self.notes: list[str] = []

    async def __call__(self, requests: list[dict[str, Any]]) -> list[Answer]:
        answers: list[Answer] = [{} for _ in requests]
        room, room_for_bodies, began = MAX_BATCH_CHARS, Room(), anyio.current_time()

        async def answer(index: int, task: Task) -> None:
            nonlocal room
            outcome = await _outcome(task)
            size = len(outcome["value"]["text"]) if _holds_page(outcome) else 0
            if size > room:
                outcome = {"error": "These pages are too large together; fetch fewer at once."}
            else:
                room -= size
            # JavaScript puts the answers in order among its timers by `took_s`.
            answers[index] = {**outcome, "took_s": anyio.current_time() - began}

        async with anyio.create_task_group() as running:
            for index, request in enumerate(requests):
                try:
                    running.start_soon(answer, index, self._admit(request, room_for_bodies))
                except ToolError as error:
                    answers[index] = {"error": str(error)}
        return answers

    @cached_property
    def _relay(self) -> Relay:
        return self._new_relay()

    def _admit(self, request: object, room: Room) -> Task:
        match request:
            case {"function": "http", "target": url, "options": dict(fields), "body": body}:
                return self._admit_http({**fields, "url": url, "body": body}, room)
            case {"function": "search" | "fetch" as function, **rest}:
                options = rest.get("options") or {}
            case _:
                raise InputError("web has two functions, search and fetch.")
        name, first = _TOOL_NAMES[function], _FIRST_ARGUMENTS[function]
        if name not in self._tools:
            raise SettingsError(f"web.{function} is off, because {PREFIX}TOOLS leaves out {name}.")
        if not isinstance(options, dict):
            raise InputError(f"The options of web.{function} must be keywords or an object.")
        tool = self._tools[name]
        # Code gets no notes, so an option that would be ignored with one is refused instead.
        known = list(tool.definition.parameters["properties"])
        for option, value in options.items():
            if option not in known and value is not None and (function, option) != _ALWAYS_READ:
                raise InputError(
                    f"web.{function} has no option {shorten(option, 40)!r}. "
                    f"Options: {', '.join(known[1:])}."
                )
        self._spend(function)
        target = rest.get("target")
        return partial(_run, tool, options if target is None else {**options, first: target})

    def _admit_http(self, fields: dict[str, Any], room: Room) -> Task:
        if "fetch_page" not in self._tools:
            raise SettingsError(f"HTTP is off, because {PREFIX}TOOLS leaves out fetch_page.")
        try:
            request = HttpRequest.model_validate(fields)
        except ValidationError as error:
            raise InputError(f"The request's {error.errors()[0]['loc'][0]} is not valid.") from None
        self._spend("fetch")
        return partial(self._relay.send, request, room)

    def _spend(self, function: str) -> None:
        if self._used[function] >= BUDGET[function]:
            raise InputError(
                f"This call has used its budget of {BUDGET[function]} {function}es. Do the rest in "
                "another execute_code call."
            )
        self._used[function] += 1


async def _outcome(task: Task) -> Answer:
    try:
        return await task()
    except ToolError as error:
        return {"error": str(error), "timed_out": isinstance(error, SilenceError)}
    except Exception:
        logger.exception("A web request from code failed unexpectedly")
        return {"error": "The request hit an internal error; see the server's log."}


async def _run(tool: Tool, arguments: dict[str, Any]) -> Answer:
    if isinstance(tool, WebSearch):
        return {"value": await _search(tool, arguments)}
    assert isinstance(tool, FetchPage)
    page = await tool.run(arguments, whole=True)
    if page.images and not page.total_chars:
        raise InputError(
            "This is a picture or a scan, and web.fetch gives only text. To get the file itself, "
            "use requests.get in Python or fetch in JavaScript."
        )
    return {"value": {"url": page.url, "title": page.title, "text": page.text}}


async def _search(tool: WebSearch, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    results = (await tool.run(arguments)).results
    fields = ["title", "url", "snippet", "published"]
    if arguments.get("include_content"):
        fields.append("content")
    if tool.is_for_images(arguments):
        fields += ["page_url", "width", "height"]
    if any(result.found_by for result in results):
        fields.append("found_by")
    return [{field: getattr(result, field) for field in fields} for result in results]


def _holds_page(answer: Answer) -> bool:
    return isinstance(answer.get("value"), dict)
