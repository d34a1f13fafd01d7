"""URLs as browsers read them. pydantic's parser follows that standard, but takes no base."""

from __future__ import annotations

import re
from typing import NamedTuple

import pydantic_core

# The standard's "special" schemes, which have a host and take a backslash for a slash.
SPECIAL = ("http:", "https:", "ws:", "wss:", "ftp:", "file:")
_SPACES = "".join(map(chr, range(0x21)))
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:", re.IGNORECASE | re.ASCII)
_NORMALISED = re.compile(
    r"([^:]+:)(?:(//)(?:([^:/?#@]*)(?::([^/?#@]*))?@)?(\[.*?\]|[^:/?#]*)(?::(\d+))?)?"
    r"([^?#]*)(\?[^#]*)?(#.*)?"
)


class Url(NamedTuple):
    """The parts have JavaScript's names, and like those keep their `:`, `?` or `#`."""

    protocol: str
    slashes: str  # "//" if there is a host, even an empty one
    username: str
    password: str
    hostname: str
    port: str
    pathname: str
    search: str
    hash: str

    @property
    def host(self) -> str:
        return f"{self.hostname}:{self.port}" if self.port else self.hostname

    @property
    def origin(self) -> str:
        """Meaningful for the web's schemes only."""
        return f"{self.protocol}//{self.host}"

    @property
    def href(self) -> str:
        user = f"{self.username}:{self.password}" if self.password else self.username
        authority = f"{self.slashes}{user and f'{user}@'}{self.host}"
        return f"{self.protocol}{authority}{self.pathname}{self.search}{self.hash}"

    @property
    def has_opaque_path(self) -> bool:
        """As in `mailto:a@b`, which has no folders that a link could be relative to."""
        return not self.slashes and not self.pathname.startswith("/")


def parse_url(address: str, base: str | None = None) -> Url:
    """Raises ValueError if the address is invalid."""
    address = without_line_breaks(address.strip(_SPACES))
    if base is not None:
        address = _joined(parse_url(base), address)
    parts = _NORMALISED.fullmatch(str(pydantic_core.Url(address)))
    assert parts
    url = Url(*parts.groups(""))
    # The standard escapes ^ in a path, which the parser does not do yet.
    return url if url.has_opaque_path else url._replace(pathname=url.pathname.replace("^", "%5E"))


def without_line_breaks(text: str) -> str:
    """The standard ignores these, and tabs, anywhere in a URL."""
    return re.sub(r"[\t\n\r]", "", text)


def unicode_href(url: Url) -> str:
    """With an international host name in its own letters."""
    readable = pydantic_core.Url(url.href).unicode_host()
    return url._replace(hostname=readable or "").href


def _joined(base: Url, link: str) -> str:
    """Only pieced together: the parser then resolves `..` and escapes what needs it."""
    is_special = base.protocol in SPECIAL
    if scheme := _SCHEME.match(link):
        if not is_special or scheme[0].lower() != base.protocol:
            return link
        link = link[scheme.end() :]
    if base.has_opaque_path and not link.startswith("#"):
        raise ValueError("The base has no path.")
    start = link[:2].replace("\\", "/") if is_special else link[:2]
    if start == "//":
        return base.protocol + link
    if link[:1] in ("", "#"):
        return base._replace(hash=link).href
    if link.startswith("?"):
        return base._replace(search=link, hash="").href
    folder = "" if start.startswith("/") else base.pathname.rpartition("/")[0] + "/"
    return base._replace(pathname=folder + link, search="", hash="").href
