"""What a run would reuse, compute and spend. Nothing is sent.

Counts are exact for a stage whose inputs exist, and estimated for later ones. They leave out second tries,
and the requests that choose between two matches of a title, which add up to about an eighth to extraction's.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache

from crag_assets.llm.config import LimitsConfig, ModelConfig
from crag_assets.llm.estimates import likely_cost, likely_seconds
from crag_assets.llm.messages import CHARS_A_TOKEN
from crag_assets.llm.prices import counted_price, lacks_price, price_settings
from crag_assets.pipeline.dry_run import dry_run
from crag_assets.pipeline.keys import paths_of
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Plan, Stage, with_inputs
from crag_assets.store.published import Published, read_published

CHEAP_BYTES = 200_000_000
"""Inputs up to this size are read just to count the turns in them."""


@dataclass(frozen=True)
class Spend:
    requests: int = 0
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = 0.0
    """None when a price is unknown."""
    seconds: float = 0.0

    def __add__(self, other: Spend) -> Spend:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Spend(*(None if None in pair else sum(pair) for pair in pairs))  # type: ignore[arg-type]


@dataclass
class Forecast:
    reused: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each of the other stages would be computed."""
    spends: dict[str, Spend] = field(default_factory=dict)
    uncounted: list[str] = field(default_factory=list)
    """LLM stages whose turns cannot be counted before large inputs are read or labelled."""
    model_labels: bool = False
    """Whether the labels depend on `model`, so that a run without it would not make them."""
    limits_passed: list[str] = field(default_factory=list)
    """The limits at which the run would probably stop."""
    unpriced: list[ModelConfig] = field(default_factory=list)
    """Remote models at which the run would stop, to ask for their prices."""

    @property
    def total(self) -> Spend:
        return sum(self.spends.values(), Spend())

    def summary(self) -> str:
        total = self.total
        text = f"{len(self.reasons)} stages to compute, {len(self.reused)} to reuse. "
        if total.requests:
            cost = "at an unknown price" if total.cost_usd is None else f"${total.cost_usd:,.2f}"
            tokens = total.prompt_tokens + total.completion_tokens
            text += f"Estimated: {total.requests:,} LLM requests, {tokens:,} tokens, {cost}, {duration(total.seconds)}."
        elif not self.uncounted:
            text += "No LLM requests: no cost, and no wait for a model."
        if self.limits_passed:
            text += f" The run would stop at {' and '.join(self.limits_passed)}: raise with --set, or use --turns."
        if self.unpriced:
            model = self.unpriced[0]
            text += f" The run needs the price of {model.label} per million tokens: {price_settings(model)}."
        if self.uncounted:
            text += f" {len(self.uncounted)} LLM stages cannot be counted until the data is read and labelled"
            text += "." if self.model_labels else ", which a run with --model none does."
        return text


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def forecast(plan: Plan, runner: Runner) -> Forecast:
    """Forecast a run of the plan. To count its turns, the runner may compute the first, cheap stages."""
    result, before = Forecast(), read_published(runner.home, plan.experiment)
    experiment = runner.experiment
    result.model_labels = experiment.labeller not in (None, experiment.extractor)
    runner.lookup.running_steps.update(stage.step.name for stage in plan.stages.values())
    missing = [stage for stage in plan.stages.values() if not runner.lookup.find(stage)]
    result.reasons = {stage.name: _reason(stage, runner, before) for stage in missing}
    result.reused = [name for name in plan.stages if name not in result.reasons]

    read_now = sum(path.stat().st_size for path in {path for stage in missing for path in paths_of(stage)})

    @cache
    def is_cheap(stage: Stage) -> bool:
        if runner.lookup.find(stage):
            return True
        size = sum(path.stat().st_size for path in paths_of(stage))
        return not stage.models and all(map(is_cheap, stage.inputs)) and (not size or read_now <= CHEAP_BYTES)

    for stage in missing:
        if not stage.models or runner.lookup.find(stage):
            continue
        # There is no dry run while a model is still to be downloaded, or where it would embed texts.
        is_ready = all(map(runner.lookup.find, stage.inputs)) and not stage.embeds
        if is_ready and all(runner.session.identity(model, fetch=False) for model in stage.models):
            spends = (_counted(part, runner) for part in runner.missing([stage]))
            result.spends[stage.name] = spend = sum(spends, Spend())
            if spend.requests and stage.estimate and stage.estimate.follows_up:
                likely = _estimated(stage, runner)
                result.spends[stage.name] = (
                    likely if likely.requests > spend.requests + spend.cached else spend
                )
        elif stage.estimate and is_cheap(stage.estimate.over):
            result.spends[stage.name] = _estimated(stage, runner)
        else:
            result.uncounted.append(stage.name)
    limits = experiment.limits
    asked = [(plan.stages[name].models[0], spend) for name, spend in result.spends.items() if spend.requests]
    result.limits_passed = _limits_passed([pair for pair in asked if not pair[0].is_embedded], limits)
    result.unpriced = [model for model, _ in asked if limits.usd is not None and lacks_price(model)]
    return result


def _limits_passed(billed: list[tuple[ModelConfig, Spend]], limits: LimitsConfig) -> list[str]:
    total = sum((spend for _, spend in billed), Spend())
    usd = sum(
        counted_price(model).cost(spend.prompt_tokens, spend.completion_tokens, model.batch)
        for model, spend in billed
        if not lacks_price(model)
    )
    wanted = {"requests": total.requests, "tokens": total.prompt_tokens + total.completion_tokens, "usd": usd}
    return [f"limits.{name} = {cap:,.15g}" for name, cap in limits if cap is not None and wanted[name] > cap]


def _reason(stage: Stage, runner: Runner, before: Published | None) -> str:
    old = before.stages.get(stage.name) if before else None
    if old is None:
        return "new"
    recipe = runner.lookup.recipe(stage)
    changed = sorted(
        name for name in recipe.keys() | old.recipe.keys() if recipe.get(name) != old.recipe.get(name)
    )
    if not changed:
        if stage.reads_unknown_files:
            return "the plug-in's files are not listed in plugin_files"
        return "retries failed requests" if old.output.incomplete else "its output was removed"
    waiting = [each.name for each in stage.inputs if not runner.lookup.find(each)]
    if waiting:
        return f"follows {waiting[0]}, if that changes"
    return "changed: " + ", ".join({"ask": "model"}.get(name, name) for name in changed)


def _estimated(stage: Stage, runner: Runner) -> Spend:
    assert stage.estimate
    runner.compute(with_inputs(stage.estimate.over))
    texts = stage.estimate.texts(runner.load(stage.estimate.over))
    read = sum(map(len, texts)) // CHARS_A_TOKEN + len(texts) * stage.estimate.prompt_tokens
    return _spend(stage, runner, len(texts), read, len(texts) * stage.estimate.reply_tokens)


def _spend(stage: Stage, runner: Runner, requests: int, read: int, written: int, cached: int = 0) -> Spend:
    if not requests:
        return Spend(cached=cached)
    model, estimate = stage.models[0], stage.estimate
    unshared = read - (requests - 1) * (estimate.shared_tokens if estimate else 0)
    if estimate and estimate.new_tokens:
        unshared = requests * estimate.new_tokens
    seconds = likely_seconds(model, requests, max(unshared, 0), written)
    return Spend(requests, cached, read, written, likely_cost(model, read, written), seconds)


def _counted(stage: Stage, runner: Runner) -> Spend:
    """With its inputs at hand, a stage's first requests are known exactly, and so are those already paid for."""
    requests, cached = dry_run(stage, runner, use_cache=True)
    unsent = {each.messages: each for each in requests}.values()
    read = sum(len(text) for each in unsent for _, text in each.messages) // CHARS_A_TOKEN
    written = sum(stage.estimate.reply_tokens if stage.estimate else each.max_tokens for each in unsent)
    return _spend(stage, runner, len(unsent), read, written, cached)
