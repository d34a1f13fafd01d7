"""Which addresses may be contacted while a user's files are in play.

A model that has read a file can put its text in a URL. So for an hour afterwards, an address is
contacted freely only if the model cannot have written anything into it: this server showed it, or
its site is one that the user trusts. `clearance.py` has the rules for code that can read the files.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from weakref import WeakValueDictionary

import anyio

from ..caller import Answer, Caller
from ..errors import InputError
from ..fetch.page import Page
from ..search.result import SearchResults
from ..settings import PREFIX, Settings
from ..text import name_some
from ..userfiles.links import is_link
from .addresses import Address, TrustedSites, addresses_in, links_of, readable
from .clearance import Clearance
from .ledger import Ledger

BUDGET_CHARS = 500  # an hour: enough for a few pasted links, and too little for a file

_FEW_ADDRESSES = 10
_WHY = "The user's files were read in the last hour, and an address could carry their contents out"
_FIND_IT = "Find the page with web_search: its results, and the links on their pages, all work."
_ASK_FIRST = "Use fetch_page on the site first, which asks the user. "
_TRUST_IT = f"The user can allow a site for good in {PREFIX}TRUSTED_SITES."


class WithheldError(InputError):
    """An address was not contacted, because it could carry the user's files out."""


class Policy:
    """`shared` is the ledger of replicas, which serves only callers over HTTP."""

    def __init__(
        self, settings: Settings, shared: Ledger | None = None, local: Ledger | None = None
    ) -> None:
        self._settings = settings
        self._trusted = TrustedSites(settings.trusted_sites)
        self._local = local or Ledger()
        self._shared = shared or self._local
        self._asking: WeakValueDictionary[tuple[str, str], anyio.Lock] = WeakValueDictionary()

    def _ledger(self, caller: Caller) -> Ledger:
        return self._local if caller.origin is None else self._shared

    def clearance(self) -> Clearance:
        return Clearance(self._settings)

    async def note_user_files(self, caller: Caller) -> None:
        """A tool gives the model something from the user's files. Call this before it replies."""
        await self._ledger(caller).remember(caller.user, "files")

    async def files_are_in_play(self, caller: Caller) -> bool:
        """Whether addresses are restricted. With CODE_WEB=true they never are."""
        if self._settings.code_web:
            return False
        return await self._ledger(caller).knows(caller.user, "files")

    async def note_page(self, page: Page, caller: Caller) -> None:
        """A page from the web is shown. A file's links never count, since code can write a file."""
        if is_link(page.url):
            await self.note_user_files(caller)
        else:
            await self.note_shown(links_of(page), caller)

    async def note_results(self, found: SearchResults, caller: Caller) -> None:
        """Search results are shown. What repeats the query is the model's own writing."""
        hits = found.results
        places = [url for hit in hits for url in (hit.url, hit.page_url) if url]
        texts = (text for hit in hits for text in (hit.snippet, hit.excerpt, hit.content) if text)
        typed = {address.key for address in addresses_in(found.query)}
        quoted = [each for each in addresses_in(" ".join(texts)) if each.key not in typed]
        await self.note_shown([*readable(places), *quoted], caller)

    async def note_shown(self, addresses: Iterable[Address], caller: Caller) -> None:
        # `addresses` may be lazy, and a page can have thousands. A few are not worth a thread.
        rest = iter(addresses)
        keys = _keys_of(first := list(islice(rest, _FEW_ADDRESSES)))
        if len(first) == _FEW_ADDRESSES:
            keys |= await anyio.to_thread.run_sync(_keys_of, rest)
        if keys:
            await self._ledger(caller).remember(caller.user, "address", keys)

    async def check_addresses(self, typed: Sequence[str], caller: Caller) -> None:
        """Raise unless all of a tool's addresses may be contacted. This may ask the user."""
        addresses = list(dict.fromkeys(map(Address.read, typed)))
        if not addresses:
            return
        if await self.files_are_in_play(caller):
            # So that calls that are made together ask once for a site.
            async with self._asking.setdefault((caller.user, addresses[0].site), anyio.Lock()):
                await self._admit(addresses, caller)
        # To send them again tells nobody anything, so reading on in a page is free.
        await self.note_shown(addresses, caller)

    async def _admit(self, addresses: Sequence[Address], caller: Caller) -> None:
        costs = {each: cost for each in addresses if (cost := await self._cost(each, caller))}
        # A place in a page that was shown is not worth a question, while the budget lasts.
        is_slight = all(cost <= len(each.fragment) for each, cost in costs.items())
        if not costs or (is_slight and not await self._spend(sum(costs.values()), caller)):
            return
        answer = await caller.confirm(_question(list(costs))) if caller.confirm else Answer.ERROR
        sites = list(dict.fromkeys(address.site for address in costs))
        if answer:
            await self._ledger(caller).remember(caller.user, "site", sites)
        elif answer is not Answer.ERROR:
            raise WithheldError(
                f"{name_some(sites)} was not contacted: {answer.value}. {_WHY}. Ask the user "
                f"before you try again. {_FIND_IT}"
            )
        elif shortfall := await self._spend(sum(costs.values()), caller):
            raise WithheldError(
                f"{name_some(sites)} was not contacted. {_WHY}. {shortfall} {_FIND_IT} {_TRUST_IT}"
            )

    async def check_request(self, typed: str, carried: str, caller: Caller) -> None:
        """Raise unless code may send this. `carried` is its headers and body, if it chose any.

        Nobody is asked, since a question can cancel a call and repeat it, and the code has begun.
        """
        address, ledger = Address.read(typed), self._ledger(caller)
        if await self._is_allowed_site(address, caller):
            return
        cost = await self._cost(address, caller)
        is_new = carried and not await ledger.knows(caller.user, "address", carried)
        if not (cost or is_new):
            return
        if shortfall := await self._spend(cost + (len(carried) if is_new else 0), caller):
            advice = _ASK_FIRST if caller.confirm else ""
            raise WithheldError(
                f"{address.site} was not contacted. {_WHY}. {shortfall} {advice}{_FIND_IT} "
                f"{_TRUST_IT}"
            )
        await ledger.remember(caller.user, "address", [address.key, carried])

    async def _is_allowed_site(self, address: Address, caller: Caller) -> bool:
        if address in self._trusted:
            return True
        own = readable(filter(None, [self._settings.public_url, caller.origin]))
        if is_link(address.url) and any(address.site == each.site for each in own):
            return True
        return await self._ledger(caller).knows(caller.user, "site", address.site)

    async def _cost(self, address: Address, caller: Caller) -> int:
        """How many of its characters the model may have written, for a site that is not allowed."""
        knows, user = self._ledger(caller).knows, caller.user
        if await self._is_allowed_site(address, caller):
            return 0
        if await knows(user, "address", address.key):
            return 0
        if address.fragment and await knows(user, "address", address.without_fragment().key):
            return len(address.fragment)
        return len(address.whole)

    async def _spend(self, chars: int, caller: Caller) -> str | None:
        """Take from the budget, or say why not."""
        left = await self._ledger(caller).spend(caller.user, chars, BUDGET_CHARS)
        if chars <= left:
            return None
        return (
            f"So addresses that this server did not show share {BUDGET_CHARS} characters an hour; "
            f"this needs {chars:,}, and {left} are left."
        )


def _keys_of(addresses: Iterable[Address]) -> set[str]:
    return {form.key for each in addresses for form in (each, each.without_fragment())}


def _question(addresses: Sequence[Address]) -> str:
    sites = ", ".join(dict.fromkeys(address.site for address in addresses))
    # Escaped, so that an address cannot pass for more of the question.
    lines = (each.whole if each.whole.isprintable() else ascii(each.whole) for each in addresses)
    return (
        f"Let the assistant contact {sites}, now and for the next day? It has read some of your "
        "files, and whatever it writes into an address is sent to the site.\n" + "\n".join(lines)
    )
