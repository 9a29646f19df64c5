"""Reads Reddit-v2's model-labelled mentions, against which linking is scored."""

import html
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import xxhash
from rapidfuzz import fuzz, process

from crag_assets.sources.files import json_lines

Half = Literal["validation", "test"]
FILES = ("test_turns.jsonl", "replies_link_reflect.jsonl")
ATTITUDES_FILE = "replies_extract.jsonl"


class _TestTurn(msgspec.Struct):
    turn_id: str
    conv_id: str


class _Extraction(msgspec.Struct):
    extracted: str


class _LinkedTurn(msgspec.Struct):
    turn_id: str
    utterance: str
    candidates: list[_Extraction]
    linked_titles: list[str]
    linked_imdb_ids: list[str]


class _ExtractedTurn(msgspec.Struct):
    utterance: str
    parsed: list[tuple[str, str]]


class Labelled(NamedTuple):
    thread_id: str
    text: str
    links: list[tuple[str, str]]
    """Each extracted title, and the IMDb id that the authors linked it to."""


def read_labelled(files: Sequence[Path], half: Half) -> list[Labelled]:
    """One half's distinct utterances. `files` are those named in `FILES`. A thread's hash decides its half."""
    # "t3_zhzwle_4/88" is one path through the thread "t3_zhzwle".
    threads = {turn.turn_id: turn.conv_id.rsplit("_", 1)[0] for _, turn in json_lines(files[0], _TestTurn)}
    utterances: dict[tuple[str, str], Labelled] = {}
    for _, record in json_lines(files[1], _LinkedTurn):
        thread_id = threads.get(record.turn_id, record.turn_id)
        if xxhash.xxh3_64_intdigest(thread_id.encode()) % 2 == (half == "test"):
            text = html.unescape(record.utterance)
            utterances.setdefault((thread_id, text), Labelled(thread_id, text, _links(record)))
    return list(utterances.values())


def labelled_attitudes(files: Sequence[Path]) -> dict[tuple[str, str], int]:
    """By utterance and extracted title. A few have a stray mark beside the number."""
    return {
        (html.unescape(record.utterance), title): int(number[0])
        for file in files
        for _, record in json_lines(file, _ExtractedTurn)
        for title, attitude in record.parsed
        if (number := re.search(r"-?\d", attitude))
    }


def _links(record: _LinkedTurn) -> list[tuple[str, str]]:
    """Where reflection dropped titles, each link goes with the extracted title most like it."""
    extracted = [candidate.extracted for candidate in record.candidates]
    if extracted and len(extracted) != len(record.linked_titles):
        extracted = [
            process.extractOne(title, extracted, scorer=fuzz.ratio)[0] for title in record.linked_titles
        ]
    return list(zip(extracted, record.linked_imdb_ids, strict=False))
