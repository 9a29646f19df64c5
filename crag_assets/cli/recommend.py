"""The commands that answer people: `crag recommend`, `chat`, `serve`, `forget` and `link`."""

from __future__ import annotations

import functools
import gc
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crag_assets.cli.options import BASE_URL_HELP, Decorated, home_options
from crag_assets.errors import CragError
from crag_assets.store.home import Home

if TYPE_CHECKING:
    from crag_assets.serving.answer import Answer
    from crag_assets.serving.recommender import Recommender

_MODEL_HELP = "`none`, `local` or a model at --base-url; by default the experiment's, unless that is `local`."
_RETRIEVER_HELP = "`ranker`, `ease`, `popularity` or a plug-in; by default the best."
_user = click.option(
    "--user", metavar="NAME", help="Remember this user's likes and dislikes across conversations."
)


def _recommender_options(command: Decorated) -> Decorated:
    """Add the options that choose a recommender, and pass the command that `recommender`, opened."""

    @click.option("--experiment", metavar="NAME", help="A finished experiment; by default the latest.")
    @click.option("--model", metavar="NAME", help=_MODEL_HELP)
    @click.option("--base-url", metavar="URL", help=BASE_URL_HELP)
    @click.option("--retriever", metavar="NAME", help=_RETRIEVER_HELP)
    @click.option("--system", metavar="NAME", help="One of the experiment's systems; by default the fullest.")
    @click.option(
        "--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting of the LLM steps."
    )
    @home_options
    @functools.wraps(command)
    def with_recommender(base_url: str | None, changes: tuple[str, ...], **options: Any) -> Any:
        from crag_assets.serving.recommender import Recommender

        settings = {"model.base_url": base_url} if base_url else {}
        if changes:
            from crag_assets.experiment.loading import parse_assignment

            settings |= dict(map(parse_assignment, changes))
        chosen = {name: options.pop(name) for name in ("experiment", "model", "retriever", "system")}
        with Recommender(**chosen, settings=settings) as recommender:
            return command(recommender=recommender, **options)

    return with_recommender


def _count(default: int) -> Decorated:
    return click.option(
        "-n", type=click.IntRange(1, 100), default=default, show_default=True, help="How many items."
    )


@click.command(epilog='Example: crag recommend "like Alien but funny" --model none')
@click.argument("text", nargs=-1, required=True)
@_count(10)
@_user
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@_recommender_options
def recommend(
    recommender: Recommender, text: tuple[str, ...], n: int, user: str | None, as_json: bool
) -> None:
    """Answer one request from a finished experiment, with the reasons."""
    with _waiting(recommender):
        answer = recommender.recommend(" ".join(text), n, user=user)
    if as_json:
        click.echo(json.dumps(asdict(answer), ensure_ascii=False))
    else:
        _show(answer)
        click.secho(f"\n{recommender}", dim=True)


@click.command(epilog="Example: crag chat --user ada")
@_count(5)
@_user
@_recommender_options
def chat(recommender: Recommender, n: int, user: str | None) -> None:
    """Talk with a finished experiment, one message a line.

    It understands "more" and "not the second one". /new starts again; /quit or Ctrl-D ends.
    """
    click.secho(str(recommender), dim=True, err=not sys.stdin.isatty())
    if sys.stdin.isatty():
        click.secho("Say what you would like. /new starts again, /quit ends.", dim=True)
    messages: list[dict[str, str]] = []
    for line in _lines():
        if line == "/new":
            messages = []
            continue
        asked = [*messages, {"role": "user", "content": line}]
        try:
            with _waiting(recommender):
                answer = recommender.recommend(asked, n, user=user)
        except CragError as error:
            if not sys.stdin.isatty():
                raise
            click.echo(f"Error: {error}", err=True)
            continue
        messages = [*asked, {"role": "assistant", "content": answer.text}]
        _show(answer)
        click.echo()


@click.command(epilog="Example: crag serve --model none --port 8000")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Other hosts need CRAG_TOKEN.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one."
)
@_recommender_options
def serve(recommender: Recommender, host: str, port: int) -> None:
    """Serve a chat page, a JSON API and an OpenAI-compatible API.

    When CRAG_TOKEN is set, requests must carry it as a bearer token.
    """
    from crag_assets.serving.web.server import Server

    server = Server(recommender, host, port, os.environ.get("CRAG_TOKEN"))
    click.echo(f"Serving at {server.url} (the API is described at /docs). Ctrl-C stops it.\n{recommender}")
    gc.freeze()  # Without this, the garbage collector would scan the loaded catalogue again and again.
    server.run()


@click.command(epilog="Example: crag forget ada")
@click.argument("user")
@home_options
def forget(user: str) -> None:
    """Erase all that is remembered of a user, for good."""
    from crag_assets.memory.memory import Memory

    if not (home := Home.resolve()).exists():
        raise CragError(f"{home.root} is not a home, so nothing was erased. Name one with --home.")
    with Memory() as memory:
        click.echo(f"Memories erased: {memory.forget_user(user)}.")


@click.command(epilog='Example: crag link "the matrx" "Dune (1984)" --catalog films.csv')
@click.argument("titles", nargs=-1, required=True)
@click.option("--catalog", type=click.Path(path_type=Path), help="The items; by default the sample's films.")
@click.option("--json", "as_json", is_flag=True, help="Print a list, with one object a title.")
@home_options
def link(titles: tuple[str, ...], catalog: Path | None, as_json: bool) -> None:
    """Link titles to a catalogue, with no LLM. A title that it lacks gets no match."""
    from crag_assets.link_titles import link_titles

    links = link_titles(titles, catalog)
    if as_json:
        click.echo(json.dumps([vars(each) for each in links], ensure_ascii=False))
        return
    for each in links:
        year = f" ({each.year})" if each.year else ""
        click.echo(
            f"{each.query}\t" + (f"{each.item_id}\t{each.title}{year}" if each.item_id else "no match")
        )


def _lines() -> Iterator[str]:
    """The lines that the user types, until /quit, Ctrl-C or the end of the input."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    if is_terminal := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` line editing and history.
    with suppress(EOFError, KeyboardInterrupt):
        while (line := input("> " * is_terminal).strip()) not in ("/quit", "quit", "exit"):
            if line:
                yield line


def _waiting(recommender: Recommender) -> AbstractContextManager[Any]:
    """Show a spinner on the terminal while an LLM is answering."""
    if not (recommender.model and sys.stderr.isatty()):
        return nullcontext()
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True).status(Text(f"Asking {recommender.model}. --model none answers at once."))


def _show(answer: Answer) -> None:
    """Print an answer without control characters, which a catalogue or an LLM could have put in it."""
    for line in answer.text.splitlines():
        printable = "".join(filter(str.isprintable, line))
        click.secho(printable, bold=line[:1].isdigit(), fg="yellow" if line.startswith("Note:") else None)
