"""Gives each block its chance of being main content.

Weights for the words of a block's markup and text give it cues. One set of decision trees judges
it by those and by its measures. A second set judges again, knowing how the first judged the blocks
around it. `scripts/fit_scorer.py` fits them all and writes scorer.json.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

from .blocks import Box
from .features import Columns, Features, inline_names

# A leaf's value, or [column, threshold, tree for values up to it, tree for the others].
Tree: TypeAlias = "float | list[Any]"
Weights = Mapping[str, float]

# How much a name counts for a block, for each box between them.
FADING = 0.8


def score(features: Features) -> list[float]:
    names, words, first, second = _fitted_model()
    columns = features.measures() | cues(features, names, words)
    return second.judge(columns | verdicts(features, first.judge(columns)))


def cues(features: Features, names: Weights, words: Weights) -> Columns:
    faded: dict[Box | None, float] = {None: 0}
    worst: dict[Box | None, float] = {None: 0}
    own: dict[Box, float] = {}
    for box, found in features.names():
        own[box] = weight = _weigh(found, names)
        faded[box] = weight + FADING * faded[box.parent]
        worst[box] = min(weight, worst[box.parent])
    blocks = features.blocks
    inline = [_weigh(inline_names(block), names) for block in blocks]
    by_names = [faded[block.box] + extra for block, extra in zip(blocks, inline, strict=True)]
    by_words = [_weigh(set(found), words) for found in features.words]
    return {
        "names": by_names,
        "own names": [own[block.box] for block in blocks],
        "inline names": inline,
        "worst names": [worst[block.box] for block in blocks],
        "words": by_words,
        **features.around("words", by_words),
    }


def verdicts(features: Features, chances: Sequence[float]) -> Columns:
    around = features.around("chance", chances)
    return {"chance": chances, **around, **features.shares("chance", chances)}


class _Forest:
    """Decision trees, compiled to one expression: that is three times as fast as walking them."""

    def __init__(self, inputs: Sequence[str], trees: Sequence[Tree]) -> None:
        odds = " + ".join(map(_expression, trees))
        used = sorted(set(re.findall(r"c\d+", odds)))
        self._inputs = [inputs[int(name[1:])] for name in used]
        self._odds = eval(f"lambda {', '.join(used)}: {odds}", {})

    def judge(self, columns: Columns) -> list[float]:
        # Python compares two floats much faster than a float with an integer.
        inputs = (map(float, columns[name]) for name in self._inputs)
        return [1 / (1 + math.exp(-odds)) for odds in map(self._odds, *inputs)]


def _expression(tree: Tree) -> str:
    """Only numbers from the model enter it."""
    if not isinstance(tree, list):
        return f"{float(tree)}"
    column, threshold, low, high = tree
    test = f"c{int(column)} <= {float(threshold)}"
    return f"({_expression(low)} if {test} else {_expression(high)})"


def _weigh(found: Iterable[str], weights: Weights) -> float:
    # A set's order differs between processes, and only an exact sum does not depend on it.
    return math.fsum([weights[word] for word in found if word in weights])


@cache
def _fitted_model() -> tuple[Weights, Weights, _Forest, _Forest]:
    model = json.loads((files(__package__) / "scorer.json").read_bytes())
    return model["names"], model["words"], _Forest(**model["first"]), _Forest(**model["second"])
