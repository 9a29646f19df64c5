"""`crag init`."""

import json
import os
import shlex
from pathlib import Path

import click

from crag_assets.errors import CragError

_EXAMPLE = {"catalog": "books.csv", "interactions": "ratings.csv", "dialogues": "dialogues.jsonl"}
_FILES = {
    "catalog": "The items: CSV, TSV, JSONL or Parquet with a title column, MovieLens, or IMDb's title.basics.",
    "interactions": "Likes or ratings: a table of user_id, item_id and perhaps rating, MovieLens, or "
    "an export of IMDb, Letterboxd or Goodreads.",
    "dialogues": "Conversations, as OpenAI-style messages or a row per utterance. They give the metrics.",
    "dumps": "A folder of Pushshift or Arctic Shift dumps of Reddit.",
}
_TEMPLATE = """\
# An experiment. `crag run` builds it, `crag recommend` answers from it, and `crag settings` explains every setting.

# What prompts call one item.
item_kind = {item_kind}

# `ranker` needs no LLM. `blend` mixes it with an LLM's list, for one request a turn. The first two are baselines.
systems = ["popularity", "ease", "ranker", "blend"]

# Packs and shares LLM requests. "faithful" asks exactly as the CRAG paper does.
mode = "thrifty"

[model]
# "none" uses no LLM. Name one, such as "gpt-6-luna", to have its lists blended with the ranker's.
# "local" is a small embedded model: free, but slow and weak.
name = "none"
# base_url = "http://localhost:11434/v1"   # any OpenAI-compatible endpoint; by default OpenAI
# api_key_env = "OPENAI_API_KEY"

[limits]
# The most that one run, or one server, may spend.
usd = 5.0

[catalog]
# What may be recommended: every one of the "items", or only those liked in "training" data.
source = "{source}"

[data]
# Paths are relative to this file.
kind = "{kind}"
{files}
# min_rating = 4   # the lowest rating that is a like; by default 3.5 of 5, or 7 of 10

# Common column names are found by themselves. Name any others here.
# [data.catalog_columns]
# title = "Titel"
# [data.interaction_columns]
# user_id = "Kunde"
"""


def _file_option(name: str, metavar: str = "FILE") -> click.Option:
    return click.Option(
        [f"--{name}"], type=click.Path(exists=True, path_type=Path), metavar=metavar, help=_FILES[name]
    )


@click.command(
    epilog="Example: crag init books.toml --catalog books.csv --interactions ratings.csv --item-kind book",
    params=[*map(_file_option, _EXAMPLE), _file_option("dumps", "DIR")],
)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="experiment.toml")
@click.option("--item-kind", metavar="WORD", help="What one item is called: film (the default), book, game.")
def init(file: Path, item_kind: str | None, **given: Path | None) -> None:
    """Write a commented experiment file for your data.

    FILE is experiment.toml by default, and is never overwritten. With no data, it names a small example of books.
    """
    paths = _paths({name: path for name, path in given.items() if path}, file)
    is_reddit = "dumps" in paths
    lines = [
        f"# {text}\n" + (f"{name} = {_quoted(paths[name])}" if name in paths else f'# {name} = "{name}.csv"')
        for name, text in _FILES.items()
        if name != ("dialogues" if is_reddit else "dumps")
    ]
    text = _TEMPLATE.format(
        item_kind=_quoted(item_kind or ("film" if any(given.values()) else "book")),
        source="training" if is_reddit else "items",
        kind="reddit" if is_reddit else "own",
        files="\n".join(lines),
    )
    try:
        with file.open("x", encoding="utf-8", errors="replace") as stream:
            stream.write(text)
    except FileExistsError:
        raise CragError(f"{file} exists, and was left as it is. Name another: crag init NAME.toml") from None
    click.echo(f"Wrote {file}. Next: crag run {shlex.quote(file.as_posix())}")


def _paths(given: dict[str, Path], file: Path) -> dict[str, str]:
    from crag_assets.sources.movielens import whole_release

    if file.suffix != ".toml":
        raise CragError(
            f"{file}: an experiment file's name ends in .toml. Data goes after --catalog and the like."
        )
    if not given:
        return {name: f"$BUNDLED/books/{example}" for name, example in _EXAMPLE.items()}
    if "dumps" in given and "dialogues" in given:
        raise CragError("Give --dumps or --dialogues, not both: the dumps' threads are the dialogues.")
    if given.keys() == {"catalog"}:
        if not whole_release(given["catalog"]):
            raise CragError("There is nothing to learn from. Add --interactions, --dialogues or --dumps.")
        given["interactions"] = given["catalog"]
    if not given.keys() & {"catalog", "dumps"}:
        raise CragError("Name the items too, with --catalog.")
    folder = file.resolve().parent
    return {name: _seen_from(folder, path) for name, path in given.items()}


def _seen_from(folder: Path, path: Path) -> str:
    whole = path if path.is_absolute() else path.parent.resolve() / path.name
    is_relative = not path.is_absolute() and whole.drive == folder.drive
    return Path(os.path.relpath(whole, folder) if is_relative else whole).as_posix()


def _quoted(text: str) -> str:
    """A JSON string is a TOML one too."""
    return json.dumps(text, ensure_ascii=False)
