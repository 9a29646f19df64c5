"""Fits the classifiers to `examples.toml` by logistic regression. Run as a module, it writes `weights.json`."""

import json
import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import optimize, special

from crag_assets.retrievers.matrix import indicator, positions
from crag_assets.serving.reading.classifier import (
    HERE,
    SUBJECT,
    WEIGHTS,
    clause_features,
    message_features,
)

L2_PENALTY = 0.1
CAUTION = 1.0
"""Log-odds added for a child being there, since to miss one is the worse mistake."""
_SCALE = 20
_OPENINGS = "honestly | ok so | please | well | today | i think | i guess | right now | oh | also | yeah | um"
_ENDINGS = (
    "tonight | please | for me | right now | this time | today | honestly | if possible | i think | lol"
)
Example = tuple[list[str], str]
"""Words, and their label."""


def examples() -> dict[str, list[Example]]:
    def each(texts: dict[str, str]) -> Iterator[Example]:
        for label, text in texts.items():
            for example in filter(str.strip, re.split(r"[|\n]", text)):
                yield re.findall(r"\w+|\S", example), label

    models = tomllib.loads((HERE / "examples.toml").read_text(encoding="utf-8"))
    return {model: list(each(texts)) for model, texts in models.items()}


def varied(taught: Sequence[Example]) -> Iterator[Example]:
    """Each example, also with idle words before it and after it, so that those come to count for nothing."""
    dice = random.Random(0)
    for words, label in taught:
        opening, ending = (dice.choice(texts.split("|")).split() for texts in (_OPENINGS, _ENDINGS))
        yield from ((words, label), (opening + words, label))
        if words[-1] != "?":
            yield words + ending, label


def features(model: str, words: Sequence[str]) -> list[str]:
    return message_features(words) if model == "intent" else clause_features(words, words.index(SUBJECT))


def fit(model: str, taught: Sequence[Example]) -> dict[str, Any]:
    taught = list(varied(taught))
    rows = [features(model, words) for words, _ in taught]
    names = positions(dict.fromkeys(name for row in rows for name in row))
    labels = positions(dict.fromkeys(label for _, label in taught))
    inputs = indicator(rows, names).astype(np.float64)
    wanted = np.eye(len(labels))[[labels[label] for _, label in taught]]

    def loss(flat: Any) -> tuple[float, Any]:
        weights = flat.reshape(len(names), -1)
        logs = special.log_softmax(inputs @ weights, axis=1)
        slope = inputs.T @ (np.exp(logs) - wanted) + L2_PENALTY * weights
        return L2_PENALTY / 2 * flat @ flat - (logs * wanted).sum(), slope.ravel()

    best = optimize.minimize(loss, np.zeros(len(names) * len(labels)), jac=True, method="L-BFGS-B").x
    weights = best.reshape(len(names), -1)
    if model == "audience":
        weights[names[""], labels["want"]] += CAUTION
    whole = zip(names, np.rint(_SCALE * weights).astype(int).tolist(), strict=True)
    return {"labels": list(labels), "weights": {name: row for name, row in whole if max(map(abs, row)) > 1}}


def fit_all() -> dict[str, Any]:
    taught = examples()
    words = {word for each in taught.values() for example, _ in each for word in example if word.islower()}
    return {model: fit(model, each) for model, each in taught.items()} | {"words": sorted(words)}


if __name__ == "__main__":
    WEIGHTS.write_text(json.dumps(fit_all(), separators=(",", ":")) + "\n", encoding="utf-8")
