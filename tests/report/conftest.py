import json
import shutil

import pytest
from click.testing import CliRunner

from crag_assets.cli.main import crag
from crag_assets.experiment.loading import BUNDLED
from crag_assets.report.page import make_report
from crag_assets.store.home import Home
from tests.support.llm_server import LlmServer
from tests.support.memory_runs import play_memory, run_memory
from tests.support.scripted import Scripted, run


@pytest.fixture(scope="session")
def markup():
    return "=cmd() </script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


@pytest.fixture(scope="session")
def studied(tmp_path_factory, markup):
    """A home with a small sweep, `sample`, whose posts, note and replies hold markup, and `memory_sample`."""
    folder = tmp_path_factory.mktemp("studied")
    dumps = shutil.copytree(BUNDLED / "sample/dumps", folder / "dumps")
    posts = [json.loads(line) for line in (dumps / "RS_2022-12.ndjson").read_text().splitlines()]
    lines = (json.dumps({**post, "title": f"{markup} {post['title']}"}) + "\n" for post in posts)
    (dumps / "RS_2022-12.ndjson").write_text("".join(lines))
    with LlmServer(play_memory) as server:
        systems = "bm25,history,meminsight_attribute,meminsight_events"
        run_memory("memory_sample", Home.resolve(folder / "home"), server, memory__systems=systems)
    script = Scripted()
    with LlmServer(
        lambda messages: script(messages).replace("The Zqxv That Never Was", "=cmd(<b>zq)")
    ) as server:
        changes = {
            "systems": "ease,zero_shot,crag_nr2,crag",
            "k": "0,5",
            "note": markup,
            "data__dumps": str(dumps),
        }
        run(folder / "home", server, **changes)
    return Home.resolve(folder / "home")


@pytest.fixture(scope="session")
def reports(studied):
    return {name: make_report(studied, name) for name in ("sample", "memory_sample")}


@pytest.fixture
def cli(studied):
    def invoke(*arguments, home=studied.root):
        return CliRunner().invoke(
            crag, [*map(str, arguments)], env={"CRAG_HOME": str(home)}, catch_exceptions=False
        )

    return invoke
