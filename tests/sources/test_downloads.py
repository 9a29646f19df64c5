import hashlib
import io
import re
import shutil
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from crag_assets.errors import CragError
from crag_assets.pipeline.stage import Plan
from crag_assets.plans.sources import plan_source
from crag_assets.sources.config import DataConfig
from crag_assets.sources.downloads import PublicFile

PLAIN = PublicFile("set/a.csv", "https://publisher.invalid/files/a.csv")
PACKED = [PublicFile(f"set/{name}", "https://publisher.invalid/all.zip", name) for name in ("a.csv", "b.csv")]


@pytest.fixture
def mirror(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(server.status)
            self.send_header("Content-Length", len(server.body) + server.withheld)
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(asked=[], status=200, body=b"rows", withheld=0)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("CRAG_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_the_data_folder_comes_first(mirror, save, tmp_path):
    path = save("data/set/a.csv", "mine")
    assert (PLAIN.fetch(tmp_path / "data", tmp_path / "home"), mirror.asked) == (path, [])


def test_a_missing_file_is_downloaded_once_into_the_home(mirror, tmp_path):
    for data in (None, tmp_path / "data"):
        assert PLAIN.fetch(data, tmp_path) == tmp_path / "downloads/set/a.csv"
    assert PLAIN.locate(None, tmp_path).read_text() == "rows"
    assert mirror.asked == ["/publisher.invalid/files/a.csv"]


def test_only_the_pinned_content_is_kept(mirror, tmp_path):
    pinned = replace(PLAIN, sha256=hashlib.sha256(b"right rows").hexdigest())
    with pytest.raises(CragError, match="does not have the SHA-256"):
        pinned.fetch(None, tmp_path)
    assert not pinned.locate(None, tmp_path).exists()
    mirror.body = b"right rows"
    assert pinned.fetch(None, tmp_path).read_bytes() == b"right rows"


def test_a_redial_run_fetches_the_plots_from_one_commit(mirror, data, tmp_path):
    folder = shutil.copytree(data / "redial", tmp_path / "data/redial", ignore=shutil.ignore_patterns("id2*"))
    mirror.body = (data / "redial/id2info.json").read_bytes()
    plan = Plan("x", folder.parent, tmp_path)
    source = plan_source(plan, DataConfig(kind="redial"))
    assert [fetch() for fetch in plan.fetches] == [source.items.args["info"]]
    (asked,) = mirror.asked
    assert re.search(r"/txy77/iEvaLM-CRS/[0-9a-f]{40}/data/redial/id2info.json$", asked)


def test_redial_runs_without_the_plots_only_when_told_to(tmp_path):
    plan = Plan("x", None, tmp_path)
    source = plan_source(plan, DataConfig(kind="redial", redial_info=False))
    assert source.items.args["info"] is None and "no genres or plots" in plan.notices[0]


def test_one_archive_serves_its_members_and_a_bad_one_is_not_kept(mirror, tmp_path):
    with pytest.raises(CragError, match=r"a.csv from https://publisher.invalid/all.zip"):
        PACKED[0].fetch(None, tmp_path)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.csv", "A")
        archive.writestr("b.csv", "B")
    mirror.body = packed.getvalue()
    assert [file.fetch(None, tmp_path).read_text() for file in PACKED] == ["A", "B"]
    assert len(mirror.asked) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "answered 404"),
        ({"withheld": 9}, "broke off"),
        ({"body": b"<html>Sign in"}, "a web page"),
    ],
)
def test_a_failure_leaves_nothing_and_says_what_to_put_where(mirror, tmp_path, fault, cause):
    vars(mirror).update(fault)
    with pytest.raises(
        CragError, match=f"{cause}.*Fetch {PLAIN.url} yourself and save it as {tmp_path}/data/set/a.csv"
    ):
        PLAIN.fetch(tmp_path / "data", tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
