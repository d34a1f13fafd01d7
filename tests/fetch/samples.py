"""Synthetic pages."""

import random

_WORDS = "river stone market winter garden signal paper engine harbour letter window forest"


def prose(seed, words=60):
    rng = random.Random(seed)
    return " ".join(rng.choices(_WORDS.split(), k=words)).capitalize() + "."


def paragraphs(count, seed=0):
    return "\n".join(f"<p>{prose(f'{seed}-{number}')}</p>" for number in range(count))


def article(content, title="A title", head=""):
    """A page with a menu and a footer around the content."""
    menu = "".join(f'<li><a href="/menu/{number}">Menu item {number}</a>' for number in range(8))
    return (
        f"<!doctype html>\n<html><head><title>{title}</title>{head}</head>\n<body>"
        f"<nav><ul>{menu}</ul></nav>\n<article>{content}</article>\n"
        "<footer>Copyright notice</footer></body></html>"
    )


def pdf(*pages):
    """A PDF with one line of text on each page."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for line in pages:
        stream = f"BT /F1 12 Tf 72 700 Td ({line}) Tj ET"
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F1 3 0 R>>>>"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()
