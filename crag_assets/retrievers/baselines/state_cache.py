"""A frozen encoder's states for the training dialogues, on disk, so that only the first pass computes them."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from crag_assets.retrievers.baselines.layers import padded

MAX_BYTES = 4 << 30
"""Dialogues beyond this are encoded in every pass."""


class StateCache(nn.Module):
    """Which states it holds is part of a checkpoint, so a resumed run trusts none that a kill may have cut short."""

    is_held: Tensor

    def __init__(self, path: Path, dialogues: Sequence[tuple[int, ...]], size: int) -> None:
        super().__init__()
        distinct = [*dict.fromkeys(dialogues)]
        self.starts = np.cumsum([0, *map(len, distinct)]) * size * 2
        self.slots = {each: slot for slot, each in enumerate(distinct) if self.starts[slot + 1] <= MAX_BYTES}
        self.register_buffer("is_held", torch.zeros(len(distinct), dtype=torch.bool))
        self.path, self.size = path, size
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def forward(self, encoder: nn.Module, dialogues: Sequence[tuple[int, ...]]) -> Tensor:
        """Padded as `padded` does, in half precision whether they were held or not."""
        states = torch.zeros(len(dialogues), max(map(len, dialogues)), self.size, dtype=torch.float16)
        slots, is_held, missing = [*map(self.slots.get, dialogues)], self.is_held.cpu().numpy(), []
        with self.path.open("r+b") as file:
            for row, slot in enumerate(slots):
                if slot is not None and is_held[slot]:
                    file.seek(self.starts[slot], os.SEEK_SET)
                    file.readinto(states[row, -len(dialogues[row]) :].numpy().data)
                else:
                    missing.append(row)
            if missing:
                fresh = encoder(*padded([dialogues[row] for row in missing], self.is_held.device))
                states[missing, -fresh.shape[1] :] = fresh.to("cpu", torch.float16)
            for row in missing:
                if (slot := slots[row]) is not None:
                    file.seek(self.starts[slot], os.SEEK_SET)
                    file.write(states[row, -len(dialogues[row]) :].numpy().data)
                    self.is_held[slot] = True
        return states.to(self.is_held.device)
