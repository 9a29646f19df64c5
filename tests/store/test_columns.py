import pyarrow as pa

from crag_assets.store.columns import Places, index_in


def test_places_are_found_whether_or_not_a_batch_follows_the_last():
    known = [*"abcdefgh"]
    place_of = Places(pa.chunked_array([known[:3], known[3:]]))
    for batch in ("aab", "cdd", "gf", "h", "ab", "", "c?d", ["e", None]):
        values = pa.array([*batch], pa.string()).dictionary_encode()
        expected = [known.index(value) if value in known else -1 for value in batch]
        assert place_of(values).tolist() == index_in(values, known).tolist() == expected
