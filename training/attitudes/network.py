"""The reader's network in PyTorch, its training, and the file from which `AttitudeReader` runs it in NumPy."""

from collections.abc import Mapping, Sequence, Set
from pathlib import Path

import numpy as np
import torch
from torch import nn

from crag_assets.linking.attitude import UNKNOWN
from crag_assets.linking.windows import PLACES, Window

_EMBEDDING, _CHANNELS, _UNITS = 24, 48, 32
_PASSES, _BATCH, _RATE = 5, 256, 0.008
_HIDDEN_OF_KIND = 0.5
"""How often training hides a word and leaves only its kind, so that the words it has not met are read by theirs."""
_HIDDEN_OTHERWISE, _HIDDEN_IN_DISLIKE = 0.08, 0.015
"""For a word of no kind. Hiding a dislike's telling word would teach that unknown words tell of dislike."""


class Network(nn.Module):
    def __init__(self, known: Sequence[str], kinds: Mapping[str, str]) -> None:
        """The `known` words get an embedding of their own, beside that of their kind if they have one."""
        super().__init__()
        names = sorted(set(kinds.values()))
        own = {word: row for row, word in enumerate(known, 2 + len(names))}
        self.rows = {word: 2 + names.index(kind) for word, kind in kinds.items()}
        self.kind_rows = torch.tensor(
            [*range(2 + len(names)), *(self.rows.get(word, UNKNOWN) for word in known)]
        )
        self.rows |= own
        self.word = nn.Embedding(len(self.kind_rows), _EMBEDDING)
        self.place_parts = nn.Embedding(sum(PLACES) * PLACES[0], _EMBEDDING)
        factors = np.stack(np.unravel_index(np.arange(np.prod(PLACES)), PLACES), axis=1)
        self.factors = torch.tensor(factors + np.cumsum([0, *PLACES[:-1]]) + factors[:, :1] * sum(PLACES))
        self.near = nn.Linear(5 * _EMBEDDING, _CHANNELS)
        self.far = nn.Linear(3 * _CHANNELS, _CHANNELS)
        self.hidden, self.scores = nn.Linear(_CHANNELS, _UNITS), nn.Linear(_UNITS, 5)
        nn.init.normal_(self.word.weight, std=0.05)
        nn.init.normal_(self.place_parts.weight, std=0.05)

    def tables(self) -> tuple[torch.Tensor, torch.Tensor]:
        words = self.word.weight
        return words + words[self.kind_rows], self.place_parts(self.factors).sum(1)

    def forward(self, rows: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        is_word = (rows > 0)[..., None]

        def taps(values: torch.Tensor, step: int) -> torch.Tensor:
            padded = nn.functional.pad(values * is_word, (0, 0, 2, 2))
            return torch.cat([padded[:, tap : tap + rows.shape[1]] for tap in range(0, 5, step)], 2)

        word, place = self.tables()
        embedded = nn.functional.embedding(rows, word) + nn.functional.embedding(places, place)
        near = self.near(taps(embedded, 1)).relu()
        pooled = ((near + self.far(taps(near, 2))) * is_word).max(1).values.relu()
        return self.scores(self.hidden(nn.functional.dropout(pooled, 0.1, self.training)).relu())

    def fit(self, windows: Sequence[Window], fits: np.ndarray, weights: np.ndarray) -> None:
        """Maximises the likelihood of the labels. `fits` is (windows, 5), as in `Example`."""
        order = np.lexsort(
            (np.random.default_rng(0).random(len(windows)), [len(each.words) for each in windows])
        )
        batches = [
            (
                *self._encoded([windows[n] for n in part]),
                torch.tensor(fits[part]).clamp(1e-3).log(),
                torch.tensor(weights[part]),
            )
            for part in np.array_split(order, len(order) // _BATCH)
        ]
        optimiser = torch.optim.AdamW(self.parameters(), _RATE, weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, _RATE, _PASSES * len(batches), pct_start=0.1
        )
        for _ in range(_PASSES):
            for number in torch.randperm(len(batches)).tolist():
                rows, places, fit, weight = batches[number]
                kinds = self.kind_rows[rows]
                otherwise = torch.where(
                    fit.argmax(1, keepdim=True) < 2, _HIDDEN_IN_DISLIKE, _HIDDEN_OTHERWISE
                )
                hidden = torch.rand(rows.shape) < torch.where(kinds > UNKNOWN, _HIDDEN_OF_KIND, otherwise)
                hidden &= places >= np.prod(PLACES[1:])
                chances = self(torch.where(hidden, kinds, rows), places).log_softmax(1)
                loss = -((chances + fit).logsumexp(1) * weight).mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
        self.eval()

    def save(self, file: Path, unfavourable: Set[str], warnings: Set[str]) -> None:
        weights = dict(zip(("word", "place"), self.tables(), strict=True))
        for name in "near", "far", "hidden", "scores":
            weights |= {name: getattr(self, name).weight.T, f"{name}_bias": getattr(self, name).bias}
        np.savez(
            file,
            words=np.frombuffer(" ".join(self.rows).encode(), np.uint8),
            unfavourable=np.array([word in unfavourable for word in self.rows]),
            warnings=np.array([word in warnings for word in self.rows]),
            rows=np.array([*self.rows.values()], np.uint16),
            **{name: values.detach().contiguous().half().numpy() for name, values in weights.items()},
        )

    def _encoded(self, batch: Sequence[Window]) -> tuple[torch.Tensor, torch.Tensor]:
        longest = max(len(each.words) for each in batch)
        rows, places = np.zeros((2, len(batch), longest), np.int64)
        for n, (words, own) in enumerate(batch):
            rows[n, : len(own)], places[n, : len(own)] = [self.rows.get(word, UNKNOWN) for word in words], own
        return torch.tensor(rows), torch.tensor(places)
