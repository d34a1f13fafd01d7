"""Sitemaps, as lists of addresses."""

from __future__ import annotations

import re
import zlib
from contextlib import suppress
from dataclasses import replace

from ...page import Extracted
from . import text
from .failures import too_large
from .source import Source

_MAX_BYTES = 50 << 20  # the protocol's own limit
_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->)*+<(\w+:)?(urlset|sitemapindex)[\s>]", re.DOTALL)


def accepts(source: Source) -> bool:
    if source.kind == "compressed":
        return bool(_ROOT.match(_gunzip(source.body, 4096).decode("utf-8-sig", "replace")))
    return source.kind == "text" and not source.raw and bool(_ROOT.match(source.text))


def read(source: Source) -> Extracted:
    from lxml import etree

    if source.kind == "compressed":
        source = replace(source, body=_gunzip(source.body, _MAX_BYTES + 1), content_type="")
        if len(source.body) > _MAX_BYTES:
            raise too_large("sitemap")
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False)
    try:
        root = etree.fromstring(source.text.strip().encode(), parser)
    except etree.XMLSyntaxError:
        return replace(
            text.read(source), notes=["The sitemap's XML is faulty; this is its source."]
        )
    lines = []
    for entry in root.iterchildren("{*}url", "{*}sitemap"):
        address, changed = (
            entry.findtext(f"{{*}}{name}", "").strip() for name in ("loc", "lastmod")
        )
        lines.append(" ".join(f"- {address} {changed and f'({changed})'}".split()))
    kind = "sitemaps" if str(root.tag).endswith("index") else "pages"
    note = f"This is a sitemap of {len(lines):,} {kind}, with the dates of their last changes."
    return Extracted("\n".join(lines), notes=[f"{note} raw=true gives all its fields."])


def _gunzip(body: bytes, most: int) -> bytes:
    with suppress(zlib.error):
        return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, most)
    return b""
