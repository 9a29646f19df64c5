"""Options that several commands share."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crag_assets.report.formats import FORMATS
from crag_assets.store.home import Home

if TYPE_CHECKING:
    from crag_assets.experiment.experiment import Experiment

Decorated = Callable[..., Any]

format_option = click.option(
    "--format", "form", type=click.Choice([*FORMATS], case_sensitive=False), default="table"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def _folder_option(name: str, variable: str, exists: bool, text: str) -> Decorated:
    """Passed on through the environment, so that the UI, its runs and the workers see the same folders."""

    def export(context: click.Context, option: click.Parameter, path: Path | None) -> None:
        if path is not None:
            os.environ[variable] = str(path.resolve())

    folder = click.Path(exists=exists, file_okay=False, path_type=Path)
    return click.option(name, type=folder, expose_value=False, callback=export, help=text)


def home_options(command: Decorated) -> Decorated:
    """`--home` and `--data`. The command reads them with `Home.resolve()` and `load_experiment`."""
    home = "The folder for all that is written [env: CRAG_HOME; ./crag_home]."
    data = _folder_option("--data", "CRAG_DATA", True, "The folder of public data sets [env: CRAG_DATA].")
    return _folder_option("--home", "CRAG_HOME", False, home)(data(command))


BASE_URL_HELP = "An OpenAI-compatible endpoint. Its key comes from the environment."
_SHORTCUTS = {
    "model": ("model", "NAME", "`local` (embedded), `none`, a .gguf file, or a model at --base-url."),
    "base_url": ("model.base_url", "URL", BASE_URL_HELP),
    "turns": ("turns", "N", "How many turns or questions the LLM stages get."),
    "extractor": ("extractor", "NAME", "The model that labels the dialogues; `none` matches text."),
    "dumps": ("data.dumps", "DIR", "The folder of Reddit dumps."),
    "catalog": ("data.catalog", "FILE", "The items that mentions link to."),
}


def experiment_options(command: Decorated) -> Decorated:
    """EXPERIMENT and all that changes it. The command gets `experiment`, loaded."""

    @functools.wraps(command)
    def with_experiment(source: str, assignments: tuple[str, ...], **options: Any) -> Any:
        shortcuts = {key: options.pop(name) for name, (key, _, _) in _SHORTCUTS.items()}
        return command(experiment=_load(source, assignments, shortcuts), **options)

    decorated = home_options(with_experiment)
    text = "Change one setting; may be repeated."
    decorated = click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help=text)(decorated)
    for name, (_, metavar, text) in reversed(_SHORTCUTS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)(decorated)
    return click.argument("source", metavar="[EXPERIMENT]", default="sample")(decorated)


def _load(source: str, assignments: tuple[str, ...], shortcuts: dict[str, str | None]) -> Experiment:
    from crag_assets.experiment.loading import load_experiment, parse_assignment

    changes = dict(map(parse_assignment, assignments))
    changes |= {key: value for key, value in shortcuts.items() if value is not None}
    return load_experiment(source, Home.resolve(), changes)
