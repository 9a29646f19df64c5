from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.memory.search.dates import take_dates
from crag_assets.memory.search.relative_dates import take_relative_dates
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


@pytest.mark.parametrize(
    ("phrase", "first", "last"),
    [
        ("yesterday", "2027-01-05", "2027-01-05"),
        ("day before yesterday", "2027-01-04", "2027-01-04"),
        ("Last Friday", "2027-01-01", "2027-01-01"),
        ("last weekend", "2027-01-02", "2027-01-03"),
        ("last week", "2026-12-27", "2027-01-03"),
        ("this week", "2027-01-04", "2027-01-10"),
        ("last month", "2026-12-01", "2026-12-31"),
        ("last year", "2026-01-01", "2026-12-31"),
        ("three days ago", "2027-01-03", "2027-01-03"),
        ("a couple of days ago", "2027-01-04", "2027-01-04"),
        ("a few days ago", "2027-01-02", "2027-01-04"),
        ("over the weekend", "2027-01-02", "2027-01-03"),
        ("a fortnight ago", "2026-12-16", "2026-12-30"),
        ("2 weeks ago", "2026-12-20", "2026-12-26"),
        ("past ten days", "2026-12-27", "2027-01-06"),
    ],
)
def test_relative_dates_on_a_wednesday(phrase, first, last):
    period = date.fromisoformat(first), date.fromisoformat(last)
    assert take_relative_dates(f"Who came {phrase}?", date(2027, 1, 6)) == ("Who came ?", [period])


@pytest.mark.parametrize(
    "text", ["my last day", "years ago", "5 days a week", "the last week of term", "on Mondays"]
)
def test_words_of_time_that_name_no_date(text):
    assert take_relative_dates(text, date(2027, 1, 6)) == (text, [])


def test_an_assistant_is_known_by_its_role_or_by_saying_far_more():
    def kinds(*turns):
        known = Speakers()
        for turn in turns:
            known.add(*turn)
        return [kind[1:].tolist() for kind in known.kinds()]

    assert kinds(("Ada", None, 100), ("Ben", None, 250)) == [[False, False], [True, True]]
    assert kinds(("Ada", None, 100), ("Jarvis", None, 2000)) == [[False, True], [False, False]]
    assert kinds(("Ada", "user", 2000), ("Jarvis", "assistant", 100)) == [[False, True], [False, False]]


def speakers():
    known = Speakers()
    for name in ("Ada Byron", "Will", "user", "C++ (bot)", None, "İz"):
        known.add(name)
    return known


@pytest.mark.parametrize(
    ("question", "reworded", "numbers"),
    [
        ("What is Ada’s dog called?", "What is my dog called?", [1]),
        ("What does ada byron give her dog?", "What do I give my dog?", [1]),
        ("Where will Will go?", "Where will I go?", [2]),
        ("Will it rain in Adana?", "Will it rain in Adana?", []),
        ("What do Ada and Will like?", "What do we like?", [1, 2]),
        ("What has the user told C++ (bot)?", "What has the user told I?", [4]),
    ],
)
def test_first_person(question, reworded, numbers):
    text, names = speakers().in_first_person(question, lambda name: False)
    assert (text, speakers().called(names)) == (reworded, numbers)


PIECES = [
    "in",
    "may",
    "last week",
    "999 years ago",
    "a few days ago",
    "next",
    "past",
    "month",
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
    rest, periods = take_dates(speakers().in_first_person(question, bool)[0], [1, 2024, 9999])
    for today in date.min, date(2024, 2, 29), date.max:
        rest, relative = take_relative_dates(rest, today)
        periods += relative
    assert len(rest) <= len(question)
    assert all(first <= last for first, last in periods)


def test_a_flood_of_dates_is_cut_short():
    assert len(take_dates("in May " * 10_000, [2023])[1]) == 16
