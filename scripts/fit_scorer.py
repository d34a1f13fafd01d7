"""Fits the scorer of blocks, prints its cross-validated scores, and writes scorer.json.

    uv run --with lightgbm --with scikit-learn scripts/fit_scorer.py FOLDER...

A folder holds NAME.html.gz for each page, and truth.json.gz with {NAME: {url, type, main_content}}.
The committed weights were fitted on 690 pages from the dev split of Murrough Foley's Web Content
Extraction Benchmark (CC BY 4.0): https://github.com/Murrough-Foley/web-content-extraction-benchmark
and on 40 pages of Zyte's article extraction benchmark (MIT), whose truth.json has {NAME: {url,
articleBody}}: https://github.com/scrapinghub/article-extraction-benchmark
"""

from __future__ import annotations

import gzip
import json
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import lightgbm
import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge

from mcp_search_exec.fetch.worker.readers.html import dom, scorer, selection
from mcp_search_exec.fetch.worker.readers.html.blocks import Box, Layout
from mcp_search_exec.fetch.worker.readers.html.features import Columns, Features, inline_names
from mcp_search_exec.fetch.worker.readers.html.metadata import read_metadata
from mcp_search_exec.fetch.worker.readers.html.regions import drop_navigation

NEWS = "news (Zyte)"
NEWS_WEIGHT = 8  # There are few such pages, and they are a common thing to fetch.
FOLDS = 4
MIN_SITES = 12  # a rarer word would describe a site, not a kind of block
TREES = {"first": 70, "second": 60}
BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.1,
    "num_leaves": 28,
    "max_depth": 7,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.25,
    "lambda_l2": 100,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


@dataclass
class Example:
    site: str
    kind: str
    layout: Layout
    features: Features
    truth: list[str]

    @property
    def fold(self) -> int:
        """Pages of one site share a fold, so that each is scored as a new site's would be."""
        return zlib.crc32(self.site.encode()) % FOLDS


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def load(folder: Path) -> Iterable[Example]:
    [path] = folder.glob("truth.json*")
    truths = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    for name, page in json.loads(truths).items():
        source = gzip.decompress((folder / f"{name}.html.gz").read_bytes())
        if (root := dom.parse(source.decode(errors="replace"))) is None:
            continue
        metadata = read_metadata(root, page["url"])
        dom.tidy(root, page["url"])
        drop_navigation(dom.body_of(root))
        layout = Layout(dom.body_of(root))
        if layout.blocks:
            site = (urlsplit(page["url"]).hostname or name).removeprefix("www.")
            truth = words_of(page.get("main_content", page.get("articleBody")))
            yield Example(site, page.get("type", NEWS), layout, Features(layout, metadata), truth)


def label(example: Example) -> tuple[list[float], list[float]]:
    """For each block, the share of its words in a true run of three, and its weight."""
    blocks = [words_of(block.text) for block in example.layout.blocks]
    page = [word for block in blocks for word in block]

    def runs(words: list[str]) -> list[tuple[str, ...]]:
        return list(zip(words, words[1:], words[2:], strict=False))

    true, present = Counter(runs(example.truth)), Counter(runs(page))
    # Text that the page repeats is only as true as the truth repeats it.
    found = [0, 0, *(min(1, true[run] / present[run]) for run in runs(page)), 0, 0]
    shares, at = [], 0
    for block in blocks:
        covered = [max(found[word : word + 3]) for word in range(at, at + len(block))]
        shares.append(sum(covered) / (len(block) or 1))
        at += len(block)
    # Each page counts alike in the score, however long it is.
    weight = (NEWS_WEIGHT if example.kind == NEWS else 1) / (len(example.truth) + 100) ** 0.8
    return shares, [weight * len(block) ** 0.8 for block in blocks]


def name_cues(example: Example, known: set[str]) -> Iterable[dict[str, float]]:
    faded: dict[Box | None, dict[str, float]] = {None: {}}
    for box, names in example.features.names():
        above = faded[box.parent].items()
        faded[box] = {name: count * scorer.FADING for name, count in above if count > 0.05}
        for name in names & known:
            faded[box][name] = faded[box].get(name, 0) + 1
    for block in example.layout.blocks:
        cues = dict(faded[block.box])
        for name in inline_names(block) & known:
            cues[name] = cues.get(name, 0) + 1
        yield cues


def word_cues(example: Example, known: set[str]) -> Iterable[dict[str, float]]:
    return (dict.fromkeys(known.intersection(words), 1.0) for words in example.features.words)


class Fitting:
    """Each stage is fitted on scores that the stage before gave to pages it had not seen."""

    def __init__(self, examples: list[Example]) -> None:
        self.examples = examples
        labels, weights = map(np.concatenate, zip(*map(label, examples), strict=True))
        self.labels, self.weights = labels, weights / weights.mean()
        counts = [len(example.layout.blocks) for example in examples]
        self.folds = np.repeat([example.fold for example in examples], counts)
        self.ends = np.cumsum(counts)[:-1]

    def common(self, words: Callable[[Example], Iterable[str]], min_sites: int) -> set[str]:
        used = {(example.site, word) for example in self.examples for word in words(example)}
        return {word for word, n in Counter(word for _, word in used).items() if n >= min_sites}

    def weigh(self, cues: Iterable[dict[str, float]]) -> list[dict[str, float]]:
        """Weights fitted without each fold in turn, and last with all."""
        vectorizer = DictVectorizer()
        matrix = vectorizer.fit_transform(cues)
        fitted = []
        for fold in range(FOLDS + 1):
            rows = self.folds != fold
            ridge = Ridge(alpha=1000, solver="sparse_cg", tol=0.003)
            ridge.fit(matrix[rows], self.labels[rows], self.weights[rows])
            pairs = zip(vectorizer.feature_names_, ridge.coef_.round(3).tolist(), strict=True)
            fitted.append({word: weight for word, weight in pairs if abs(weight) >= 0.005})
        return fitted

    def boost(
        self, inputs: list[str], matrix: np.ndarray, trees: int
    ) -> tuple[dict[str, Any], list[list[float]]]:
        """Trees fitted on all pages, and each page's scores from trees fitted without it."""
        data = lightgbm.Dataset(matrix, self.labels, weight=self.weights, params=BOOSTING)
        chances = np.zeros(len(matrix))
        for fold in range(FOLDS):
            others = data.subset(np.flatnonzero(self.folds != fold).tolist())
            booster = lightgbm.train(BOOSTING, others, trees)
            chances[self.folds == fold] = booster.predict(matrix[self.folds == fold], num_threads=1)
        dumped = lightgbm.train(BOOSTING, data, trees).dump_model()["tree_info"]
        model = {"inputs": inputs, "trees": [compact(tree["tree_structure"]) for tree in dumped]}
        return model, [part.tolist() for part in np.split(chances, self.ends)]


def compact(node: dict[str, Any]) -> scorer.Tree:
    if "leaf_value" in node:
        return round(float(node["leaf_value"]), 3)
    branches = compact(node["left_child"]), compact(node["right_child"])
    return [node["split_feature"], float(f"{node['threshold']:.5g}"), *branches]


def stack(pages: Iterable[Columns]) -> tuple[list[str], np.ndarray]:
    parts = [(list(page), np.array(list(page.values()), np.float32).T) for page in pages]
    return parts[0][0], np.concatenate([matrix for _, matrix in parts])


def report(examples: list[Example], chances: Sequence[Sequence[float]]) -> None:
    scores = defaultdict(list)
    for example, page in zip(examples, chances, strict=True):
        chosen = selection.choose(example.layout, example.features.story, page)
        kept = zip(example.layout.blocks, chosen, strict=True)
        found = Counter(words_of(" ".join(block.text for block, keep in kept if keep)))
        common = (found & Counter(example.truth)).total()
        given, true = found.total() or 1, len(example.truth) or 1
        for kind in [NEWS] if example.kind == NEWS else [example.kind, "all of WCXB"]:
            scores[kind].append((common / given, common / true, 2 * common / (given + true)))
    print("Precision, recall and F1 of words, on unseen sites:")
    for kind, rows in sorted(scores.items()):
        print(f"  {kind:14}", *(f"{mean:.3f}" for mean in np.mean(rows, axis=0)), flush=True)


def fit(examples: list[Example]) -> tuple[dict[str, Any], list[list[float]]]:
    fitting = Fitting(examples)
    known = fitting.common(lambda one: (n for _, ns in one.features.names() for n in ns), MIN_SITES)
    names = fitting.weigh(cues for one in examples for cues in name_cues(one, known))
    known = fitting.common(lambda one: (w for ws in one.features.words for w in ws), 3 * MIN_SITES)
    words = fitting.weigh(cues for one in examples for cues in word_cues(one, known))
    inputs, matrix = stack(
        one.features.measures() | scorer.cues(one.features, names[one.fold], words[one.fold])
        for one in examples
    )
    first, chances = fitting.boost(inputs, matrix, TREES["first"])
    more, verdicts = stack(map(scorer.verdicts, (one.features for one in examples), chances))
    second, chances = fitting.boost(inputs + more, np.hstack([matrix, verdicts]), TREES["second"])
    return {"names": names[-1], "words": words[-1], "first": first, "second": second}, chances


def write(model: dict[str, Any]) -> None:
    credit = (
        "Fitted by scripts/fit_scorer.py on WCXB, by Murrough Foley (CC BY 4.0), and on Zyte's "
        "article extraction benchmark (MIT)."
    )
    text = json.dumps({"credit": credit, **model}, separators=(",", ":"), ensure_ascii=False)
    lines = re.sub(r'(?<=\]\]\],)(?=\[)|(?<=[}"\]],)(?="\w+":[{\[])', "\n", text)
    Path(scorer.__file__).with_suffix(".json").write_text(lines + "\n", encoding="utf-8")


if __name__ == "__main__":
    pages = [page for folder in sys.argv[1:] for page in load(Path(folder))]
    fitted_model, held_out = fit(pages)
    write(fitted_model)
    report(pages, held_out)
