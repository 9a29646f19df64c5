"""The one training loop: seeded, stopped by validation data, and resumed after a kill with the same result."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from crag_assets.errors import CragError
from crag_assets.retrievers.baselines.config import TrainingConfig
from crag_assets.retrievers.baselines.examples import TrainingData
from crag_assets.retrievers.baselines.layers import padded
from crag_assets.retrievers.baselines.network import BaselineNetwork, TrainedBaseline, best_device
from crag_assets.retrievers.matrix import positions
from crag_assets.store.atomic import flush, replacing
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.schema import Table
from crag_assets.store.workspace import Workspace

CHECKPOINT_SECONDS = 60.0
_MIN_STEPS = 16
_STEPS_TIMED = 5


@dataclass(frozen=True)
class Phase:
    examples: Sequence[Any]
    loss: Callable[[list[Any], np.random.Generator], Tensor]
    """Of a batch of examples. It takes all that is random from the generator, so that a step can be repeated."""
    epochs: int
    learning_rate: float
    warm_up: float | None = None
    """The share of the steps in which the rate rises, after which it falls to zero. Without one it is constant."""
    weight_decay: float = 0.0
    max_norm: float | None = None
    speeds: dict[Tensor, float] = field(default_factory=dict)
    """Weights that learn at a multiple of the rate."""

    def batch_size(self, config: TrainingConfig) -> int:
        return max(1, min(config.batch_size, len(self.examples) // _MIN_STEPS))

    def steps_a_pass(self, config: TrainingConfig) -> int:
        return math.ceil(len(self.examples) / self.batch_size(config))

    def rate(self, progress: float) -> float:
        share = min(progress / self.warm_up, (1 - progress) / (1 - self.warm_up)) if self.warm_up else 1
        return self.learning_rate * share


@dataclass(frozen=True)
class Setup:
    """A network and how to train it."""

    network: BaselineNetwork
    data: TrainingData
    training: Phase
    pretraining: Phase | None = None
    notice: str = ""
    max_cpu_hours: float = math.inf


@contextmanager
def seeded(config: TrainingConfig) -> Iterator[None]:
    """For building a network. The process's own generator is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        yield


def adam(network: torch.nn.Module, phase: Phase) -> torch.optim.Optimizer:
    groups = [
        {"params": [weight], "speed": phase.speeds.get(weight, 1)}
        for weight in network.parameters()
        if weight.requires_grad
    ]
    return torch.optim.AdamW(groups, phase.learning_rate, weight_decay=phase.weight_decay, fused=True)


def take_step(optimiser: torch.optim.Optimizer, phase: Phase, batch: list[Any], rng: Any) -> float:
    optimiser.zero_grad()
    loss = phase.loss(batch, rng)
    loss.backward()
    if phase.max_norm:
        torch.nn.utils.clip_grad_norm_(
            [group["params"][0] for group in optimiser.param_groups], phase.max_norm
        )
    optimiser.step()
    return loss.item()


class TrainingLoop:
    """It runs the `pretraining` to its end, and keeps the weights from the best pass of the `training`."""

    def __init__(self, setup: Setup, config: TrainingConfig, workspace: Workspace) -> None:
        self.setup, self.network, self.data = setup, setup.network.to(best_device()), setup.data
        self.config, self.workspace = config, workspace
        self.max_seconds = 3600 * setup.max_cpu_hours if self.network.device.type == "cpu" else math.inf
        self.validation = self.network.read([turn.query for turn in self.data.validation])
        self.path = workspace.folder / "checkpoint.safetensors"
        self.step, self.loss = 0, 0.0
        """The steps done in all phases, and the sum of their losses in the present pass."""
        self.epochs: list[dict[str, Any]] = []
        self.best: dict[str, Tensor] = {}

    def run(self, table: Table) -> TrainedBaseline:
        training, pretraining, notice = self.setup.training, self.setup.pretraining, self.setup.notice
        phases = {"pretraining": pretraining, "training": training} if pretraining else {"training": training}
        lengths = [phase.epochs * phase.steps_a_pass(self.config) for phase in phases.values()]
        self.total, moments = sum(lengths), self._resume()
        self.first_step, self.timed_from, self.saved_at = self.step, time.monotonic(), time.monotonic()
        for number, (name, phase) in enumerate(phases.items()):
            start, optimiser = sum(lengths[:number]), adam(self.network, phase)
            if start < self.step < start + lengths[number]:
                optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
            while self.step < start + lengths[number] and not self._has_stalled():
                self._advance(name, phase, optimiser, self.step - start)
        self.network.load_state_dict(self.best, strict=False)
        self.network.settle()
        kept = self._kept()
        rows = table.frame({**epoch, "is_kept": epoch is kept} for epoch in self.epochs)
        notes = {
            "training_turns": len(self.data.training),
            "validation_turns": len(self.data.validation),
            "kept_epoch": kept["epoch"],
            "device": self.network.device.type,
            **({NOTICE: notice} if notice else {}),
        }
        return TrainedBaseline(self.network, self.data.catalog, self.data.dialogue_ids, Output(rows, notes))

    def _advance(self, name: str, phase: Phase, optimiser: torch.optim.Optimizer, step: int) -> None:
        size, steps = phase.batch_size(self.config), phase.steps_a_pass(self.config)
        epoch, place = divmod(step, steps)
        order = np.random.default_rng([self.config.seed, 0, self.step - place]).permutation(
            len(phase.examples)
        )
        batch = [phase.examples[row] for row in order[place * size : (place + 1) * size]]
        for group in optimiser.param_groups:
            group["lr"] = group["speed"] * phase.rate((step + 0.5) / (steps * phase.epochs))
        self.loss += take_step(
            optimiser, phase, batch, np.random.default_rng([self.config.seed, 1, self.step])
        )
        if not math.isfinite(self.loss):
            raise CragError(f"Training diverged. Lower its learning_rate, now {self.config.learning_rate:g}.")
        self.step += 1
        if place + 1 == steps:
            recall = self._recall() if name == "training" else None
            self.epochs.append(
                {"phase": name, "epoch": epoch + 1, "loss": self.loss / steps, "recall": recall}
            )
            self.loss = 0.0
            if recall is not None and self._kept() is self.epochs[-1]:
                self.best = {key: weight.clone() for key, weight in self._learnt().items()}
        if time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS:
            self._save(optimiser)
        self._report(f"{name}, pass {epoch + 1}")

    def _recall(self) -> float:
        columns = positions(self.data.catalog)
        turns, hits = iter(self.data.validation), 0.0
        for logits in self.network.logits(self.validation, len(columns)):
            batch = [next(turns) for _ in logits]
            named, is_named = padded(
                [[columns[item] for item in each.query.named if item in columns] for each in batch],
                logits.device,
            )
            logits[is_named.nonzero()[:, 0], named[is_named]] = -math.inf
            targets, is_target = padded([each.columns for each in batch], logits.device)
            top = logits.topk(min(50, len(columns))).indices
            found = (top[:, :, None] == targets[:, None, :]) & is_target[:, None, :]
            hits += ((found[:, :10].sum((1, 2)) + found.sum((1, 2))) / is_target.sum(1) / 2).sum().item()
        return hits / len(self.validation)

    def _validated(self) -> list[dict[str, Any]]:
        return [epoch for epoch in self.epochs if epoch["recall"] is not None]

    def _kept(self) -> dict[str, Any]:
        """Of equals the later, since a catalogue of a few items makes every recall 1."""
        return max(reversed(self._validated()), key=lambda epoch: epoch["recall"])

    def _has_stalled(self) -> bool:
        epochs = self._validated()
        return bool(epochs) and epochs[-1]["epoch"] - self._kept()["epoch"] >= self.config.patience

    def _report(self, text: str) -> None:
        # The first step is slow, and is not timed.
        if (timed := self.step - self.first_step - 1) == 0:
            self.timed_from = time.monotonic()
        if self._validated():
            text += f", best validation recall {self._kept()['recall']:.3f}"
        if timed >= _STEPS_TIMED:
            seconds = (time.monotonic() - self.timed_from) / timed * (self.total - self.step)
            text += f", up to {timedelta(seconds=round(seconds))} to go"
            if timed == _STEPS_TIMED and seconds > self.max_seconds:
                raise CragError(
                    f"With no GPU, training would take up to {seconds / 3600:.1f} hours. To go on, raise "
                    "max_cpu_hours in its settings. The experiment redial_baselines has those of a reduced run."
                )
        self.workspace.report(self.step, self.total, text)

    def _learnt(self) -> dict[str, Tensor]:
        frozen = {name for name, weight in self.network.named_parameters() if not weight.requires_grad}
        return {name: weight for name, weight in self.network.state_dict().items() if name not in frozen}

    def _save(self, optimiser: torch.optim.Optimizer) -> None:
        groups = {"now": self._learnt(), "best": self.best, **optimiser.state_dict()["state"]}
        tensors = {f"{group}/{name}": each for group, named in groups.items() for name, each in named.items()}
        # The checkpoint may count on a network's cache, and a killed run may have left a draft.
        for path in [*self.workspace.folder.glob("*")]:
            path.unlink() if path.suffix == ".draft" else flush(path)
        with replacing(self.path) as draft:
            save_file(tensors, draft, {"progress": json.dumps([self.step, self.loss, self.epochs])})
        self.saved_at = time.monotonic()

    def _resume(self) -> dict[int, dict[str, Tensor]]:
        """Gives the optimiser's state."""
        if not self.path.exists():
            return {}
        groups: dict[str, dict[str, Tensor]] = {"best": {}}
        with safe_open(self.path, "pt") as file:
            self.step, self.loss, self.epochs = json.loads(file.metadata()["progress"])
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        self.network.load_state_dict(groups.pop("now"), strict=False)
        self.best = groups.pop("best")
        return {int(number): moments for number, moments in groups.items()}
