from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.memory.search.dates import take_dates
from crag_assets.memory.search.speakers import Speakers

EIGHTH = [(date(2023, 5, 8), date(2023, 5, 8))]


@pytest.mark.parametrize(
    ("question", "rest", "periods"),
    [
        ("Who came on 8 May, 2023?", "Who came?", EIGHTH),
        ("Who came on May 8th 2023?", "Who came?", EIGHTH),
        ("Who came 8th of may?", "Who came?", EIGHTH),
        ("Who came on 2023-05-08?", "Who came?", EIGHTH),
        ("Who came in Dec. 2022?", "Who came?", [(date(2022, 12, 1), date(2022, 12, 31))]),
        ("Who came in February?", "Who came?", [(date(2023, 2, 1), date(2023, 2, 28))]),
        ("Who saw 1917?", "Who saw 1917?", [(date(1917, 1, 1), date(1917, 12, 31))]),
        ("May April march in Marseille?", "May April march in Marseille?", []),
        ("Who came on 31 June?", "Who came on 31 June?", []),
    ],
)
def test_dates(question, rest, periods):
    assert take_dates(question, [2023]) == (rest, periods)


def speakers():
    known = Speakers()
    for name in ("Ada Byron", "Will", "user", "C++ (bot)", None, "İz"):
        known.number(name)
    return known


@pytest.mark.parametrize(
    ("question", "reworded", "numbers"),
    [
        ("What is Ada’s dog called?", "What is my dog called?", [0]),
        ("What does ada byron give her dog?", "What do I give my dog?", [0]),
        ("Where will Will go?", "Where will I go?", [1]),
        ("Will it rain in Adana?", "Will it rain in Adana?", []),
        ("What do Ada and Will like?", "What do we like?", [0, 1]),
        ("What has the user told C++ (bot)?", "What have I told I?", [3, 2]),
    ],
)
def test_first_person(question, reworded, numbers):
    text, names = speakers().in_first_person(question)
    assert (text, speakers().called(names)) == (reworded, numbers)


PIECES = [
    "in",
    "may",
    "Sept",
    "ſept",
    "31st",
    "0",
    "2023",
    "2023-13-00",
    "2023-00-05",
    ",",
    "Ada's",
    "İZ",
    "٣",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map(" ".join))
def test_any_question_gives_ordered_periods_and_no_more_text(question):
    rest, periods = take_dates(speakers().in_first_person(question)[0], [1, 2024, 9999])
    assert len(rest) <= len(question)
    assert all(first <= last for first, last in periods)


def test_a_flood_of_dates_is_cut_short():
    assert len(take_dates("in May " * 10_000, [2023])[1]) == 16
