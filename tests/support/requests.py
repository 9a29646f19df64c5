"""Plays the model-written requests, and checks the answers by other means than the recommender's own."""

import json
import re
from pathlib import Path

from tests.support.scripted import query

FOLDER = Path(__file__).parents[1] / "serving/requests"
NOT_FOR_CHILDREN = {"horror", "adult", "thriller", "crime", "war", "film-noir"}


def cases(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def talk(recommender, *requests, n=5, user=None):
    messages, answers = [], []
    for text in requests:
        messages.append({"role": "user", "content": text})
        answers.append(recommender.recommend(messages, n, user=user))
        messages.append({"role": "assistant", "content": answers[-1].text})
    return answers


def catalogue(home):
    """From the warehouse: each item's year, genres and people."""
    rows = query(home, "SELECT item_id, year, genres, people FROM items")
    return {item_id: (year, {*(genres or ())}, {*(people or ())}) for item_id, year, genres, people in rows}


def broken(answer, items):
    """Each item that breaks what the answer shows as understood, with the phrases that it breaks."""
    found = {item.label: breaks(answer, item.label, *items[item.item_id]) for item in answer.items}
    return {label: phrases for label, phrases in found.items() if phrases}


def breaks(answer, *item):
    """It reads only the answer's text."""
    shown = re.search(r"^Understood: (.*)\.$", answer.text, re.MULTILINE)
    phrases = [each.removesuffix(" (remembered)") for each in shown[1].split("; ")] if shown else []
    return [phrase for phrase in phrases if not _holds(phrase, *item)]


def _holds(phrase, label, year, genres, people):
    verb, _, rest = phrase.partition(" ")
    if phrase == "for a child":
        return genres & {"family", "children"} and not genres & NOT_FOR_CHILDREN
    if phrase == "for a teenager":
        return genres and not genres & {"horror", "adult"}
    if verb not in ("wants", "no"):
        assert verb in ("loves", "likes", "mentions", "dislikes", "hates"), phrase
        return rest != label
    if years := [int(each) for each in re.findall(r"\b\d{4}\b", rest)]:
        first, last = 0 if "up to" in rest else years[0], 9999 if "or later" in rest else years[-1]
        return year is not None and (first <= year <= last) == (verb == "wants")
    if verb == "wants":
        return (genres | people) & {*rest.split(" or ")}
    known = genres if rest.islower() else people
    return known and rest not in known


def misread(case, answers):
    """The parts of the last answer's request that are not as expected: for each, what was read."""
    answer, expected = answers[-1], dict(case["expect"])
    request, last = answer.request, answers[-2].items if len(answers) > 1 else []
    read = {
        "intent": request.intent,
        "genres": sorted("|".join(sorted(names)) for names in request.genres),
        "no": sorted(request.excluded_genres),
        "people": sorted("|".join(sorted(names)) for names in request.people),
        "no_people": sorted(request.excluded_people),
        "years": request.period and list(request.period),
        "no_years": [list(years) for years in request.excluded_periods],
        "audience": request.audience,
        "likes": sorted(each.title for each in answer.understood if each.attitude > 0),
        "dislikes": sorted(each.title for each in answer.understood if each.attitude < 0),
    }
    for part in ("likes", "dislikes"):
        named = expected.get(part, ())
        expected[part] = sorted(last[int(each[1:]) - 1].title if each[0] == "#" else each for each in named)
    first, end = request.period or (None, None)
    if expected.get("years") == "recent" and (first or 0) >= 2005 and not end:
        expected["years"] = read["years"]
    if expected.get("years") == "old" and (end or 9999) < 1990 and not first:
        expected["years"] = read["years"]
    if {*expected.get("no_includes", "?")} <= {*read["no"]}:
        expected["no"] = read["no"]
    elif "no_includes" in expected:
        expected["no"] = expected["no_includes"]
    expected.setdefault("intent", "request")
    wrong = {part: value for part, value in read.items() if (value or None) != (expected.get(part) or None)}
    if "note" in expected and not any(expected["note"] in notice for notice in answer.notices):
        wrong["note"] = answer.notices
    return wrong
