"""What kind of content a response holds. Its bytes count for more than its Content-Type."""

from __future__ import annotations

import json
import re
from typing import Literal

from ..errors import FetchError

SNIFF_BYTES = 1024
STACK_EXCHANGE_TYPE = "application/x.stack-exchange+json"  # ours, for what `sites` puts together

Kind = Literal["pdf", "picture", "zip", "ole", "rtf", "tar", "compressed", "notebook", "text"]
# The kinds that are text too, and so have a source for `raw` to give.
TEXT_KINDS = ("rtf", "notebook", "text")

_SIGNATURES: dict[Kind, bytes] = {
    "pdf": rb"(\xef\xbb\xbf)?\s*%PDF-",
    "picture": rb"\x89PNG\r|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}"
    rb"|....ftyp(avi[fs]|hei[cx]|mif1)",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "ole": rb"\xd0\xcf\x11\xe0",  # Office before 2007, and any Office file with a password
    "rtf": rb"\{\\rtf",
    "tar": rb".{257}ustar[\0 ][0 ][0\0]",
    "compressed": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ",
    "notebook": rb'(\xef\xbb\xbf)?\s*\{(?=.*"(cell_type|nbformat|kernelspec)"\s*:)'
    rb'\s*"(cells|metadata|nbformat\w*)"',
}
_OTHER_ARCHIVES = re.compile(rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd")
# Text has tabs, line and page breaks, bells, backspaces and escapes, but none of these.
_BINARY_BYTE = re.compile(rb"[\x00-\x06\x0e-\x19\x1c-\x1f]")
_UTF16_MARK = re.compile(rb"\xfe\xff|\xff\xfe(?!\0\0)")
_MAX_BINARY_SHARE = 0.02
_MAX_STRAY_BYTES = 2
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_VAGUE_TYPES = ("", "application/octet-stream", "binary/octet-stream", "application/unknown")
_PROLOGUE = r"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+"
_HTML_DOCUMENT = re.compile(_PROLOGUE + r"<(!doctype\s+html|html|head|body)[\s>]", re.I | re.S)
_HTML_FRAGMENT = re.compile(_PROLOGUE + r"<(p|div|h[1-6]|table|title|meta|main)[\s>]", re.I | re.S)
_XML_DATA = re.compile(r"\s*<(\?xml|rss|feed|urlset|sitemapindex)\s")
_FEED = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*+"
    r"<(rss[\s>]|(\w+:)?feed\s[^>]*atom|rdf:RDF\s[^>]*purl\.org/rss)",
    re.DOTALL | re.IGNORECASE,
)
_SVG = re.compile(_PROLOGUE + r"<(!doctype\s+)?svg[\s>]", re.I | re.S)
_MARKUP = re.compile(r"<[a-zA-Z!/]|&#?\w+;")


class ContentError(FetchError):
    """The site gave the content, but it is too large or of a kind that cannot be read."""


def media_type(content_type: str) -> str:
    named = re.match(r"[\w.+-]{1,30}/[\w.+-]{1,80}", content_type.strip().lower(), re.ASCII)
    return named[0] if named else ""


def sniff(head: bytes, content_type: str) -> Kind:
    """Judge a body by its first `SNIFF_BYTES`. Raises FetchError for other binary content."""
    head = head[:SNIFF_BYTES]
    declared = media_type(content_type)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    if declared == "application/pdf" and b"%PDF-" in head:
        return "pdf"
    if _OTHER_ARCHIVES.match(head):
        raise refusal("a 7z, RAR or Zstandard archive")
    is_stated_utf16 = _UTF16_MARK.match(head) or "utf-16" in content_type.lower()
    if _is_binary(head) and not is_stated_utf16 and not unmarked_utf16(head):
        raise refusal(f"binary data (sent as {declared})" if declared else "binary data")
    return "text"


def unmarked_utf16(head: bytes) -> str | None:
    """The encoding of what looks binary, but is UTF-16 text without a byte order mark."""
    if not _is_binary(head):
        return None
    import chardet

    encoding = chardet.detect(head)["encoding"]
    if encoding not in ("utf-16-le", "utf-16-be"):
        return None
    # An array of small numbers is valid UTF-16 too.
    return None if _is_binary(head.decode(encoding, "replace").encode()) else encoding


def _is_binary(head: bytes) -> bool:
    return len(_BINARY_BYTE.findall(head)) > max(_MAX_STRAY_BYTES, len(head) * _MAX_BINARY_SHARE)


def is_html(text: str, content_type: str) -> bool:
    declared = media_type(content_type)
    if declared in _HTML_TYPES:
        # The default type of many servers, whatever they send.
        return bool(_MARKUP.search(text)) and not _is_data(text)
    if declared in _VAGUE_TYPES and _HTML_FRAGMENT.match(text):
        return True
    return declared != "text/markdown" and bool(_HTML_DOCUMENT.match(text))


def _is_data(text: str) -> bool:
    """JSON, JSON Lines, or XML that is not XHTML."""
    if _XML_DATA.match(text):
        return not _HTML_DOCUMENT.match(text) and not _HTML_FRAGMENT.match(text)
    return is_json(text) or all(map(is_json, text.strip().split("\n", 2)[:2]))


def is_svg(body: bytes) -> bool:
    return bool(_SVG.match(body[: 4 * SNIFF_BYTES].decode("utf-8-sig", "replace")))


def is_feed(text: str) -> bool:
    return bool(_FEED.match(text))


def is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def refusal(what: str) -> ContentError:
    return ContentError(
        f"The content is {what}, which cannot be read as a page. To work on it, pass its URL in "
        "execute_code's input_files."
    )
