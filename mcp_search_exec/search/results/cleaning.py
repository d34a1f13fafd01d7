"""Turns a provider's text into one plain line that is safe to show a model."""

from __future__ import annotations

import html
import re
from collections.abc import Collection
from urllib.parse import quote, quote_plus

from ...text import scrub, shorten
from .excerpts import best_parts

_MAX_RAW_CHARS = 6000
_MAX_SEARCHED_CHARS = 100_000
_MAX_REASON_CHARS = 300
# A shorter "secret" is a placeholder, and hiding it would blank out ordinary words.
_MIN_SECRET_CHARS = 6

_HIDDEN_HTML = re.compile(r"<(script|style)\b[^<>]*>[^<]*</\1>|<!--[^<>]*-->", re.IGNORECASE)
_TAG = re.compile(r"<(/?)([a-z][a-z\d]*)(\s+[\w-]+=[^<>]*+)?\s*/?>", re.IGNORECASE)
_EMPHASIS_TAGS = {"b", "strong", "em", "mark", "wbr"}
_INLINE_TAGS = {*_EMPHASIS_TAGS, "a", "i", "u", "span", "code", "font", "sub", "sup", "small"}
# Unmarked, 10 to the 6th would read 106.
_POWER = re.compile(r"<sup>([-+\u2212]?\d+|[a-z])</sup>", re.IGNORECASE)
_TAG_AS_TOPIC = re.compile(r":| (?:tag|element)")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z][a-zA-Z\d]{1,30});")
# Narrow on purpose: `2**8`, `**kwargs`, `C# 12` and `handlers[i](x)` are not Markdown.
_MARKDOWN = [
    (re.compile(pattern, re.ASCII | re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"!\[[^\[\]]*\]\([^()\s]*\)", ""),
        (r"\[([^\[\]]*)\]\((?:https?://|[/#])(?:[^()]|\([^()]*\))*\)", r"\1"),
        (r"(?<![\w*)])\*\*(?![\s*])([^*\n]+)(?<![\s(])\*\*(?!\w)", r"\1"),
        (r"(?:^ *|(?<=[.!?] ))#{1,6} |(?<=\s)#{2,6} |```(?:\w+$)?", ""),
    )
]
# Controls, and characters that reorder or hide text. Joiners stay: scripts and emoji need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ufeff\ue000\ue001\U000e0000-\U000e007f]"
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=[。！？])")
_LINK = re.compile(r"(?:https?://|www\.)\S+")
_INVITATION = re.compile(
    r"\b(?:pay(?:ing|ments?)?|paid|buy|purchas\w+|upgrad\w+|subscri\w+|billing"
    r"|pricing|checkout|sign(?:ing)?[ -]?up|register|top[ -]?up|x402|credits?|get (?:an?|more|your)"
    r"|create an? (?:\w+ )?account|contact sales)\b|充值|购买|注册|升级|付费",
    re.IGNORECASE,
)


def one_line(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", scrub(text)).split())


class Cleaner:
    """Cleans what one provider sends, and hides its secrets wherever it echoes them."""

    def __init__(self, secrets: Collection[str]) -> None:
        forms = {
            form
            for secret in secrets
            if len(secret) >= _MIN_SECRET_CHARS
            for form in (secret, quote(secret), quote_plus(secret))
        }
        self._secrets = sorted(forms, key=len, reverse=True)

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text

    def text(self, raw: object, max_chars: int) -> str:
        """Without HTML, Markdown, entities or line breaks. What is not text becomes empty."""
        if isinstance(raw, bool) or not isinstance(raw, str | int | float):
            return ""
        text = self.redact(str(raw))[:_MAX_RAW_CHARS]
        if "<" in text:
            text = _POWER.sub(r"^\1", text)
            text = _without_tags(_HIDDEN_HTML.sub(" ", text))
        for pattern, replacement in _MARKDOWN:
            text = pattern.sub(replacement, text)
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        return shorten(self.redact(one_line(text)), max_chars)

    def excerpt(self, raw: object, query: str) -> str:
        """Like `text`, but what is kept of a long text is what matches the query."""
        if isinstance(raw, str):
            raw = best_parts(self.redact(raw)[:_MAX_SEARCHED_CHARS], query, _MAX_RAW_CHARS)
        return self.text(raw, _MAX_RAW_CHARS)

    def reason(self, raw: str) -> str:
        """A failure's explanation, less links, and sentences that invite one to pay or sign up."""
        sentences = _SENTENCE_END.split(self.text(raw, _MAX_RAW_CHARS))
        kept = " ".join(sentence for sentence in sentences if not _INVITATION.search(sentence))
        return shorten(_LINK.sub("[link]", kept).rstrip(". "), _MAX_REASON_CHARS)


def _without_tags(text: str) -> str:
    """Drop markup, but keep `vector<int>` and `the <div> element`, which only look like it."""
    closed = {name.lower() for slash, name, _ in _TAG.findall(text) if slash}

    def replace(tag: re.Match[str]) -> str:
        name = tag[2].lower()
        # In lower case only: `List<B>` is a type.
        stray = tag[2] in (*_EMPHASIS_TAGS, "br", "hr") and not _TAG_AS_TOPIC.match(text, tag.end())
        if name in closed or stray or (tag[3] and tag[2].islower()):
            return "" if name in _INLINE_TAGS else " "
        return tag[0]

    return _TAG.sub(replace, text)
