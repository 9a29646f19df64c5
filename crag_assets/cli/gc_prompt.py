"""`crag gc` shows what it would remove, asks, and removes it."""

import sys
from collections import Counter
from functools import partial

import click
from rich.filesize import decimal

from crag_assets.cleanup.deleted_text import DeletedText, deleted_text
from crag_assets.cleanup.garbage import Garbage, alone, find_garbage, remove, size_of
from crag_assets.errors import CragError
from crag_assets.experiment.saved import saved_names
from crag_assets.store.home import Home
from crag_assets.warehouse import connection as warehouse


def collect(home: Home, dropped: set[str], deleted_replies: bool, yes: bool) -> None:
    if not home.exists():
        raise CragError(f"{home.root} is not a home, so nothing was removed. Name one with --home.")
    if unknown := sorted(dropped - set(saved_names(home))):
        raise CragError(f"No experiment is named '{unknown[0]}'. There are: {', '.join(saved_names(home))}.")

    with alone(home), deleted_text(home, dropped) as deleted:
        keep_steps = not deleted.has_copies  # unpublished steps may hold that text too
        total = _show(shown := find_garbage(home, dropped, keep_steps, partial(click.echo, err=True)))
        to_clear = _show_deleted(home, deleted, deleted_replies)
    work = f"{total}, and the deleted text" if to_clear else total
    if not (shown or to_clear):
        click.echo("Nothing to remove.")
    elif yes or (sys.stdin.isatty() and click.confirm(f"Remove {work}?")):
        # A run may have come and gone while the question stood.
        with alone(home), deleted_text(home, dropped) as deleted:
            if runs := _runs_showing(home, deleted):
                from crag_assets.defs.deleted_previews import erase_runs

                erase_runs(home, runs, deleted.among)
            unused = find_garbage(home, dropped, keep_steps, lambda text: None)
            deleted.clear(deleted_replies)
            remove(path for path in unused if path in shown)
        warehouse.refresh(home)
        click.echo(f"Freed {work}. Every {'other ' * deleted_replies}LLM reply is kept.")
    else:
        click.echo(f"Nothing was removed. With --yes, it frees {work}.")


def _show_deleted(home: Home, deleted: DeletedText, with_replies: bool) -> bool:
    """Say where deleted text lies, and whether any of it is to be cleared."""
    counts = {
        "files in the store hold deleted text": len(deleted.copies),
        "reports are out of date, and may quote deleted text": len(deleted.reports()),
        "runs in Dagster's history may show deleted text": len(_runs_showing(home, deleted)),
        "paid replies are about deleted text": len(deleted.replies) * with_replies,
    }
    for words, count in counts.items():
        if count:
            click.echo(f"{count:>10,}  {words}")
    if deleted.replies and not with_replies:
        click.echo(
            f"Paid replies about deleted text are kept: {len(deleted.replies):,}. "
            "`crag gc --deleted-replies` erases them."
        )
    for name in deleted.outdated_experiments():
        click.echo(
            f"The results of {name} still hold deleted text. Run it on the newer dump, or use --drop {name}."
        )
    return any(counts.values())


def _runs_showing(home: Home, deleted: DeletedText) -> set[str]:
    if not (deleted.is_any and home.dagster.exists()):
        return set()
    from crag_assets.defs.deleted_previews import runs_showing

    return runs_showing(home, deleted.among)


def _show(garbage: Garbage) -> str:
    sizes: Counter[str] = Counter()
    for path, kind in garbage.items():
        sizes[kind] += size_of(path)
    for kind, size in sizes.most_common():
        click.echo(f"{decimal(size):>10}  {kind}")
    return decimal(sizes.total())
