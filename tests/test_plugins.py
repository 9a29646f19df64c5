import pytest

from crag_assets.errors import CragError
from crag_assets.plugins import Plugin


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "my_reader.py"
    path.write_text("from dataclasses import dataclass\n@dataclass\nclass Read:\n    answer: 'int' = 1\n")
    return path


def test_a_file_or_an_installed_module_is_loaded_as_it_now_stands(source, monkeypatch):
    monkeypatch.syspath_prepend(source.parent)
    specs = [f"{source}:Read", "my_reader:Read"]
    assert [(Plugin(spec).code()[0], Plugin(spec).load()().answer) for spec in specs] == [(source, 1)] * 2
    source.write_text(source.read_text().replace("1", "2"))
    assert [Plugin(spec).load()().answer for spec in specs] == [2, 2]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{}", "does not name a plug-in"),
        ("{}:write", "no function or class called 'write'"),
        ("{}x.py:Read", "does not exist"),
        ("no_such.module:Read", "No Python module 'no_such.module'"),
    ],
)
def test_mistakes_are_named(source, spec, message):
    with pytest.raises(CragError, match=message):
        Plugin(spec.format(source)).load()
