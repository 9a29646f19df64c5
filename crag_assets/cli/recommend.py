"""`crag recommend`, `crag chat` and `crag forget`."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from crag_assets.cli.options import Decorated, home_options, recommender_options
from crag_assets.errors import CragError

if TYPE_CHECKING:
    from crag_assets.serving.answer import Answer
    from crag_assets.serving.recommender import Recommender

_user = click.option(
    "--user", metavar="NAME", help="Remember this user's likes and dislikes across conversations."
)


def _count(default: int) -> Decorated:
    return click.option(
        "-n", type=click.IntRange(1, 100), default=default, show_default=True, help="How many items."
    )


@click.command(epilog='Example: crag recommend "like Alien but funny" --model none')
@click.argument("text", nargs=-1, required=True)
@_count(10)
@_user
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@recommender_options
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
@recommender_options
def chat(recommender: Recommender, n: int, user: str | None) -> None:
    """Talk with a finished experiment, one message a line.

    It understands "more" and "not the second one". /new starts again; /quit or Ctrl-D ends.
    """
    if sys.stdin.isatty():
        click.secho(f"{recommender}\nSay what you would like. /new starts again, /quit ends.", dim=True)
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


@click.command(epilog="Example: crag forget ada")
@click.argument("user")
@home_options
def forget(user: str) -> None:
    """Erase all that is remembered of a user, for good."""
    from crag_assets.memory.memory import Memory
    from crag_assets.store.home import Home

    if not (home := Home.resolve()).exists():
        raise CragError(f"{home.root} is not a home, so nothing was erased. Name one with --home.")
    with Memory() as memory:
        click.echo(f"Memories erased: {memory.forget_user(user)}.")


def _lines() -> Iterator[str]:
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
    if not (recommender.model and sys.stderr.isatty()):
        return nullcontext()
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True).status(Text(f"Asking {recommender.model}. --model none answers at once."))


def _show(answer: Answer) -> None:
    for line in answer.text.splitlines():
        printable = "".join(filter(str.isprintable, line))
        click.secho(printable, bold=line[:1].isdigit(), fg="yellow" if line.startswith("Note:") else None)
