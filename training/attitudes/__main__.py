"""Rewrites the attitude reader's weights from the ReDial files in a folder, in about three minutes.

uv run --extra baselines --group training python -m training.attitudes FOLDER
"""

import random
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch
import wordfreq
from vaderSentiment.vaderSentiment import NEGATE, SentimentIntensityAnalyzer

from crag_assets.linking.attitude import WEIGHTS
from crag_assets.linking.attitude_scores import REDIAL_FILES
from crag_assets.linking.windows import OTHER, REPLY, TARGET, Window, windows, words_in
from training.attitudes.forms import form_examples
from training.attitudes.network import Network
from training.attitudes.written import GRAMMAR_WORDS, WORD_KINDS, Example, Writer

_WRITTEN = 140_000
_FORM_WEIGHT, _DISLIKE_WEIGHT = 2.0, 4.0
"""Beside a written example's 1. The forms have some fifteen likes to each dislike."""
_LEAST_COUNT = 20
_UNFAVOURABLE = ("bad", "junk", "flop", "hated", "hate", "bored", "bores", "sucked", "worst", "badly", "ugh")
_CONTRARY = {"no", "not", "never", "nothing", "too", "but", "except", "without", "less", "nor", "nah"}


def word_kinds() -> dict[str, str]:
    """The grammar's kinds, and for other words VADER's valence, rounded to four levels."""
    kinds = {
        word: f"valence {np.digitize(valence, (-2, 0, 2))}"
        for word, valence in SentimentIntensityAnalyzer().lexicon.items()
        if abs(valence) >= 1 and words_in(word) == [word] and word not in ("no", "like")
    }
    kinds |= {word: "negation" for word in NEGATE if word.endswith("nt") and word.isalpha()}
    return kinds | {word: kind for kind, words in WORD_KINDS.items() for word in words}


def filler_words() -> list[str]:
    """A sample of English in which rare words are less rare, as they are in talk of plots and people."""
    verdicts = {word for kind in _UNFAVOURABLE for word in WORD_KINDS[kind]}
    shares = {
        word: share**0.75
        for word, share in wordfreq.get_frequency_dict("en", "small").items()
        if word.isalpha() and word not in verdicts | _CONTRARY
    }
    return random.Random(0).choices([*shares], [*shares.values()], k=300_000)


def unfavourable_words(kinds: Mapping[str, str]) -> set[str]:
    return {word for word, kind in kinds.items() if kind in _UNFAVOURABLE}


def warning_words(seen: Sequence[Window], fits: np.ndarray, kinds: Mapping[str, str]) -> set[str]:
    """Negations, and words whose windows are dislikes more often than not, such as the parts of idioms."""
    counts = Counter(word for window in seen for word in set(window.words))
    against = Counter(word for window in compress(seen, fits.argmax(1) < 2) for word in set(window.words))
    learned = {word for word, count in against.items() if count >= max(_LEAST_COUNT, counts[word] / 2)}
    return learned | _CONTRARY | {word for word, kind in kinds.items() if kind == "negation"}


def train(real: Sequence[Example], file: Path) -> None:
    written = list(Writer(filler_words(), seed=0).examples(_WRITTEN))
    seen, fits, weights = [], [], []
    for examples, usual, of_dislike in (real, _FORM_WEIGHT, _DISLIKE_WEIGHT), (written, 1, 1):
        for example in examples:
            for window, fit in zip(windows(example.passage, example.reply), example.fits, strict=True):
                if fit:
                    seen.append(window)
                    fits.append(fit)
                    weights.append(of_dislike if fit[0] == 1 else usual)
    counts, kinds = Counter(word for window in seen for word in window.words), word_kinds()
    # A word that only filler holds would learn that it means nothing.
    spoken = Counter(
        word for each in real for said in (each.passage, each.reply) if said for word in words_in(said.text)
    )
    meant = {TARGET, OTHER, REPLY, *GRAMMAR_WORDS, *(word for word, count in spoken.items() if count >= 5)}
    known = [word for word, count in counts.most_common() if count >= _LEAST_COUNT and word in meant]
    torch.manual_seed(0)
    network = Network(known, kinds)
    network.fit(seen, np.array(fits, np.float32), np.array(weights, np.float32))
    unfavourable = unfavourable_words(kinds)
    network.save(file, unfavourable, unfavourable | warning_words(seen, np.array(fits), kinds))


if __name__ == "__main__":
    torch.set_num_threads(1)
    train(list(form_examples([Path(sys.argv[1]) / name for name in REDIAL_FILES])), WEIGHTS)
