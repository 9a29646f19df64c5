import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.linking.attitude import found_attitudes

FINDS = {
    "like alien but funny": ["alien"],
    "movies like her": ["her"],
    "i liked incepton": ["inception"],
    "I saw It yesterday and loved it": ["it"],
    "Up": ["up"],
    "1. Heat\n2. Her\n3. 1917": ["heat", "her", "1917"],
    "the matrix, toy story 2 and rocky iv": ["matrix", "toy2", "rocky4"],
    "Try The Thing (2011) or Heat 1986.": ["thing11", "heat86"],
    "Amélie (2001) is lovely": ["amelie"],
    "**Get Out** and _Paris, Texas_": ["out", "paris"],
    "Blade Runner 2049 beats Blade Runner": ["runner49", "runner"],
    "Anything like LOTR or T2?": ["fellowship", "t2"],
    "Shawshank Redemtion\n\nSpirted Away": ["shawshank", "spirited"],
    "[this one](https://www.imdb.com/title/tt0133093/?ref_=x)": ["matrix"],
    "[The Thing](https://m.imdb.com/title/tt0905372/)": ["thing11"],
    "see imdb.com/title/tt0133093": ["matrix"],
    "[Heat](https://www.imdb.com/title/tt9999999/)": [],
    "https://example.org/Inception/Alien": [],
    "It is up to her to get out of the heat.": [],
    "I want something like it": [],
    "Thank you!": [],
    "Toy Story 5": [],
    "anything but horror": [],
    "": [],
}


@pytest.mark.parametrize(("text", "item_ids"), FINDS.items())
def test_mentions_are_told_from_ordinary_words(linker, text, item_ids):
    assert [one.item_id for one in linker.find([text])[0]] == item_ids


def test_a_mention_has_its_place_and_method(linker):
    text = "😀 Try Spider-Man, or [*Neo*](https://imdb.com/title/tt0133093)"
    first, second = linker.find([text])[0]
    assert (first.raw_title, first.start, first.end, first.method) == ("Spider-Man", 6, 16, "text")
    assert (second.raw_title, second.confidence, second.method) == ("Neo", 1.0, "link")


def test_a_lower_threshold_adds_doubtful_matches(linker):
    assert linker.find(["the alien was green"]) == [[]]
    (doubtful,) = linker.find(["the alien was green"], min_confidence=0.01)[0]
    assert doubtful.item_id == "alien"
    assert doubtful.confidence < 0.5


PIECES = [
    "Heat",
    "alien",
    "Her",
    "incepton",
    "like",
    "similar",
    "to",
    "and",
    "Toy",
    "Story",
    "2",
    "1986",
    "loved",
]
MARKS = [" ", " ", ", ", "\n", " (", ")", '"', ". ", "-", "####", "\ud83d", "\0", "ß", "_", ""]
TEXTS = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(MARKS)), max_size=6).map(
    lambda parts: "".join(word + mark for word, mark in parts)
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(TEXTS | st.text(max_size=20), max_size=4))
def test_no_text_changes_what_is_found_in_another(linker, texts):
    together = linker.find(texts, 0.01)
    assert together == [linker.find([text], 0.01)[0] for text in texts]
    for text, row in zip(texts, together, strict=True):
        assert all(text[one.start : one.end] == one.raw_title for one in row)
        assert all(one.end <= following.start for one, following in zip(row, row[1:], strict=False))  # noqa: RUF007
        assert len(*found_attitudes([text], [row])) == len(row)
