"""LLM-REDIAL (Liang et al., 2024): model-written dialogues of Amazon reviewers, with their histories.

Its authors give it out on request only. This reader follows the documented layout of one domain's folder:
`final_data.jsonl`, `item_map.json` and `Conversation.txt`. Unlike the authors' code, a case keeps the last turn
before the one that names its target.
"""

import html
import re
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from crag_assets.errors import CragError
from crag_assets.sources.files import json_lines, opened, read_json
from crag_assets.sources.spelling import padded_words
from crag_assets.sources.titles import read_title
from crag_assets.store.output import Output
from crag_assets.store.tables.conversations import MEMORY_CASES
from crag_assets.store.tables.sources import ITEMS

_TitleAndYear = tuple[str, int | None]
_Line = tuple[bool, str]
"""Whether the user speaks, and the words."""

_EDITION = re.compile(
    r"\s(?:\[[^\[\]]*\]|\([^()]*\b(?:edition|widescreen|full ?screen|dvd|vhs|blu-ray|unrated)\b[^()]*\)|VHS$|DVD$)",
    re.IGNORECASE,
)
_SPEAKER = re.compile(r"(User|Agent)\s*:\s*(.*)")


class _Conversation(msgspec.Struct):
    conversation_id: int
    rec_item: list[str]


class _User(msgspec.Struct, rename={"conversations": "Conversation"}):
    history_interaction: list[str]
    conversations: list[dict[str, _Conversation]]


def read_items(item_map: Path) -> pd.DataFrame:
    """Editions of one title are one item, under the first one's ASIN: a model names titles, not products."""
    titles, item_ids = _titles(item_map)
    return ITEMS.frame(
        {"item_id": asin, "title": title, "year": year, "popularity": 0.0, "aliases": []}
        for asin, (title, year) in titles.items()
        if item_ids[asin] == asin
    )


def read_cases(users: Path, item_map: Path, conversations: Path) -> Output:
    """Each dialogue up to the first turn that names its target. That turn goes too, as it describes the item.

    Histories carry no dates, so the target is taken out of them. The `user_likes` labels are never read.
    """
    (titles, item_ids), dialogues = _titles(item_map), _dialogues(conversations)
    rows, left_out = [], Counter[str]()
    for line, record in json_lines(users, dict[str, _User]):
        for user_id, user in record.items():
            past = dict.fromkeys(item_ids[asin] for asin in user.history_interaction if asin in item_ids)
            for talk in (talk for entry in user.conversations for talk in entry.values()):
                name = str(talk.conversation_id)
                if name not in dialogues:
                    raise CragError(
                        f"{users}, line {line}: conversation {name} is not in {conversations.name}, or is "
                        "listed twice. Take all the files from one domain's folder."
                    )
                turns = dialogues.pop(name)
                targets = list(dict.fromkeys(item_ids[asin] for asin in talk.rec_item if asin in item_ids))
                cut = _first_naming(turns, [titles[target][0] for target in targets])
                if cut is None:
                    left_out["target_never_named"] += 1
                elif not any(is_user for is_user, _ in turns[:cut]):
                    left_out["target_named_at_once"] += 1
                else:
                    history = [item_id for item_id in past if item_id not in targets]
                    rows.append(_case(name, turns[:cut], user_id=user_id, history=history, targets=targets))
    if not rows:
        raise CragError(f"No dialogue in {conversations} names its rec_item after the user has spoken.")
    return Output(MEMORY_CASES.frame(rows), notes=dict(left_out))


def _case(name: str, turns: list[_Line], **columns: Any) -> dict[str, Any]:
    context = [
        {"turn_id": f"{name}:{at}", "is_seeker": is_user, "text": text, "item_ids": [], "attitudes": []}
        for at, (is_user, text) in enumerate(turns)
    ]
    return {
        "case_id": f"{name}:{len(turns)}",
        "dialogue_id": name,
        "context": context,
        "named": [],
        **columns,
    }


def _titles(item_map: Path) -> tuple[dict[str, _TitleAndYear], dict[str, str]]:
    """Each ASIN's title, and the ASIN that stands for that title."""
    titles = {
        asin: read_title(_EDITION.sub("", " ".join(html.unescape(name).split())), whole=True)[:2]
        for asin, name in read_json(item_map, dict[str, str | None]).items()
        if name and name.strip()
    }
    first: dict[_TitleAndYear, str] = {}
    return titles, {
        asin: first.setdefault((_words(title), year), asin) for asin, (title, year) in titles.items()
    }


def _dialogues(path: Path) -> dict[str, list[_Line]]:
    try:
        with opened(path) as stream:
            lines = stream.read().decode("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise CragError(f"{path} is not UTF-8 at byte {error.start:,}. Save it as UTF-8.") from None
    dialogues: dict[str, list[_Line]] = {}
    turns: list[_Line] | None = None
    for number, (before, line) in enumerate(zip(["", *lines], map(str.strip, lines), strict=False), 1):
        if line.isdecimal() and not before.strip():
            if line in dialogues:
                raise CragError(f"{path}, line {number}: conversation {line} is there twice. Remove one.")
            turns = dialogues[line] = []
        elif turns is not None and (said := _SPEAKER.fullmatch(line)):
            turns.append((said[1] == "User", said[2]))
        elif line and turns:
            turns[-1] = turns[-1][0], f"{turns[-1][1]} {line}"
        elif line and turns is None:
            raise CragError(f"{path}, line {number}: expected a conversation's number on a line of its own.")
    return dialogues


def _first_naming(turns: list[_Line], titles: list[str]) -> int | None:
    """A leading article may be missing: `the Matrix` and `Matrix` both name the film."""
    wanted = [re.sub(r"^ (?:the|an?) (?=\S)", " ", _words(title)) for title in titles]
    said = (_words(html.unescape(text)) for _, text in turns)
    return next((at for at, words in enumerate(said) if any(title in words for title in wanted)), None)


def _words(text: str) -> str:
    return padded_words(text.replace("&", " and "))
