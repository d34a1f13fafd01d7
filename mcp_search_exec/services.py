"""Builds the services, owns their lifetimes, and routes a call to its tool."""

from __future__ import annotations

import json
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from .cache.cache import Cache
from .cache.sqlite import SqliteStore
from .cache.store import Store
from .caller import Caller, current_user
from .errors import BusyError, InputError, SettingsError, ToolError
from .fetch.convert.converter import Converter
from .fetch.fetcher import Fetcher
from .fetch.files import download_file
from .fetch.guard import AddressGuard
from .fetch.relay import Relay
from .net.client import Client
from .policy.ledger import Ledger, PersistentLedger
from .policy.policy import Policy
from .processes.pool import Pool
from .sandbox.mounts import read_mounts
from .sandbox.sandbox import Sandbox
from .sandbox.scratch import Scratch
from .sandbox.sessions.persistent import Storage
from .search.pacing import Pacer
from .search.provider import Provider
from .search.searcher import Searcher
from .search.sources import choose_sources
from .settings import PREFIX, Settings
from .text import scrub, shorten
from .tools.code_documents import CodeDocuments
from .tools.code_web import CodeWeb
from .tools.execute_code import ExecuteCode
from .tools.fetch_page import FetchPage
from .tools.page_content import add_content
from .tools.page_files import PageFiles
from .tools.panel.previews import Previews
from .tools.panel.requests import Panel
from .tools.panel.uploads import Uploads
from .tools.show_files import ShowFiles
from .tools.tool import Definition, Refusal, Reply, Tool
from .tools.web_search import WebSearch
from .userfiles.inputs import Inputs
from .userfiles.outputs import Mirror, Outputs
from .userfiles.shown import ShownFiles

logger = logging.getLogger(__name__)

Transport = Literal["stdio", "http"]


@dataclass(frozen=True)
class Services:
    """What `open_services` built. A service is None when its tool is switched off."""

    tools: Mapping[str, Tool]
    cache: Cache
    pacer: Pacer
    outputs: Outputs
    policy: Policy
    converter: Converter
    searcher: Searcher | None
    sandbox: Sandbox | None
    show_files: ShowFiles | None = None  # apart from `tools`, which every caller may use

    @property
    def panel_definition(self) -> Definition | None:
        return self.show_files.definition if self.show_files else None

    @property
    def definitions(self) -> list[Definition]:
        return [tool.definition for tool in self.tools.values()]

    def tool(self, name: str) -> Tool:
        if name not in self.tools:
            raise SettingsError(f"{name} is switched off; add it to {PREFIX}TOOLS.")
        return self.tools[name]

    def prepare_in_background(self) -> None:
        """Start getting the sandbox ready, as a server does at launch."""
        if self.sandbox:
            self.sandbox.prepare_in_background()

    @property
    def is_ready(self) -> bool:
        return self.sandbox is None or self.sandbox.is_ready

    @property
    def queue_depth(self) -> int:
        return self.sandbox.queue_depth if self.sandbox else 0

    async def call(
        self, name: str, arguments: str | Mapping[str, object] | None, caller: Caller
    ) -> Reply:
        """What a model is shown. A failure is a reply too."""
        current_user.set(caller.user)
        try:
            tools: dict[str, Tool | ShowFiles] = dict(self.tools)
            if self.show_files and caller.shows_panels:
                tools[self.show_files.definition.name] = self.show_files
            if name not in tools:
                offered = ", ".join(tools)
                raise InputError(f"There is no tool {shorten(name, 60)!r}. Tools: {offered}.")
            reply = await tools[name].call(_as_mapping(arguments), caller)
        except BusyError as error:
            return Refusal(str(error))
        except ToolError as error:
            reply = Reply(str(error), is_error=True)
        except Exception:
            # The message of an unforeseen error could hold anything, so the model never sees it.
            logger.exception("%s failed unexpectedly", name)
            reply = Reply(f"{name} hit an internal error; see the server's log.", is_error=True)
        return Reply(scrub(reply.text), reply.images, reply.is_error)


@asynccontextmanager
async def open_services(
    settings: Settings, providers: Sequence[Provider] = (), *, transport: Transport | None = None
) -> AsyncIterator[Services]:
    """Commands and `Toolbox` have no `transport`."""
    owned = AsyncExitStack()
    try:
        yield await _build(settings, providers, transport, owned)
    finally:
        # The body's exception is not passed in, or task groups would wrap it in an ExceptionGroup.
        await owned.aclose()


async def _build(
    settings: Settings,
    providers: Sequence[Provider],
    transport: Transport | None,
    owned: AsyncExitStack,
) -> Services:
    stores = await open_stores(settings, owned)
    cache = await owned.enter_async_context(aclosing(Cache(stores.cache, settings.cache_ttl_s)))
    # Apart from the sandbox's, whose workers must not reach LibreOffice's profile.
    scratch = await owned.enter_async_context(aclosing(Scratch()))
    pool = await owned.enter_async_context(aclosing(Pool(confine=settings.confine)))
    converter = Converter(settings, pool, scratch.folder_of)
    fetcher = Fetcher(settings, cache, pool, converter=converter)
    await owned.enter_async_context(aclosing(fetcher))
    outputs = Outputs(settings, stores.files)
    # A command that the user types is never bound by what a chat has read.
    on_disk = PersistentLedger(settings.session_dir) if transport and settings.session_dir else None
    policy = Policy(settings, stores.ledger, on_disk)
    mounts = {mount.guest_path: mount.folder for mount in read_mounts(settings)}
    guard = AddressGuard(settings.fetch_allow)
    downloader = Client(settings.env, guard, contact=settings.contact)
    download = partial(download_file, await owned.enter_async_context(downloader))
    inputs = Inputs(outputs, mounts, download, policy.check_addresses, settings.disk_mb << 20)
    tools: dict[str, Tool] = {}
    searcher = sandbox = show_files = None
    if "web_search" in settings.tools:
        sources = choose_sources(settings, providers)
        client = await owned.enter_async_context(Client(settings.env))
        searcher = Searcher(sources, client, cache, stores.pacer)
        read_results = partial(add_content, fetcher)
        tools["web_search"] = WebSearch(searcher, policy, settings.max_chars, read_results)
    if "fetch_page" in settings.tools:
        tools["fetch_page"] = FetchPage(fetcher, PageFiles(inputs, outputs), policy, settings)
    if "execute_code" in settings.tools:
        sandbox = Sandbox(settings, pool, outputs, stores.sessions, is_remote=transport == "http")
        await owned.enter_async_context(sandbox)
        new_relay = partial(Relay, downloader, settings.code_post)
        new_web = partial(CodeWeb, dict(tools), new_relay, policy) if tools else None
        new_documents = partial(CodeDocuments, fetcher, converter, previews=settings.previews)
        execute_code = ExecuteCode(sandbox, inputs, policy, settings, new_documents, new_web)
        tools["execute_code"] = execute_code
        if outputs.root:
            shown = ShownFiles(outputs, inputs)
            uploads = owned.enter_context(closing(Uploads(outputs, execute_code)))
            previews = Previews(fetcher.own_files.extractors, converter)
            show_files = ShowFiles(shown, Panel(shown, previews, uploads, policy), uploads)
    return Services(
        tools, cache, stores.pacer, outputs, policy, converter, searcher, sandbox, show_files
    )


class Stores(NamedTuple):
    """Where state lives: on this machine by default, or on Redis for replicas."""

    cache: Store  # closed by whoever uses it
    pacer: Pacer
    sessions: Storage | None = None
    files: Mirror | None = None
    ledger: Ledger | None = None


async def open_stores(settings: Settings, owned: AsyncExitStack) -> Stores:
    if settings.redis_url is None:
        return Stores(SqliteStore(settings.cache_dir), Pacer())

    from .replicas.cache import RedisStore
    from .replicas.files import RedisFiles
    from .replicas.ledger import RedisLedger
    from .replicas.link import Link
    from .replicas.pacing import RedisPacer
    from .replicas.sessions import RedisStorage

    link = await owned.enter_async_context(aclosing(Link(settings.redis_url)))
    return Stores(
        RedisStore(link), RedisPacer(link), RedisStorage(link), RedisFiles(link), RedisLedger(link)
    )


def _as_mapping(arguments: object) -> Mapping[str, object]:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}", strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The arguments are not valid JSON: {error}.") from error
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise InputError('The arguments must be a JSON object, such as {"query": "..."}.')
    return arguments
