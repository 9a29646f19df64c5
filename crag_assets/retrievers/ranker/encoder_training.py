"""Training the dialogue encoder, by sampled softmax."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crag_assets.retrievers.config import RankerConfig
from crag_assets.retrievers.matrix import Floats, softmax, unit_rows
from crag_assets.retrievers.ranker.adam import Adam
from crag_assets.retrievers.ranker.content import TEXTS, Content
from crag_assets.retrievers.ranker.encoder import DialogueEncoder, Network, views
from crag_assets.retrievers.ranker.queries import Examples

HIDDEN = 128
BATCH = 512
NEGATIVES = 2_000
RATE = 0.005
DECAY = 2.0
DROPOUT = 0.25
INPUT_DROPOUT = 0.55
SEEKER_WEIGHT = 0.7
LATER = 0.4
"""The weight of what the rest of a dialogue names, beside what its next turn does."""


@dataclass(frozen=True)
class _Batch:
    traits: sparse.csr_array
    """The views of items, one below the other, and then the items that are scored."""
    terms: sparse.csr_array
    plain: Floats
    labels: sparse.csr_array
    """(turns, items scored), as is the next."""
    named: sparse.csr_array
    offsets: Floats


class Trainer:
    """Trains the encoder's networks. Each call of `train` goes on from where the last one stopped."""

    def __init__(self, content: Content, examples: Examples, config: RankerConfig) -> None:
        self.traits = _traits(content)
        of_items, of_terms, plain = views(examples.queries[:1], examples.is_seeker[:1])
        width = config.dimensions
        inputs = (len(of_items) + len(of_terms)) * width + plain.shape[1]
        self.learners = [
            _Learner(random, self.traits.shape[1], of_terms[0].shape[1], inputs, width)
            for random in np.random.default_rng(config.seed).spawn(config.encoders)
        ]

    def train(self, examples: Examples, epochs: float, pool: Executor) -> DialogueEncoder:
        """The encoder holds good until the next call, which changes its networks."""
        bias = np.log((np.exp(-3 * examples.ages) + 0.1) @ examples.targets + 0.5)
        steps = int(np.ceil(epochs * len(examples) / BATCH))
        batches = self._batches(examples, bias)
        list(pool.map(lambda each: each.train(batches(each.random), steps), self.learners))
        return DialogueEncoder(self.traits, [each.network for each in self.learners], bias)

    def _batches(self, examples: Examples, bias: Floats) -> Callable[[np.random.Generator], Iterator[_Batch]]:
        """A function that draws batches without end, from the random numbers that it is given."""
        of_items, of_terms, plain = views(examples.queries, examples.is_seeker)
        of_traits = [view @ self.traits for view in of_items]
        named = examples.queries.named[:, : len(bias)]
        labels = _labels(examples, named)
        shares = examples.targets.sum(axis=0) ** 0.75
        drawn = np.minimum(1, NEGATIVES * shares / max(shares.sum(), 1))
        labelled = (labels > 0).sum(axis=0) / len(examples)

        def draw(random: np.random.Generator) -> Iterator[_Batch]:
            while True:
                for rows in np.array_split(random.permutation(len(examples)), -(-len(examples) // BATCH)):
                    wanted = labels[rows]
                    scored = random.random(len(drawn)) < drawn
                    scored[wanted.indices] = True
                    columns = scored.nonzero()[0]
                    # A logit is corrected for its item's chance of being here, drawn or as some turn's label.
                    chance = 1 - (1 - drawn[columns]) * (1 - labelled[columns]) ** len(rows)
                    yield _Batch(
                        sparse.vstack(
                            [*(_thinned(view[rows], random) for view in of_traits), self.traits[columns]]
                        ),
                        sparse.vstack([_thinned(view[rows], random) for view in of_terms]),
                        plain[rows],
                        wanted[:, columns],
                        named[rows][:, columns],
                        bias[columns] - np.log(chance).astype(np.float32),
                    )

        return draw


class _Learner:
    """One network in training. It has random numbers of its own, so that several can train at once."""

    def __init__(self, random: np.random.Generator, traits: int, terms: int, inputs: int, width: int) -> None:
        def normal(rows: int, columns: int, spread: float) -> Floats:
            return random.standard_normal((rows, columns), np.float32) * np.float32(spread)

        tables = normal(traits, width, 0.05), normal(terms, width, 0.05)
        layers = normal(inputs, width + HIDDEN, inputs**-0.5), normal(HIDDEN, width, 0.02)
        self.random, self.network = random, Network(*tables, *layers)
        self.tables, self.layers = Adam(tables, DECAY), Adam(layers, DECAY)

    def train(self, batches: Iterator[_Batch], steps: int) -> None:
        for step in range(steps):
            gradients = self._gradients(self.network, next(batches))
            rate = RATE * min(1, 2 * (1 - step / steps))
            self.tables.step(gradients[:2], rate)
            self.layers.step(gradients[2:], rate / 2)

    def _gradients(self, network: Network, batch: _Batch) -> list[Floats]:
        """The gradients of the cross-entropy, in the order of the network's fields."""
        turns, scored = batch.labels.shape
        item_sums, items = np.vsplit(batch.traits @ network.trait_vectors, [batch.traits.shape[0] - scored])
        sums = np.vstack([item_sums, batch.terms @ network.term_vectors])
        inputs = np.hstack([*np.vsplit(sums, len(sums) // turns), batch.plain])
        mask = _mask(inputs.shape, DROPOUT, self.random)
        inputs *= mask
        vectors, hidden = network.forward(inputs)
        logits = vectors @ items.T
        logits += batch.offsets
        logits[batch.named.nonzero()] = -50

        d_logits = softmax(logits)
        d_logits *= batch.labels.sum(axis=1)[:, None]
        cells = batch.labels.tocoo()
        d_logits[cells.coords] -= cells.data
        d_vectors = d_logits @ items
        d_inner = np.hstack([d_vectors, (d_vectors @ network.outer.T) * (hidden > 0)])
        d_inputs = (d_inner @ network.inner.T * mask)[:, : -batch.plain.shape[1]]
        d_items, d_terms = np.vsplit(np.vstack(np.hsplit(d_inputs, len(sums) // turns)), [len(item_sums)])
        return [
            batch.traits.T @ np.vstack([d_items, d_logits.T @ vectors]),
            batch.terms.T @ d_terms,
            inputs.T @ d_inner,
            hidden.T @ d_vectors,
        ]


def _mask(shape: tuple[int, ...], share: float, random: np.random.Generator) -> Floats:
    return (random.random(shape, np.float32) >= share) * np.float32(1 / (1 - share))


def _thinned(view: sparse.csr_array, random: np.random.Generator) -> sparse.csr_array:
    view.data *= _mask(view.data.shape, INPUT_DROPOUT, random)
    view.eliminate_zeros()
    return view


def _labels(examples: Examples, named: sparse.csr_array) -> sparse.csr_array:
    by_dialogue = examples.by_dialogue
    # Capped, since a thread's turns times its items could run to millions.
    in_dialogue = (by_dialogue @ examples.targets).sign()
    in_dialogue = in_dialogue * (in_dialogue.sum(axis=1) <= 300)[:, None]
    later = by_dialogue.T @ in_dialogue
    labels = (1 - LATER) * unit_rows(examples.targets) + LATER * unit_rows(later - later * named, norm=1)
    weights = np.where(examples.is_seeker, SEEKER_WEIGHT, 1) * np.exp(-0.5 * examples.ages)
    labels = sparse.csr_array(labels * weights[:, None], dtype=np.float32)
    labels.eliminate_zeros()
    return labels


def _traits(content: Content) -> sparse.csr_array:
    catalog = content.catalog_size
    texts = [getattr(content, kind) for kind in TEXTS]
    blocks = [
        sparse.eye_array(len(content.item_ids), catalog),
        sparse.csr_array(content.unit_genres),
        _periods(content.years),
        *(text[:, np.flatnonzero((text[:catalog] > 0).sum(axis=0) >= 3)] for text in texts),
    ]
    return sparse.hstack(blocks, format="csr", dtype=np.float32)


def _periods(years: Floats) -> sparse.csr_array:
    """Each year is shared between the two knots around it. They lie closer in recent times."""
    known = ~np.isnan(years)
    knots = np.unique(np.quantile(years[known], np.linspace(0, 1, 16) ** 0.6)) if known.any() else np.zeros(1)
    shares = [np.interp(np.nan_to_num(years), knots, peak) * known for peak in np.eye(len(knots))]
    return sparse.csr_array(np.column_stack(shares))
