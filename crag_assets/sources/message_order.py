"""The order of each dialogue's rows: by position, by time, or else as in the file."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.headers import FACT, ORDER, RATING, USER, has_word, header_key
from crag_assets.sources.sheet import Sheet

UNSPOKEN_ROLES = ("system", "developer", "tool", "function")
_NUMBERED = re.compile(r"(?:[A-Za-z]{0,7}|.*[_:#])(\d{1,19})(?:\.0)?")
"""As in `7`, `m7` or `d2:7`."""
_GREETING = re.compile(r"(?i)\W*(hi|hello|hey|welcome|good (morning|afternoon|evening)|how (can|may) I)\b")


class MessageRow(NamedTuple):
    row: int
    role: str
    text: str | None


def order_messages(
    dialogues: Collection[list[MessageRow]],
    sheet: Sheet,
    times: list[datetime | None],
    is_seeker: Mapping[str, bool],
    newest_first: bool | None,
) -> None:
    """Sorts each list in place, and stops if an unread column or the file's direction leaves the order in doubt."""
    numbers = pc.replace_substring_regex(sheet.text("position"), r"^[A-Za-z]+(?:.*[_:#])?(\d+)$", r"\1")
    positions = replace(sheet, columns={"position": numbers}).numbers("position").to_pylist()
    unordered, directions = [], set()
    for said in dialogues:
        orders = (_given(said, order) for order in (positions, times))
        if keys := next((keys for keys in orders if len(set(keys)) > 1), None):
            directions.add(keys == sorted(keys, reverse=True))
        else:
            unordered.append(said)
    for name, order in (("time", times), ("position", positions)):
        if name in sheet:
            for said in dialogues:
                _put_in_order(said, order, sheet, name)
    if "position" not in sheet:
        spoken = [
            [one.row for one in said if one.role.casefold() not in UNSPOKEN_ROLES] for said in dialogues
        ]
        sheet.refuse_ambiguous("position", lambda _, header: _numbers_otherwise(sheet, header, spoken))
        sheet.refuse_ambiguous("time", lambda _, header: _dates_otherwise(sheet, header, spoken))
    if newest_first is None and len(directions) != 1:
        _refuse_ambiguous_direction(sheet, unordered, [time for time in times if time], is_seeker)
    # Where nothing orders a dialogue, it runs the way that the file's others do.
    if directions == {True} if newest_first is None else newest_first:
        for said in unordered:
            said.reverse()


def _given(said: list[MessageRow], order: list[Any]) -> list[Any]:
    return [order[one.row] for one in said if order[one.row] is not None]


def _refuse_ambiguous_direction(
    sheet: Sheet, dialogues: list[list[MessageRow]], times: list[datetime], is_seeker: Mapping[str, bool]
) -> None:
    """Stop if dialogues that only the file orders may run backwards. Most open with a request or a greeting."""
    ways = []
    for said in dialogues:
        if len(spoken := [one for one in said if one.role.casefold() in is_seeker and one.text]) > 1:
            first, last = (is_seeker[one.role.casefold()] for one in (spoken[0], spoken[-1]))
            ways.append(1 if _GREETING.match(spoken[0].text or "") else first - last)
    latest_first = len(set(times)) > 1 and times == sorted(times, reverse=True)
    if ways.count(-1) > len(ways) / 2 or (latest_first and ways.count(1) < len(ways) / 2):
        raise CragError(
            f"{sheet.source}: no position or time orders a dialogue's rows, and they may run backwards. Set "
            f"{sheet.setting}.newest_first = true if its last utterance comes first, or = false if not."
        )


def _put_in_order(said: list[MessageRow], order: list[Any], sheet: Sheet, name: str) -> None:
    """By time and then again by position, so that times settle equal positions."""
    given = _given(said, order)
    if given == sorted(given):
        return
    for one in said:
        decides = name == "position" or "position" not in sheet
        if order[one.row] is None and decides and one.text and one.role.casefold() not in UNSPOKEN_ROLES:
            raise sheet.error(
                one.row, f"{sheet.headers[name]} is empty, in a dialogue that is out of order. Fill it in."
            )
    if given == sorted(given, reverse=True):  # Where the newest is first, it is so among equals too.
        said.reverse()
    earliest = min(given)
    said.sort(key=lambda one: earliest if order[one.row] is None else order[one.row])


def _numbers_otherwise(sheet: Sheet, header: str, dialogues: list[list[int]]) -> bool:
    """Whether an unread column numbers the utterances, in another order than they now have."""
    if has_word(header, USER, RATING, FACT - ORDER) or not header_key(header):
        return False
    cells = sheet.cells(header).to_pylist()
    found = [[_NUMBERED.fullmatch(cells[row]) for row in rows if cells[row]] for rows in dialogues]
    if not all(map(all, found)):
        return False
    lists = [[int(number[1]) for number in numbers if number] for numbers in found]
    counts = all(sorted(one) == [min(one) + step for step in range(len(one))] for one in lists)
    is_all_there_is = "time" not in sheet and all(len(set(one)) == len(one) for one in lists)
    return (counts or is_all_there_is or has_word(header, ORDER)) and any(one != sorted(one) for one in lists)


def _dates_otherwise(sheet: Sheet, header: str, dialogues: list[list[int]]) -> bool:
    """Whether a second column of times gives another order, as when the first holds only the day."""
    if not sheet.holds_times(header) or has_word(header, frozenset({"updated", "modified", "edited"})):
        return False
    values = sheet.cells(header).to_pylist()
    lists = ([values[row] for row in rows if values[row]] for rows in dialogues)
    return any(one != sorted(one) for one in lists)
