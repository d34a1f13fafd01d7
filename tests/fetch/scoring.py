"""The article extraction benchmark's score: F1 over runs of four words."""

import re
from collections import Counter
from statistics import mean

from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def visible_text(markdown):
    parts = []
    for block in MARKDOWN.parse(markdown):
        for token in block.children or [block]:
            if token.type in ("text", "code_inline", "fence", "code_block"):
                parts.append(token.content)
            elif token.type.endswith("break"):
                parts.append(" ")
        parts.append("\n")
    return "".join(parts)


def shingles(text):
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(len(words) - 3, bool(words))))


def precision_and_recall(markdown, truth):
    predicted, true = shingles(visible_text(markdown)), shingles(truth)
    common = (predicted & true).total()
    return common / max(1, predicted.total()), common / true.total()


def f1(pairs):
    precision, recall = map(
        mean, zip(*(precision_and_recall(*pair) for pair in pairs), strict=True)
    )
    return 2 * precision * recall / (precision + recall)
