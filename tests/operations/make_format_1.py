"""Makes a home that every later release must open: `python -m tests.operations.make_format_1 NAME`.

It holds the bundled sample's run against the scripted server. An archive that is committed is never made again.
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from crag_assets import Recommender
from crag_assets.experiment.loading import BUNDLED
from tests.support.llm_server import LlmServer
from tests.support.scripted import Scripted, query, run

ARCHIVE = Path(__file__).with_name("format_1.tar.xz")
WITH_MONTHS = ARCHIVE.with_name("format_1_months.tar.xz")
"""With labels stored by month, the command line's changes, the servers' record, and a user's own replies."""
SETTINGS = {"systems": "crag", "turns": 3, "extractor": "scripted", "extractor_turns": 10}
METRICS = "SELECT variant_id, slice, metric, cutoff, value, n, failed FROM metrics ORDER BY ALL"


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def pack(home, path):
    (home / "expected.json").write_text(json.dumps(query(home, METRICS)))
    for saved in home.glob("experiments/*/*.json"):
        saved.write_text(saved.read_text().replace(str(BUNDLED), "$BUNDLED").replace(str(Path.cwd()), "."))
    kept = [
        *home.glob("*.json"),
        *(home / name for name in ("FORMAT", "experiments", "memory", "replies", "store")),
    ]
    with tarfile.open(path, "x:xz") as archive:
        for each in filter(Path.exists, kept):
            archive.add(each, each.name, filter=anonymous)


def main():
    os.environ.pop("CRAG_DATA", None)  # its path would be saved with the settings
    with tempfile.TemporaryDirectory() as folder, LlmServer(Scripted()) as server:
        home = Path(folder)
        run(home, server, **SETTINGS)
        with Recommender(home=home) as recommender:
            recommender.recommend("I loved Alien", user="ada")
        pack(home, ARCHIVE.with_name(f"{sys.argv[1]}.tar.xz"))


if __name__ == "__main__":
    main()
