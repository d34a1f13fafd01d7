"""The `execute_code` tool."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import anyio

from ..caller import Caller
from ..errors import InputError
from ..policy.clearance import Clearance
from ..policy.policy import Policy
from ..sandbox.builds.guests import LANGUAGES
from ..sandbox.packages.libraries import ADVERTISED
from ..sandbox.request import Documents, Request, Result, Web
from ..sandbox.sandbox import Sandbox
from ..settings import DEFAULT_MAX_CHARS, Settings
from ..userfiles.inputs import Inputs
from ..userfiles.outputs import output_dir
from .arguments import read_addresses, read_arguments
from .execute_reply import Execution, fit, lay_out
from .tool import Definition, Reply, Schema

MAX_CODE_BYTES = 1 << 20
MAX_STDIN_BYTES = 10 << 20
MAX_SESSION_NAME_CHARS = 100
_LARGE_BYTES = 100 << 20  # of input_files, for which a call gets more time without asking

_SYNONYMS = {
    **dict.fromkeys(("py", "python3"), "python"),
    **dict.fromkeys(("js", "node", "nodejs", "node.js"), "javascript"),
    "ts": "typescript",
}
_OPENING_FENCE = re.compile(r"\s*(`{3,}|~{3,})[ \t]*([\w.+-]*)[^\n`]*\n")

_DESCRIPTION = (
    "Run Python, JavaScript or TypeScript in a sandbox. Use it rather than working things out "
    "yourself: exact arithmetic, dates, counting, sorting, data analysis, charts, making files. "
    "Returns what is printed, the last expression's value, and errors.\n"
    f"Python 3.15 has {', '.join(ADVERTISED[:-1])} and {ADVERTISED[-1]}. It reads Parquet and "
    "photos (also HEIC), and calculates a saved workbook's formulas. "
    "Figures come back as images. {packages}\n"
    "JavaScript runs as in Node, with top-level await, Intl, fs, path, assert, util, zlib and "
    "crypto. There is no shell or socket.\n"
    "Both have `documents`: read(path) gives any document or scan as Markdown, and "
    'convert("a.docx", "a.pdf") makes .pdf or .png of Office, HTML, PDF or SVG. Before you hand '
    "over a document, convert it to .png and look at it.\n"
    "Each call starts empty unless it names a session."
)
_KNOWN_PACKAGES = (
    "Well-known pure-Python and npm packages (plotly, graphviz, pptxgenjs...) install on import"
)
_PACKAGES = {
    "any": f"{_KNOWN_PACKAGES}, and other Python ones with `!pip install`.",
    "known": f"{_KNOWN_PACKAGES}.",
    "off": "There is no pip or npm.",
}
_WEB_FUNCTIONS = {
    "web_search": ("search", "search(query, ...) gives [{title, url, snippet, published}]"),
    "fetch_page": ("fetch", "fetch(url) gives {url, title, text}"),
}


def parameters(timeout_s: float, max_timeout_s: float) -> Schema:
    return {
        "type": "object",
        "properties": {
            "code": {"type": "string", "description": "The last expression is the result."},
            "language": {"type": "string", "enum": list(LANGUAGES), "default": "python"},
            "session": {
                "type": "string",
                "description": "A name you choose. Calls that share it keep variables and files.",
            },
            "reset": {"type": "boolean", "description": "Empty the session first."},
            "stdin": {"type": "string", "description": "Standard input."},
            "timeout_s": {
                "type": "number",
                "minimum": 0.01,
                "maximum": max_timeout_s,
                "default": timeout_s,
                "description": "Time limit in seconds.",
            },
            "background": {
                "type": "boolean",
                "description": "For long work: answer at once and keep running. Then call with "
                "the same session and empty code to wait for it.",
            },
            "input_files": {
                "type": "array",
                "items": {"type": "string"},
                "description": "URLs, full paths on the user's computer, or our file links. "
                "Each is copied to the working folder under its own name.",
            },
        },
        "required": ["code"],
    }


class ExecuteCode:
    """`new_documents` and `new_web` make one call's way to the converters and the other tools."""

    def __init__(
        self,
        sandbox: Sandbox,
        inputs: Inputs,
        policy: Policy,
        settings: Settings,
        new_documents: Callable[[], Documents],
        new_web: Callable[[Clearance, Caller], Web] | None = None,
    ) -> None:
        self._new_documents = new_documents
        self._sandbox = sandbox
        self._inputs = inputs
        self._policy = policy
        self._keeps_files = output_dir(settings) is not None
        self._parameters = parameters(settings.timeout_s, settings.max_timeout_s)
        was_chosen = "timeout_s" in settings.model_fields_set
        self._large_input_timeout_s = settings.timeout_s if was_chosen else settings.max_timeout_s
        self._in_background = parameters(settings.max_background_s, settings.max_background_s)
        # Some clients check a call against the schema, so that must allow the higher limit.
        longest_s = max(settings.max_timeout_s, settings.max_background_s)
        self._listed = parameters(settings.timeout_s, longest_s)
        self._listed["properties"]["timeout_s"]["description"] = (
            f"Time limit in seconds; at most {settings.max_timeout_s:g} without background."
        )
        at_most = policy.clearance()
        self._new_web = None if at_most.why_no_web else new_web
        self._tools = settings.tools
        self._packages = at_most.packages
        self._max_chars = settings.max_chars or DEFAULT_MAX_CHARS

    @cached_property
    def definition(self) -> Definition:
        mounts = self._sandbox.mounts
        description = _DESCRIPTION.format(packages=_PACKAGES[self._packages])
        if self._keeps_files:
            description += (
                " Files that it writes are kept for the user; give them the paths or links."
            )
        if mounts:
            named = (
                f"{m.guest_path} ({'writable' if m.writable else 'read-only'})" for m in mounts
            )
            description += f"\nThe user's folders: {', '.join(named)}."
        else:
            description += " It sees the user's files only through input_files."
        description += (
            _describe_web(self._tools) if self._new_web else " It has no internet access."
        )
        changes_user_files = any(mount.writable for mount in mounts)
        return Definition(
            "execute_code",
            "Run code",
            description,
            self._listed,
            read_only=False,
            open_world=self._new_web is not None,
            destructive=changes_user_files,
        )

    async def run(self, arguments: Mapping[str, object], caller: Caller | None = None) -> Execution:
        caller = caller or Caller(patient=True)
        result = await self._run(arguments, caller)
        if result.from_user_files:
            await self._policy.note_user_files(caller)
        return fit(result, self._max_chars)

    async def _run(self, arguments: Mapping[str, object], caller: Caller) -> Result:
        given = {**arguments, "input_files": None}
        values, notes = read_arguments(self._parameters, given, _SYNONYMS)
        if background := values.get("background", False):
            values, notes = read_arguments(self._in_background, given, _SYNONYMS)
        addresses = read_addresses("input_files", arguments.get("input_files"))
        _check_size("code", values["code"], MAX_CODE_BYTES, "Pass data as stdin, or in a file.")
        _check_size("stdin", values.get("stdin", ""), MAX_STDIN_BYTES, "Send less at a time.")
        code, fence_language = _unfence(values["code"].removeprefix("\ufeff"))
        session, reset = _session_name(values.get("session", "")), values.get("reset", False)
        if session and session.lower() in ("none", "null"):  # how some models leave it out
            notes.append(f'session "{session}" was read as no session, so nothing is kept.')
            session = None
        if not code.strip():
            if not session:
                raise InputError("code is empty. Give the program to run.")
            if not (reset or addresses):
                return await self._sandbox.wait_for_run(session, caller)
            background = False
        if background and not session:
            session = f"run-{secrets.token_hex(3)}"
        language = values["language"]
        if fence_language and not arguments.get("language"):
            language = fence_language
        clearance = self._policy.clearance()
        request = Request(
            code,
            language,
            values["timeout_s"],
            values.get("stdin", ""),
            session,
            reset,
            self._new_web(clearance, caller) if self._new_web else None,
            self._new_documents(),
            background=background,
        )
        with ExitStack() as opened:
            if addresses:
                started = anyio.current_time()
                inputs = await self._inputs.open(addresses, caller, opened)
                request = replace(request, inputs=inputs, waited_s=anyio.current_time() - started)
                is_large = sum(file.content.seek(0, os.SEEK_END) for file in inputs) > _LARGE_BYTES
                if is_large and not (background or arguments.get("timeout_s")):
                    request = replace(request, timeout_s=self._large_input_timeout_s)
            result = await self._sandbox.execute(request, clearance, caller)
        return replace(result, notes=(*result.notes, *notes))

    async def call(self, arguments: Mapping[str, object], caller: Caller) -> Reply:
        execution = await self.run(arguments, caller)
        return Reply(
            lay_out(execution, self._max_chars), execution.images, is_error=not execution.ok
        )


def _describe_web(tools: Collection[str]) -> str:
    offered = [function for tool, function in _WEB_FUNCTIONS.items() if tool in tools]
    names, uses = zip(*offered, strict=True)
    http = "requests, httpx and fetch() work. " if "fetch_page" in tools else ""
    return (
        f"\nCode can use the web, and print only what matters. {http}Python has "
        f"`from web import {', '.join(names)}`, JavaScript `await web.{names[0]}(...)`: "
        f"{' and '.join(uses)}. A list runs at once; a failed item has `error`."
    )


def _check_size(name: str, text: str, max_bytes: int, advice: str) -> None:
    if len(text) > max_bytes or len(text.encode()) > max_bytes:
        raise InputError(f"{name} is over the limit of {max_bytes >> 20} MB. {advice}")


def _session_name(given: str) -> str | None:
    name = " ".join(given.split())
    if len(name) > MAX_SESSION_NAME_CHARS:
        raise InputError(f"session must be a name of at most {MAX_SESSION_NAME_CHARS} characters.")
    return name or None


def _unfence(code: str) -> tuple[str, str | None]:
    """The code without a Markdown fence around it, and the language that the fence names."""
    opening = _OPENING_FENCE.match(code)
    if opening is None:
        return code, None
    body, tag = code[opening.end() :].rstrip(), opening[2].lower()
    if body.endswith(opening[1]):
        body = body.rstrip(opening[1][0]).rstrip()
    language = _SYNONYMS.get(tag, tag)
    return body, language if language in LANGUAGES else None
