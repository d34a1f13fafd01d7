"""Fonts that draw symbols in place of letters. In Symbol, "mg" is seen as "μg"."""

from __future__ import annotations

import re
from functools import lru_cache

# Windows also gives the characters of such fonts these private codes: U+F000 plus the usual one.
PRIVATE_CODES = re.compile("[\uf020-\uf0ff]")

_UNKNOWN = "\ufffd"
_SYMBOL = {
    **dict(enumerate(" !∀#∃%&∋()∗+,−./0123456789:;<=>?", 0x20)),
    **dict(enumerate("≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_", 0x40)),
    **dict(enumerate("‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x60)),
    **dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵", 0xA0)),
    **dict(enumerate("ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓", 0xC0)),
    **dict(enumerate("◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\ufffd⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭", 0xE0)),
}
# Of the picture fonts, only what carries meaning in documents: ticks, boxes, arrows and bullets.
_WINGDINGS = {
    **dict(zip(b'"(*CDJKLlnopqruvx', "✂☎✉👍👎☺😐☹●■☐☐☐☐◆❖☒", strict=True)),
    **dict(zip(b"\x9f\xa1\xa4\xa7\xa8\xab\xd8\xf0", "•○◉▪☐★➢⇨", strict=True)),
    **dict(enumerate("⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿", 0x80)),
    **dict(enumerate("←→↑↓↖↗↙↘←→↑↓↖↗↙↘", 0xDF)),
    **dict(enumerate("✗✓☒☑", 0xFB)),
}
_FONTS = {
    "symbol": _SYMBOL,
    "symbolmt": _SYMBOL,
    "wingdings": _WINGDINGS,
    "wingdings2": dict(zip(b"OPQRST\x97\x98\x99\xa3", "✗✓☒☑☒☒●●○☐", strict=True)),
    "wingdings3": dict(zip(b"pqtu", "▲▼◀▶", strict=True)),
    "webdings": dict(zip(b"3456acgnr", "◀▶▲▼✓☐■●✗", strict=True)),
    "marlett": dict(zip(b"abr", "✓✓✗", strict=True)),
    "zapfdingbats": dict(zip(b"345678Hlno", "✓✔✕✖✗✘★●■☐", strict=True)),
}


def is_symbol_font(font: str) -> bool:
    return _table(font) is not None


def in_font(text: str, font: str) -> str:
    """The text as this font draws it. A symbol that is not known becomes U+FFFD."""
    table = _table(font)
    if table is None:
        return text

    def drawn(char: str) -> str:
        is_coded = (char <= "\xff" and not char.isspace()) or PRIVATE_CODES.match(char)
        return table.get(ord(char) & 0xFF, _UNKNOWN) if is_coded else char

    return "".join(map(drawn, text.replace("\uf020", " ")))


@lru_cache(maxsize=256)
def _table(font: str) -> dict[int, str] | None:
    # A PDF names a font like "ABCDEF+Wingdings-Regular".
    return _FONTS.get(re.sub(r"^[a-z]{6}\+|[-,].*|[ '\"]", "", font.lower()))
