"""Result links."""

from __future__ import annotations

import base64
import re
from urllib.parse import SplitResult, parse_qs, quote, unquote, urlsplit

from ...net.url import parse_url

_MAX_URL_CHARS = 2000
_MAX_WRAPPED_URL_CHARS = 4 * _MAX_URL_CHARS
_MAX_WRAPPERS = 3

# Each is matched against a link's host and path.
_GOOGLE = r"(?:www\.|news\.)?google\.(?:com|[a-z]{2}|com?\.[a-z]{2})"
_WRAPPER = re.compile(
    rf"{_GOOGLE}/(?:url|goto)|(?:\w+\.)?duckduckgo\.com/l/?"
    r"|(?:\w+\.)?bing\.com/(?:ck/a|news/apiclick\.aspx)|(?:\w+\.)?baidu\.com/link"
    r"|r\.search\.yahoo\.com/.*"
)
_AD = re.compile(
    rf"{_GOOGLE}/aclk|(?:www\.)?googleadservices\.com/.*|(?:\w+\.)?duckduckgo\.com/y\.js"
    r"|(?:\w+\.)?bing\.com/acli?c?k|(?:\w+\.)?baidu\.com/baidu\.php|ad\.doubleclick\.net/.*"
)
_TRACKER = re.compile(r"(?:utm_\w+|gclid|fbclid|msclkid|srsltid)=")
_SCHEME = re.compile(r"[a-z]+:", re.IGNORECASE)
_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)*|[\da-f:]+", re.ASCII)


def clean_url(url: object) -> str | None:
    """The address that a link leads to, without trackers. None for an ad or an unusable link."""
    for _ in range(_MAX_WRAPPERS + 1):
        if not isinstance(url, str) or len(url) > _MAX_WRAPPED_URL_CHARS:
            return None
        url = url.strip().replace("&amp;", "&").replace(" ", "%20")
        if url.startswith(("/goto?", "/url?")):
            url = f"https://www.google.com{url}"
        elif url.startswith("//"):
            url = f"https:{url}"
        parts = split_url(url)
        if parts is None or _AD.fullmatch(_place(parts)):
            return None
        if not (_WRAPPER.fullmatch(_place(parts)) and (target := _target(parts))):
            return _without_trackers(url, parts) if len(url) <= _MAX_URL_CHARS else None
        url = target
    return None


def hides_its_target(url: str) -> bool:
    """Whether a cleaned link is still a search engine's redirect."""
    return bool(_WRAPPER.fullmatch(_place(urlsplit(url))))


def identity(url: str) -> str:
    """The same for all the usual spellings of one page's address."""
    parts = urlsplit(url)
    site = parts.netloc.lower().removeprefix("www.")
    route = parts.fragment if parts.fragment.startswith(("/", "!")) else ""
    return f"{site}{unquote(parts.path).rstrip('/')}?{parts.query}#{route}"


def split_url(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and _HOST.fullmatch(ascii_host(parts))
    except ValueError:
        return None
    # Browsers end the host at a backslash, so `https://a.test\@b.org` is not a link to b.org.
    if "\\" in parts.netloc:
        return None
    return parts if usable and not re.search(r"[\x00-\x1f\ud800-\udfff]", url) else None


def ascii_host(parts: SplitResult) -> str:
    host = (parts.hostname or "").rstrip(".")
    return host if host.isascii() else parse_url(f"http://{host}").hostname


def _place(parts: SplitResult) -> str:
    return f"{parts.hostname}{parts.path}"


def _target(wrapper: SplitResult) -> str | None:
    fields = {name: values[0] for name, values in parse_qs(wrapper.query).items()}
    candidates = [fields.get(name, "") for name in ("uddg", "url", "q")]
    if yahoo := re.search(r"/RU=([^/]+)", wrapper.path):
        candidates.append(unquote(yahoo[1]))
    if bing := re.fullmatch(r"a1([\w-]+)=*", fields.get("u", ""), re.ASCII):
        try:
            candidates.append(base64.urlsafe_b64decode(bing[1] + "==").decode("utf-8"))
        except ValueError:
            return None
    return next((url for url in candidates if _SCHEME.match(url)), None)


def _without_trackers(url: str, parts: SplitResult) -> str:
    if _TRACKER.search(parts.query):
        kept = [field for field in parts.query.split("&") if not _TRACKER.match(field)]
        url = parts._replace(query="&".join(kept)).geturl()
    if url.isprintable():
        return url
    return "".join(char if char.isprintable() else quote(char) for char in url)
