"""`python -m training.attitudes FOLDER` rewrites the reader's weights from the ReDial files in the folder."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from vaderSentiment.vaderSentiment import NEGATE, SentimentIntensityAnalyzer

from crag_assets.linking.attitude import WEIGHTS
from crag_assets.linking.attitude_scores import REDIAL_FILES
from crag_assets.linking.windows import windows, words_in
from training.attitudes.forms import form_examples
from training.attitudes.network import Network
from training.attitudes.written import WORD_KINDS, Example, Writer

_WRITTEN = 120_000
_FORM_WEIGHT, _DISLIKE_WEIGHT = 1.5, 3.0
"""Beside a written example's 1. The forms have some fifteen likes to each dislike."""
_LEAST_COUNT = 15


def word_kinds() -> dict[str, str]:
    """The grammar's kinds, and for other words VADER's valence, rounded to four levels."""
    kinds = {
        word: f"valence {np.digitize(valence, (-2, 0, 2))}"
        for word, valence in SentimentIntensityAnalyzer().lexicon.items()
        if abs(valence) >= 1 and words_in(word) == [word] and word not in ("no", "like")
    }
    kinds |= {word: "negation" for word in NEGATE if word.endswith("nt") and word.isalpha()}
    return kinds | {word: kind for kind, words in WORD_KINDS.items() for word in words}


def train(real: Sequence[Example]) -> Network:
    kinds = word_kinds()
    common = Counter(word for each in real for word in words_in(each.passage.text) if word.isalpha())
    small = ["a", "the", "of", "to", "in", "his", "her", "who", "and", "with", "gets", "is"] * 150
    listed = {word for words in WORD_KINDS.values() for word in words}
    filler = [word for word, _ in common.most_common(4000)[200:] if word not in listed] + small
    written = list(Writer(filler, seed=0).examples(_WRITTEN))

    seen, fits, weights = [], [], []
    for examples, usual, of_dislike in (real, _FORM_WEIGHT, _DISLIKE_WEIGHT), (written, 1, 1):
        for example in examples:
            for window, fit in zip(windows(example.passage, example.reply), example.fits, strict=True):
                if fit:
                    seen.append(window)
                    fits.append(fit)
                    weights.append(of_dislike if fit[0] == 1 else usual)
    counts = Counter(word for window in seen for word in window.words)
    known = [word for word, count in counts.most_common() if count >= _LEAST_COUNT]
    torch.manual_seed(0)
    network = Network(known, kinds)
    network.fit(seen, np.array(fits, np.float32), np.array(weights, np.float32))
    return network


if __name__ == "__main__":
    torch.set_num_threads(1)
    train(list(form_examples([Path(sys.argv[1]) / name for name in REDIAL_FILES]))).save(WEIGHTS)
