"""The server's side of `web`, through which sandboxed code searches, fetches and speaks HTTP."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import Any

import anyio
from pydantic import ValidationError

from ..caller import Caller
from ..errors import InputError, SettingsError, ToolError
from ..fetch.relay import HttpRequest, Relay, Room, SilenceError
from ..fetch.urls import read_url
from ..policy.addresses import links_of
from ..policy.clearance import Clearance
from ..policy.policy import Policy, WithheldError
from ..policy.traffic import carried_by, shown_by
from ..settings import PREFIX
from ..text import shorten
from ..userfiles.links import is_link
from .fetch_page import FetchPage
from .tool import Tool
from .web_notes import WebNotes
from .web_search import WebSearch

logger = logging.getLogger(__name__)

BUDGET = {"search": 10, "fetch": 500}
# The answers to one batch travel as one message, and must fit the guest's memory.
MAX_BATCH_CHARS = 50_000_000
# A page's time limit starts with its turn, so that the last of hundreds gets as long as the first.
_PAGES_AT_ONCE = 16

_TOOL_NAMES = {"search": "web_search", "fetch": "fetch_page"}
_FIRST_ARGUMENTS = {"search": "query", "fetch": "url"}
_ALWAYS_READ = ("search", "provider")  # listed only where there is a choice

Answer = dict[str, Any]
Task = Callable[[], Awaitable[Answer]]


class CodeWeb:
    """One execute_code call's access to the other tools. Its requests are untrusted."""

    def __init__(
        self,
        tools: Mapping[str, Tool],
        new_relay: Callable[[], Relay],
        policy: Policy,
        clearance: Clearance,
        caller: Caller,
    ) -> None:
        self._tools = tools
        self._new_relay = new_relay
        self._policy, self._clearance, self._caller = policy, clearance, caller
        self._is_restricted: bool | None = None
        self._used: Counter[str] = Counter()
        self._notes = WebNotes()

    @property
    def notes(self) -> list[str]:
        return self._notes.lines()

    async def __call__(self, requests: list[dict[str, Any]]) -> list[Answer]:
        if refusal := self._clearance.why_no_web:
            self._notes.refused("files", refusal)
            return [{"error": refusal}] * len(requests)
        if self._is_restricted is None:
            # Decided once for the call, since a file that the model reads later is not in its code.
            self._is_restricted = await self._policy.files_are_in_play(self._caller)
        answers: list[Answer] = [{} for _ in requests]
        room, room_for_bodies, began = MAX_BATCH_CHARS, Room(), anyio.current_time()

        async def answer(index: int, task: Task) -> None:
            nonlocal room
            outcome = await _outcome(task)
            size = len(outcome["value"]["text"]) if _holds_page(outcome) else 0
            if size > room:
                outcome = {"error": "These pages are too large together; fetch fewer at once."}
                self._notes.refused("size", outcome["error"])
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

    @cached_property
    def _page_turns(self) -> anyio.Semaphore:
        return anyio.Semaphore(_PAGES_AT_ONCE)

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
        # Code cannot react to a note, so an option that would be ignored with one is refused.
        known = list(tool.definition.parameters["properties"])
        for option, value in options.items():
            if option not in known and value is not None and (function, option) != _ALWAYS_READ:
                raise InputError(
                    f"web.{function} has no option {shorten(option, 40)!r}. "
                    f"Options: {', '.join(known[1:])}."
                )
        self._spend(function)
        target = rest.get("target")
        arguments = options if target is None else {**options, first: target}
        if isinstance(tool, WebSearch):
            return partial(self._search, tool, arguments)
        assert isinstance(tool, FetchPage)
        return partial(self._fetch, tool, arguments)

    def _admit_http(self, fields: dict[str, Any], room: Room) -> Task:
        if "fetch_page" not in self._tools:
            raise SettingsError(f"HTTP is off, because {PREFIX}TOOLS leaves out fetch_page.")
        try:
            request = HttpRequest.model_validate(fields)
        except ValidationError as error:
            raise InputError(f"The request's {error.errors()[0]['loc'][0]} is not valid.") from None
        self._spend("fetch")
        return partial(self._send, request, room)

    def _spend(self, function: str) -> None:
        if self._used[function] >= BUDGET[function]:
            reason = (
                f"This call has used its budget of {BUDGET[function]} {function}es. Do the rest in "
                "another execute_code call."
            )
            self._notes.refused(function, reason)
            raise InputError(reason)
        self._used[function] += 1

    async def _check(self, url: str, carried: str = "") -> None:
        if not self._is_restricted:
            return
        try:
            await self._policy.check_request(url, carried, self._caller)
        except WithheldError as error:
            self._notes.refused("address", str(error))
            raise

    async def _send(self, request: HttpRequest, room: Room) -> Answer:
        await self._check(request.url, carried_by(request) if self._is_restricted else "")
        response, url = await self._relay.send(request, room), read_url(request.url)
        if is_link(url):
            self._clearance.holds_user_files = True
        elif self._is_restricted:
            shown = shown_by(url, response["headers"], response["body"])
            await self._policy.note_shown(shown, self._caller)
        return response

    async def _fetch(self, tool: FetchPage, arguments: dict[str, Any]) -> Answer:
        async with self._page_turns:
            page = await tool.read_for_code(arguments, self._check)
        if is_link(page.url):
            self._clearance.holds_user_files = True
        elif self._is_restricted:
            await self._policy.note_shown(links_of(page), self._caller)
        if page.images and not page.total_chars:
            raise InputError(
                "This is a picture or a scan, and web.fetch gives only text. To get the file "
                "itself, use requests.get in Python or fetch in JavaScript."
            )
        self._notes.add(page.url, page.notes)
        return {"value": {"url": page.url, "title": page.title, "text": page.text}}

    async def _search(self, tool: WebSearch, arguments: dict[str, Any]) -> Answer:
        found = await tool.run(arguments, self._caller)
        self._notes.add(f'the search "{found.query}"', found.notes)
        fields = ["title", "url", "snippet", "published"]
        if arguments.get("include_content"):
            fields.append("content")
        if tool.is_for_images(arguments):
            fields += ["page_url", "width", "height"]
        if any(result.found_by for result in found.results):
            fields.append("found_by")
        return {"value": [{name: getattr(hit, name) for name in fields} for hit in found.results]}


async def _outcome(task: Task) -> Answer:
    try:
        return await task()
    except ToolError as error:
        return {"error": str(error), "timed_out": isinstance(error, SilenceError)}
    except Exception:
        logger.exception("A web request from code failed unexpectedly")
        return {"error": "The request hit an internal error; see the server's log."}


def _holds_page(answer: Answer) -> bool:
    return isinstance(answer.get("value"), dict)
