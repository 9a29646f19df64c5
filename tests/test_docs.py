"""The README and docs/ are run, page by page, block by block, in a temporary folder.

| Block | What happens |
|---|---|
| `sh` | Its `crag` commands run, in a home that holds a finished sample. Other programs do not. |
| `console` | Its `crag` commands are only parsed. For what needs your own files, a key or minutes. |
| `python` | Runs, in one namespace a page. One that opens with `# Needs ...` is only compiled. |
| `toml` | Must be valid settings. |

Even in `sh`, a command that never ends, or that needs an LLM or a public data set, is only parsed, with its
settings checked; so is what follows it, up to the next `crag run`. A block is saved as a file
if it opens with `# name.py` or `# name.toml`, or if the line before it ends in "this `name`:".
"""

import json
import re
import shlex
import shutil
import subprocess
import tomllib
from collections import Counter
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from crag_assets.cli.main import crag
from crag_assets.cli.options import _SHORTCUTS, _load
from crag_assets.experiment.loading import BUNDLED, changed_experiment
from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.embedded.files import is_here
from crag_assets.sources.catalog import read_catalog
from tests.support.catalog import read_likes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:this `([\w.]+)`:\n\n)?^```(\w*)\n(?:# (\w+\.(?:py|toml))\n)?(.*?)^```$", re.M | re.S)
ENDLESS = ("serve", "ui", "worker")
by_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(group=crag, path=()):
    yield path, group
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, (*path, name))


COMMANDS = dict(commands())


def crag_lines(block):
    """The words after `crag` in each of a block's commands."""
    for line in block.replace("\\\n", " ").splitlines():
        for found in re.finditer(r"(?:^(?:\$ )?|&& )(?:\w+=\S+ )*(?:uv run )?crag ((?:(?! && ).)*)", line):
            words = shlex.split(found[1], comments=True)
            yield words[: next((at for at, word in enumerate(words) if word in (">", "|", "&", "<")), None)]


def parse(words):
    """The command's path, and its arguments by name. Nothing is converted, so files need not exist."""
    path = max((path for path in COMMANDS if tuple(words[: len(path)]) == path), key=len)
    command, rest = COMMANDS[path], words[len(path) :]
    given, extra, _ = command.make_parser(click.Context(command)).parse_args(list(rest))
    assert not extra, f"crag {shlex.join(words)}: {extra} is not understood"
    return path, {name: value for name, value in given.items() if isinstance(value, str | list | bool)}


def is_self_contained(path, given):
    if path in (("run",), ("plan",)):
        source = given.get("source", "sample")
        if given.get("workers") or (source.endswith(".toml") and not Path(source).exists()):
            return False
        shortcuts = {key: given.get(name) for name, (key, _, _) in _SHORTCUTS.items()}
        experiment = _load(source, given.get("assignments", ()), shortcuts)
        data = experiment.data
        files = [each for each in (data.catalog, data.dumps, data.interactions, data.dialogues) if each]
        is_local = files and all(each.exists() and {BUNDLED, Path.cwd()} & {*each.parents} for each in files)
        is_free = not experiment.llm and not experiment.labeller
        return is_local and experiment.task == "recommend" and (is_free or path == ("plan",))
    return given.get("model", "none") == "none" and not any("$" in str(value) for value in given.values())


@by_page
def test_a_page_runs(page, finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRAG_HOME", str(finished.home))
    monkeypatch.setenv("CRAG_DATA", str(finished.home))
    monkeypatch.setenv("OPENAI_BASE_URL", finished.server.base_url)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    namespace, runnable = {"__name__": "__main__"}, True
    for named_before, language, named_within, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if name := named_before or named_within:
            Path(name).write_text(code, encoding="utf-8")
        if language == "toml":
            changed_experiment(tomllib.loads(code), {"data_dir": "."}, page.name, tmp_path)
        elif language == "python":
            compiled = compile(code, page.name, "exec")
            needs_embedder = ".search(" in code and not is_here(EmbeddingConfig())
            if not (name or code.startswith("# Needs") or needs_embedder):
                exec(compiled, namespace)
        elif language in ("sh", "bash", "console"):
            for words in crag_lines(code):
                path, given = parse(words)
                if language == "console" or (path and path[0] in ENDLESS):
                    continue
                runnable = (runnable or path == ("run",)) and is_self_contained(path, given)
                if runnable:
                    result = CliRunner().invoke(crag, words, "I loved Dune\n", catch_exceptions=False)
                    assert result.exit_code == 0, f"crag {shlex.join(words)}\n{result.output}"


def test_the_tutorial_leads_from_a_prompt_to_a_table_and_a_figure(finished, tmp_path, monkeypatch):
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    blocks = BLOCK.findall(text)
    assert len(text.splitlines()) < 60
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRAG_HOME", str(finished.home))
    monkeypatch.setenv("OPENAI_BASE_URL", finished.server.base_url)
    scripted = finished.server.answer

    def answer(messages):
        is_strict = "When in doubt" in messages[0]["content"]
        return re.sub(r"####.*", "####0", scripted(messages)) if is_strict else scripted(messages)

    monkeypatch.setattr(finished.server, "answer", answer)
    printed = ""
    for name, language, _, code in blocks:
        Path(name or f"{language}.txt").write_text(code, encoding="utf-8")
        for words in crag_lines(code):
            result = CliRunner().invoke(crag, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output
            printed += result.output
    assert re.search(r"crag_k20_rag/reflect_strict .* ± ", printed)
    asked = Counter(json.dumps(body["messages"]) for body in finished.server.requests)
    assert set(asked.values()) == {3}
    assert "reflect strict" in Path("paper/leaderboard.tex").read_text(encoding="utf-8")
    if shutil.which("pdflatex"):
        paper = r"\documentclass[twocolumn]{article}\usepackage{graphicx}"
        paper += r"\begin{document}\input{latex.txt}\end{document}"
        log = subprocess.run(
            ["pdflatex", "-halt-on-error", paper], capture_output=True, text=True, check=True
        ).stdout
        assert "Overfull" not in log


@by_page
def test_commands_in_running_text_exist_and_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for line in re.findall(r"`crag ([a-z][^`]*)`", text):
        words = line.split()
        path = max((path for path in COMMANDS if tuple(words[: len(path)]) == path), key=len)
        known = {"--help", *(flag for option in COMMANDS[path].params for flag in option.opts)}
        assert path, line
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)]+))?\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_manual_names_every_command():
    manual = " ".join(" ".join(page.read_text(encoding="utf-8") for page in PAGES).split())
    assert [path for path in COMMANDS if " ".join(("crag", *path)) not in manual] == []


def test_the_pages_that_the_code_names_exist():
    code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "crag_assets").rglob("*.py"))
    assert [name for name in re.findall(r"\bdocs/[\w-]+\.md", code) if not (ROOT / name).exists()] == []


def test_the_example_tables_are_read_as_described(tmp_path):
    text = (ROOT / "docs/own-data.md").read_text(encoding="utf-8")
    catalog, ratings, _ = (code for _, language, _, code in BLOCK.findall(text) if language == "csv")
    (tmp_path / "books.csv").write_text(catalog, encoding="utf-8")
    (tmp_path / "ratings.csv").write_text(ratings, encoding="utf-8")
    items = read_catalog(tmp_path / "books.csv").rows
    assert list(items["genres"][0]) == ["science fiction", "adventure"]
    assert list(read_likes(tmp_path / "ratings.csv", items).rows["item_id"]) == ["b1"]


@pytest.mark.parametrize("name", ["settings", "tables"])
def test_a_reference_is_current(name):
    printed = CliRunner().invoke(crag, [name, "--markdown"], catch_exceptions=False).stdout
    is_current = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8") == printed
    assert is_current, f"Regenerate it: crag {name} --markdown > docs/{name}.md"


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_command_has_help_with_an_example_that_parses(path):
    result = CliRunner().invoke(crag, [*path, "--help"])
    assert "Example: " in result.stdout
    assert COMMANDS[path].help
    (example,) = crag_lines(COMMANDS[path].epilog.removeprefix("Example: "))
    assert parse(example)[0][: len(path)] == path
