import pytest

from crag_assets.errors import CragError
from crag_assets.sources.llm_redial import read_cases, read_items
from crag_assets.store.tables.conversations import MEMORY_CASES
from tests.support.memory_runs import write_llm_redial

TITLES = {
    "0001": "The Matrix [VHS]",
    "630X": "The Matrix (Widescreen Edition)",
    "B1": "Bonnie &amp; Clyde (1967)",
    "B2": "1917",
    "B3": None,
}
USERS = {"A1": (["630X", "B1", "B3", "gone"], {5: "0001", 6: "B1"}), "A2": (["B2"], {7: "B2", 8: "B2"})}
DIALOGUES = {
    5: [
        "User: Any science fiction?\n1999",
        "Agent: Which era?",
        "User: That one.",
        "Agent: Matrix, then.",
        "User: Good.",
    ],
    6: ["User: Crime, please.", 'Agent: "Bonnie and Clyde".'],
    7: ["User: A war film?", "Agent: The one in a single shot."],
    8: ["User: I loved 1917.", "Agent: Watch 1917 again."],
}


@pytest.fixture
def folder(tmp_path):
    return write_llm_redial(tmp_path, USERS, TITLES, DIALOGUES)


def read(folder):
    output = read_cases(folder / "final_data.jsonl", folder / "item_map.json", folder / "Conversation.txt")
    return MEMORY_CASES.conform(output.rows).to_pylist(), output.notes


def test_editions_are_one_item_and_ids_stay_text(folder):
    items = read_items(folder / "item_map.json")
    assert list(zip(items.item_id, items.title, strict=True)) == [
        ("0001", "The Matrix"),
        ("B1", "Bonnie & Clyde"),
        ("B2", "1917"),
    ]
    assert items.year[1] == 1967


def test_dialogues_are_cut_before_the_target_which_leaves_the_history(folder):
    (first, second), notes = read(folder)
    assert [said["text"] for said in first["context"]] == [
        "Any science fiction? 1999",
        "Which era?",
        "That one.",
    ]
    assert (first["history"], first["targets"]) == (["B1"], ["0001"])
    assert (len(second["context"]), second["history"]) == (1, ["0001"])
    assert notes == {"target_never_named": 1, "target_named_at_once": 1}


def test_files_saved_on_windows_read_the_same(folder):
    clean = read(folder)
    for path in folder.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read(folder) == clean


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Conversation.txt", b"5\n\nUser: Hi\n", r"final_data.jsonl, line 1: conversation 6 is not in"),
        ("Conversation.txt", b"Hello\n", r"Conversation.txt, line 1: expected"),
        ("Conversation.txt", b"5\n\n5\n", r"Conversation.txt, line 3: conversation 5 is there twice"),
        ("Conversation.txt", b"5\n\nUser: caf\xe9\n", r"Conversation.txt is not UTF-8"),
        (
            "final_data.jsonl",
            b'{"A1": {"Conversation": []}}',
            r"final_data.jsonl, line 1: .*history_interaction",
        ),
        ("item_map.json", b'{"B1": "cut', r"item_map.json"),
    ],
)
def test_a_faulty_file_is_named(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(CragError, match=message):
        read(folder)
