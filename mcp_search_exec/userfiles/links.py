"""The two addresses of an output: a signed link for browsers, and a resource's URI for clients.

A link is `<base>/files/<owner>.<expiry>.<signature>/<name>`. Whoever has it may download that one
file until it expires.
"""

from __future__ import annotations

import base64
import hmac
import re
import time
from typing import NamedTuple
from urllib.parse import quote, unquote

from ..settings import APP_NAME

LIFE_S = 24 * 3600
RESOURCE_PREFIX = f"{APP_NAME}://files/"
_TICKET = r"([0-9a-f]{16})\.(\d{1,12})\.([\w-]{22})"
_LINK_PATH = re.compile(rf"/files/{_TICKET}/([^?#]+)", re.ASCII)


class Link(NamedTuple):
    owner: str
    name: str
    expiry: int
    signature: str

    @classmethod
    def sign(cls, key: bytes, owner: str, name: str) -> Link:
        expiry = int(time.time()) + LIFE_S
        return cls(owner, name, expiry, _signature(key, owner, name, expiry))

    @classmethod
    def find(cls, url: str) -> Link | None:
        """The link that a URL holds, whichever replica or proxy the URL names."""
        if found := _LINK_PATH.search(url):
            owner, expiry, signature, name = found.groups()
            return cls(owner, unquote(name), int(expiry), signature)
        return None

    def is_valid(self, key: bytes) -> bool:
        expected = _signature(key, self.owner, self.name, self.expiry)
        return hmac.compare_digest(expected, self.signature) and time.time() < self.expiry

    def url(self, base: str) -> str:
        return f"{base}/files/{self.owner}.{self.expiry}.{self.signature}/{quote(self.name)}"


def _signature(key: bytes, owner: str, name: str, expiry: int) -> str:
    digest = hmac.digest(key, f"{owner}.{expiry}/{name}".encode(), "sha256")
    return base64.urlsafe_b64encode(digest).decode()[:22]


def is_link(url: str) -> bool:
    """Whether a URL may be one of these links, in any spelling that a server or proxy accepts."""
    return re.search(_TICKET, unquote(url)) is not None


def resource_uri(name: str) -> str:
    return RESOURCE_PREFIX + quote(name)


def resource_name(uri: str) -> str | None:
    return unquote(uri[len(RESOURCE_PREFIX) :]) if uri.startswith(RESOURCE_PREFIX) else None
