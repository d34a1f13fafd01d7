"""Prepares an EPUB book, whose chapters get their look from style sheets."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from html.entities import name2codepoint

from .marks import RISES, WHITE, Edits, Look, as_description
from .package import Element, Package, descendants, number, remove, tag_of
from .styled_trees import mark_within

_RULE = re.compile(r"([^{}]*+)\{([^{}]*+)\}")
_SIMPLE_SELECTOR = re.compile(r"(\w*)([.#][\w-]+)?")
_COMMENT_OR_MEDIA = re.compile(r"/\*.*?\*/|@media[^{]*+\{(?:[^{}]*+\{[^{}]*+\})*+\s*\}", re.DOTALL)
_ENTITY = re.compile(rb"&(\w{2,8});")
_TAG_STYLES = {"sup": "vertical-align:super", "sub": "vertical-align:sub"}
_COLOURS = {"white": WHITE, "#fff": WHITE, "black": "000000", "#000": "000000"}


def prepare(package: Package, edits: Edits) -> None:
    shared = _rules("".join(package[n].decode(errors="replace") for n in package.named(r".*\.css")))
    for name in package.named(r".*\.x?html?"):
        chapter = package[name]
        rules = shared
        if b"<style" in chapter:
            own = b"".join(re.findall(rb"<style[^>]*>([^<]*)", chapter)).decode(errors="replace")
            rules = shared + _rules(own)
        signs = [b"<su", b"<rt", b"style=", b" hidden", b" alt="]
        signs += (key.lstrip(".#").encode() for _, key, style in rules if _is_unusual(style))
        if not any(sign in chapter for sign in signs):
            continue
        # Chapters may use HTML's named characters, which XML does not know.
        package[name] = _ENTITY.sub(_numbered_entity, chapter)
        was_damaged = package.is_damaged
        with package.editing(name) as root:
            _mark_chapter(root, rules)
        if package.is_damaged and not was_damaged:  # anydoc can still read it.
            package.is_damaged = False
            edits.notes.append("A chapter's markup is faulty: raised or hidden text is not marked.")


def _numbered_entity(found: re.Match[bytes]) -> bytes:
    code = name2codepoint.get(found[1].decode())
    return b"&#%d;" % code if code else found[0]


def _rules(css: str) -> list[tuple[str, str, str]]:
    """Each rule's tag, its class or id or else its tag again, and its declarations."""
    return [
        (found[1], found[2] or found[1], declarations)
        for selectors, declarations in _RULE.findall(_COMMENT_OR_MEDIA.sub("", css))
        for selector in selectors.rpartition(";")[2].split(",")
        if (found := _SIMPLE_SELECTOR.fullmatch(selector.strip())) and found[0]
    ]


def _mark_chapter(root: Element, rules: list[tuple[str, str, str]]) -> None:
    @cache
    def from_rules(tag: str, classes: str, name: str) -> str:
        keys = {tag, f"#{name}", *(f".{each}" for each in classes.split())}
        matching = (style for own, key, style in rules if key in keys and own in ("", tag))
        return ";".join([_TAG_STYLES.get(tag, ""), *matching])

    def style_of(element: Element) -> str:
        get = element.get
        ruled = from_rules(tag_of(element), get("class", ""), get("id", ""))
        return f"{ruled};{get('style', '')}" + ";visibility:hidden" * (get("hidden") is not None)

    for reading in descendants(root, "rt", "rp"):
        remove(reading)
    for image in descendants(root, "img"):
        image.set("alt", as_description(image.get("alt", "")))
    for body in descendants(root, "body"):
        unusual = [each for each in body.iter("{*}*") if _is_unusual(style_of(each))]
        mark_within(unusual, lambda look, element: _restyled(look, style_of(element)))


def _is_unusual(style: str) -> bool:
    return len(style) > 1 and not _restyled(Look(), style).is_plain


@lru_cache(maxsize=1024)
def _restyled(look: Look, style: str) -> Look:
    for declaration in style.lower().split(";"):
        name, _, value = (part.strip() for part in declaration.partition(":"))
        value = value.removesuffix("!important").strip()
        match name, value:
            case ("display", "none") | ("visibility", "hidden") | ("color", "transparent"):
                look = look._replace(is_hidden=True)
            case "opacity", _ if not number(value, 1):
                look = look._replace(is_hidden=True)
            case "vertical-align", _ if value in RISES or value.endswith("%"):
                look = look._replace(rise=RISES.get(value) or (number(value) > 20))
            case "font-size", _ if value.endswith(("px", "pt")) or not number(value, 1):
                look = look._replace(points=number(value, 10))
            case "font-family", _:
                look = look._replace(font=value.partition(",")[0])
            case "color", _:
                look = look._replace(colour=_COLOURS.get(value, value.removeprefix("#")))
            case "background" | "background-color" | "background-image", _ if (
                value != "transparent"
            ):
                look = look._replace(backdrop=_COLOURS.get(value, value.removeprefix("#")))
    return look
