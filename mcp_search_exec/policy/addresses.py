"""Addresses as the policy compares them, and as it finds them in what a reply shows."""

from __future__ import annotations

import html
import re
import string
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from ..errors import InputError, SettingsError
from ..fetch.page import OwnNote, Page
from ..fetch.urls import follow, read_fragment, read_url
from ..settings import PREFIX

# One level of brackets may be part of an address, as in Wikipedia's.
_IN_ADDRESS = r"""(?:[^\s<>"`|()\[\]]|\([^\s<>"()]*\)|\[[^\s<>"\[\]]*\])++"""
_IN_TEXT = re.compile(rf"(?:https?://|\bwww\.){_IN_ADDRESS}", re.IGNORECASE)
_MARKDOWN_TARGET = re.compile(rf"\]\(<([^<>\n]+)>|\]\(({_IN_ADDRESS})")
_HTML_TARGET = re.compile(r"""\b(?:href|src)=(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)
_CLOSING_MARKS = ".,;:!?'*_\\。，、；）」”’"
_TYPED_PORT = re.compile(r":(\d+)/?$")


class Address(NamedTuple):
    url: str  # exactly as it will be requested
    fragment: str  # never sent, but a page's scripts can read it

    @classmethod
    def read(cls, typed: str) -> Address:
        return cls(read_url(typed), read_fragment(typed))

    @property
    def whole(self) -> str:
        return f"{self.url}#{self.fragment}" if self.fragment else self.url

    @property
    def host(self) -> str:
        """In ASCII, so that a look-alike cannot pass for another site in a question."""
        return urlsplit(follow(self.url, "/")).hostname or ""

    @property
    def site(self) -> str:
        port = urlsplit(self.url).port
        return f"{self.host}:{port}" if port else self.host

    @property
    def key(self) -> str:
        """The same for spellings that differ by too little to carry anything."""
        place = self.url.partition("://")[2].removesuffix("/")
        return quote(f"{place}#{self.fragment}", string.punctuation, errors="replace")

    def without_fragment(self) -> Address:
        return self._replace(fragment="")


def readable(spellings: Iterable[str]) -> Iterator[Address]:
    for typed in spellings:
        with suppress(InputError):
            yield Address.read(typed)


def links_of(page: Page) -> Iterator[Address]:
    """Its own address, and those in its text and its own notes, such as the next page's."""
    yield from readable([page.url])
    yield from addresses_in(page.text, page.url)
    yield from addresses_in(" ".join(note for note in page.notes if isinstance(note, OwnNote)))


def addresses_in(text: str, base: str | None = None) -> Iterator[Address]:
    """Every way to read an address out of text, Markdown or HTML. `base` resolves relative ones."""
    spellings: set[str] = set()
    # Patterns that ignore case are slow, so a plain search comes before each.
    for found in _IN_TEXT.findall(text) if "://" in text or "www." in text.lower() else ():
        spellings |= {found, found.rstrip(_CLOSING_MARKS), html.unescape(found)}
    yield from readable(spellings)
    if base is None:
        return
    targets = {"".join(groups) for groups in _MARKDOWN_TARGET.findall(text)}
    if "=" in text:
        targets |= {html.unescape("".join(groups)) for groups in _HTML_TARGET.findall(text)}
    for target in targets - spellings:
        with suppress(ValueError):
            yield Address(follow(base, target), target.partition("#")[2])


class TrustedSites:
    """Each entry is a host with its subdomains, and may name a port."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._sites = [_read_site(part) for entry in entries for part in re.split(r"[\s;]+", entry)]

    def __contains__(self, address: Address) -> bool:
        parts = urlsplit(address.url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        return any(
            f".{address.host.rstrip('.')}".endswith(f".{host}") and only_port in (None, port)
            for host, only_port in self._sites
        )


def _read_site(entry: str) -> tuple[str, int | None]:
    with suppress(InputError):
        address = Address.read(re.sub(r"(^|//)\*?\.", r"\1", entry))
        parts = urlsplit(address.url)
        # With a path it would seem to trust a part of the site, and would trust all of it.
        if parts.path == "/" and not (parts.query or parts.username):
            # The parser drops a scheme's usual port, which here would allow every port.
            port = _TYPED_PORT.search(entry)
            return address.host.rstrip("."), int(port[1]) if port else None
    raise SettingsError(
        f"{PREFIX}TRUSTED_SITES is not valid ({entry!r}): each comma-separated entry is a host "
        "with no path, such as example.org or wiki.example.org:8443. It covers its subdomains."
    )
