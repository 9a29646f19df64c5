"""The report's main figures as images in Markdown, for Dagster's asset metadata."""

import base64
from itertools import islice

from crag_assets.report import charts, figures, score_figures, step_figures
from crag_assets.report.formats import markdown_text
from crag_assets.report.query import open_warehouse
from crag_assets.report.results import Results
from crag_assets.store.home import Home

_DRAWINGS = (score_figures.leaderboard, score_figures.recall_by_k, step_figures.rank_maps)
_MOST_OF_A_KIND = 2


def main_figures(home: Home, experiment: str) -> dict[str, str]:
    """Only those that the experiment has results for."""
    with open_warehouse(home, experiment) as opened:
        results = Results(opened)
        drawn = {draw.__name__: [*islice(draw(results), _MOST_OF_A_KIND)] for draw in _DRAWINGS}
    return {name: "\n\n".join(map(_image, some)) for name, some in drawn.items() if some}


def _image(figure: figures.Figure) -> str:
    assert figure.chart
    svg = base64.b64encode(charts.render(figure.chart, "svg")).decode()
    caption = markdown_text(f"{' · '.join(figure.facts)}. {figure.finding}")
    return f"**{markdown_text(figure.title)}**: {caption}\n\n![A plot](data:image/svg+xml;base64,{svg})"
