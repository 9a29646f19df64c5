"""What `crag run` and `crag plan` print."""

from collections.abc import Sequence

import click

from crag_assets.pipeline.forecast import Forecast, duration
from crag_assets.report.formats import FormattedNumber
from crag_assets.report.leaderboard import as_text, leaderboards
from crag_assets.running import RunResult
from crag_assets.store.home import Home
from crag_assets.store.published import read_published


def print_results(home: Home, result: RunResult) -> None:
    published = read_published(home, result.experiment)
    assert published
    scored = [stage for stage in published.stages.values() if stage.output.table == "metrics"]
    results = [(stage.variant_id, stage.labels, stage.output.paths(home)) for stage in scored]
    for heading, rows in leaderboards(results).items():
        click.echo(f"\n{heading}\n{as_text(rows)}")
    _print_notices(result.notices)
    click.echo(
        f"{len(result.computed)} stages computed, {len(result.reused)} reused; {result.llm_requests:,} LLM requests "
        f"sent, {result.llm_cached:,} cached. More: crag report, crag sql, crag ui."
    )


def print_forecast(forecast: Forecast, notices: Sequence[str]) -> None:
    rows = []
    for name, reason in forecast.reasons.items():
        row = {"stage": name, "why": reason}
        if spend := forecast.spends.get(name):
            figures = {
                "requests": f"{spend.requests:,}",
                "tokens": f"{spend.prompt_tokens + spend.completion_tokens:,}",
                "cost": "unknown" if spend.cost_usd is None else f"${spend.cost_usd:,.2f}",
                "time": duration(spend.seconds),
            }
            row |= {heading: FormattedNumber(text) for heading, text in figures.items()}
        rows.append(row)
    click.echo(as_text(rows + [{"stage": name, "why": "reused"} for name in forecast.reused]))
    _print_notices(notices)
    click.echo(forecast.summary())


def _print_notices(notices: Sequence[str]) -> None:
    click.echo()
    for notice in notices:
        click.echo(f"Note: {notice}")
