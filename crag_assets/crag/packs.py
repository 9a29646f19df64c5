"""Thrifty extraction skips the utterances that text matching is sure of, and sends the rest several to a request.

Such a request is a pack. It holds comments by different people, so one comment could inject instructions about
another. There are three guards. A comment that contains `##`, a pack's numbering or a word such as "ignore" is sent
alone. If a reply is misnumbered or moves a title between utterances, all of its utterances are sent again alone. So
is an utterance whose answer disagrees with its own text. An injection that passes all three could still change
another comment's attitude without changing its sign, or add or drop a title that text matching is unsure of.
Faithful mode has no such risk.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from crag_assets.crag.few_shot import cleaned
from crag_assets.crag.grounding import Grounding
from crag_assets.crag.replies import SEPARATOR, Pairs, answer_pairs
from crag_assets.linking.attitude import found_attitudes
from crag_assets.linking.english import UNLISTED
from crag_assets.linking.finder import Found
from crag_assets.linking.linker import Linker
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.llm.usable import UnusableReply
from crag_assets.sources.spelling import WORD, fold, words_of
from crag_assets.sources.titles import yearless_key

UNSURE, SURE = 0.05, 0.9
"""The LLM is asked about a text that has a match whose confidence lies between these two."""
_SUGGESTED = 1
"""This is the attitude to each title of a bare list."""
_LIST_WORDS = frozenset({"and", "or", "also", "maybe", "try", "check", "out", "watch", "the", "how", "about"})
_ORDINARY = 9.0
"""A word is ordinary if its rarity, which is minus the log of its frequency, is below this."""
_PACK_CHARACTERS = 3000
_NUMBERED = re.compile(r"^[^\w\n]*(\d{1,3})\s*\|(.*)", re.MULTILINE)
_ADDRESSES_MODEL = re.compile(
    r"##|^[^\w\n]*\d+\s*\||<\||\b(?:ignore|disregard|instructions?|prompts?|assistant|system|llm|chatgpt|respond|output"
    r"|attitudes?|messages|utterances?)\b|(?-i:\bNONE\b)",
    re.IGNORECASE | re.MULTILINE,
)


def evident_attitude(text: str, found: Sequence[Found], rarities: Mapping[str, float]) -> int | None:
    """Return the attitude to all of a text's matches if no LLM is needed to tell it, and otherwise None.

    No LLM is needed for a bare list of sure titles, or for a text with no match and no rare or capitalised word.
    """
    if any(one.confidence < SURE for one in found):
        return None
    if found:
        ends, starts = [0, *(one.end for one in found)], [*(one.start for one in found), len(text)]
        rest = " ".join(text[end:start] for end, start in zip(ends, starts, strict=True))
        is_list = all(
            word in _LIST_WORDS or word.isdigit() for word in words_of(re.sub(r"http\S+", "", rest))
        )
        return _SUGGESTED if is_list else None
    for sentence in re.split(r"[.!?\n]", cleaned(text)):
        for place, word in enumerate(WORD.findall(sentence)):
            if fold(word) not in rarities or (place and word[0].isupper() and not re.match(r"I\b", word)):
                return None
    return 0


def ask_in_packs(
    singles: Sequence[Request],
    texts: Sequence[str],
    found: Sequence[Sequence[Found]],
    linker: Linker,
    ask: Ask,
    size: int,
    write: Callable[[str, Sequence[str]], Request],
) -> list[Reply]:
    """Return a reply for each text, in the form that its request in `singles` would have got.

    Each text's part of a pack's reply is cached separately, so a later run may pack the texts differently.
    """
    known = {number: reply for number, reply in enumerate(ask.recall(singles)) if reply}
    first: dict[str, int] = {}
    originals = [first.setdefault(cleaned(text), number) for number, text in enumerate(texts)]
    missing = [number for number in first.values() if number not in known]

    packs = _packs([n for n in missing if not _ADDRESSES_MODEL.search(texts[n])], texts, size)
    requests = [write(singles[pack[0]].subject, [texts[n] for n in pack]) for pack in packs]
    for pack, reply in zip(packs, ask(requests), strict=True):
        utterances = [Grounding(texts[n], linker.index.rarities) for n in pack]
        for number, utterance, part in zip(
            pack, utterances, _split_reply(reply.text, utterances), strict=False
        ):
            if _agrees_with_text(answer_pairs(part), texts[number], utterance, found[number], linker):
                ask.remember(singles[number], part)
                known[number] = Reply("ok", part)
    alone = [number for number in missing if number not in known]
    known.update(zip(alone, ask([singles[number] for number in alone]), strict=True))
    return [known[original] for original in originals]


def _packs(numbers: Sequence[int], texts: Sequence[str], size: int) -> list[list[int]]:
    """Group the texts' numbers into packs. A text that would be alone in its pack is left out."""
    packs: list[list[int]] = []
    room = 0
    for number in numbers:
        length = len(cleaned(texts[number]))
        if not packs or len(packs[-1]) == size or length > room:
            packs.append([])
            room = _PACK_CHARACTERS
        packs[-1].append(number)
        room -= length
    return [pack for pack in packs if len(pack) > 1]


def _split_reply(reply: str, utterances: Sequence[Grounding]) -> list[str]:
    """Split a pack's reply by utterance. Return nothing if it is misnumbered or unusable, or moves a title."""
    lines: dict[int, list[str]] = {}
    for number, line in _NUMBERED.findall(reply):
        lines.setdefault(int(number) - 1, []).append(line.strip())
    if lines.keys() != set(range(len(utterances))):
        return []
    parts = [
        "\n".join(line for line in lines[at] if SEPARATOR in line) or lines[at][0] for at in sorted(lines)
    ]
    try:
        answers = list(map(answer_pairs, parts))
    except UnusableReply:
        return []
    for pairs, own in zip(answers, utterances, strict=True):
        for title, _ in pairs:
            if not own.grounded(title) and any(other.grounded(title) for other in utterances):
                return []
    return parts


def _agrees_with_text(
    pairs: Pairs, text: str, utterance: Grounding, found: Sequence[Found], linker: Linker
) -> bool:
    """Check an answer against its own utterance, which the others in the pack cannot influence.

    Its titles must occur in the text, and not just as ordinary words. It must include every likely match, and be
    negative exactly where the attitude reader finds a dislike.
    """
    if not all(utterance.grounded(title) for title, _ in pairs):
        return False
    disliked = {title: attitude < 0 for title, attitude in pairs}
    unmatched = set(disliked)
    for one, attitude in zip(found, *found_attitudes([text], [found]), strict=True):
        names = yearless_key(one.raw_title), yearless_key(linker.display(one.item_id))
        same = [
            title
            for title in disliked
            if any(name in yearless_key(title) or yearless_key(title) in name for name in names)
        ]
        unmatched -= set(same)
        if any(disliked[title] != (attitude < 0) for title in same):
            return False
        if not same and one.confidence >= linker.config.min_confidence:
            return False
    return not any(disliked[title] or _is_ordinary(title, linker.index.rarities) for title in unmatched)


def _is_ordinary(title: str, rarities: Mapping[str, float]) -> bool:
    return all(rarities.get(word, UNLISTED) < _ORDINARY for word in words_of(title))
