import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crag_assets.errors import CragError
from crag_assets.sources.pickles import read_pickle

FRAME = {
    "title": ["Amélie", "Heat", "1917"],
    "imdb_id": ["tt0211915", "tt0113277", "tt8579674"],
    "votes": [3, 2, 1],
}
OLDER = sorted(Path(__file__).with_name("pickles").glob("*.pkl"))
"""What `contents` gives, pickled under the versions of pandas in their names."""


def contents():
    frame = pd.DataFrame(FRAME, index=[5, 7, 9])
    return {
        "frame": frame,
        "matrix": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        "ids": np.array(["tt1", "tt22"]),
        "objects": np.array(["a", 1], dtype=object),
        "scalar": np.int64(7),
        "typed": frame[["title"]].astype("string").reset_index(drop=True),
    }


@pytest.mark.parametrize("source", [*OLDER, 2, 3, 4, 5], ids=lambda source: getattr(source, "stem", source))
def test_real_pickles_of_any_age(save, source):
    found = read_pickle(source if source in OLDER else save("a.pkl", pickle.dumps(contents(), source)))
    assert found.pop("matrix").tolist() == [[0, 1, 2], [3, 4, 5]]
    assert found == {
        "frame": FRAME,
        "ids": ["tt1", "tt22"],
        "objects": ["a", 1],
        "scalar": 7,
        "typed": {"title": FRAME["title"]},
    }


def test_a_frame_with_other_kinds_of_column_still_gives_its_text(save):
    frame = pd.DataFrame(FRAME).astype({"title": object, "imdb_id": object})
    frame = frame.assign(
        day=pd.Timestamp("2024-01-01"), kind=pd.Categorical(list("aab")), n=pd.array([1, None, 2])
    )
    found = read_pickle(save("a.pkl", pickle.dumps(frame.iloc[1:])))
    assert (found["title"], found["imdb_id"]) == (FRAME["title"][1:], FRAME["imdb_id"][1:])


def calling(function, *args):
    return pickle.dumps(type("Trap", (), {"__reduce__": lambda self: (function, args)})())


def test_a_pickle_that_would_run_code_is_refused(save, tmp_path):
    trap = save("a.pkl", calling(exec, f"open({str(tmp_path / 'ran')!r}, 'w')"))
    with pytest.raises(CragError, match=r"a.pkl .* asks to run builtins.exec"):
        read_pickle(trap)
    assert not (tmp_path / "ran").exists()


def test_not_even_numpy_is_called(save, tmp_path):
    with pytest.raises(CragError, match="does not hold what the release should"):
        read_pickle(save("a.pkl", calling(np.save, str(tmp_path / "ran.npy"), [1])), list[str])
    assert not (tmp_path / "ran.npy").exists()


def test_shared_lists_are_not_multiplied_and_loops_or_cuts_are_refused(save):
    shared, loop = ["x"], []
    for _ in range(60):
        shared = [shared, shared]
    loop.append(loop)
    found = read_pickle(save("a.pkl", pickle.dumps(shared)))
    assert len(found) == 2
    for content in (pickle.dumps(loop), pickle.dumps(contents())[:-40], b""):
        with pytest.raises(CragError, match="not a whole pickle"):
            read_pickle(save("a.pkl", content))
