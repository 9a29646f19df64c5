"""The command group, and the one place where errors become messages."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from typing import Any

import click

from crag_assets.cli import compare, experiments, export, init, recommend, references, replies, report, sql
from crag_assets.cli.gc import gc as gc_command
from crag_assets.cli.options import home_options
from crag_assets.cycle_collection import collecting_rarely
from crag_assets.errors import CragError
from crag_assets.store.sql import interruptible

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            with interruptible():
                return super().invoke(context)
        except CragError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("Stopped. Finished stages and replies are kept: run again to go on.", err=True)
            context.exit(130)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            cure = " Free some space and run again; nothing stored is lost." * (error.errno in _NO_ROOM)
            place = error.filename or os.environ.get("CRAG_HOME", "crag_home")
            raise click.ClickException(f"{place}: {error.strerror or error}.{cure}") from None


@click.group(
    cls=Group,
    commands=[
        *(init.init, references.settings, references.tables),
        *(experiments.plan, experiments.run, experiments.ui, experiments.worker),
        *(report.report, sql.sql, compare.compare, export.export),
        *(recommend.chat, recommend.forget, recommend.link, recommend.recommend, recommend.serve),
        *(gc_command, replies.replies),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: crag run redial --model none",
)
@click.version_option(package_name="crag-assets")
@home_options
def crag() -> None:
    """Build, measure and use a conversational recommender."""


def main() -> None:
    atexit.register(gc.freeze)  # This spares a last search for cycles as the process ends.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        # On Windows, pipes and files would get a code page that lacks most of the world's titles.
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    with collecting_rarely():
        crag(prog_name="crag", windows_expand_args=False)
