"""From a reply to an extraction request to the mentions that its utterance bears out."""

import re
from collections.abc import Mapping

from crag_assets.linking.grounding import Utterance
from crag_assets.linking.mention import Mention, failure
from crag_assets.linking.prompts import NOTHING
from crag_assets.linking.replies import parse_pairs, parse_score
from crag_assets.linking.spelling import key_of
from crag_assets.llm.usable import NOT_IN_FORM, Outcome, UnusableReply

_SAYS_NONE = re.compile(
    r"\W*(?:(?:none|no|n/a|nothing)\W*$|(?:there (?:are|is) )?no \w+(?: titles?)? (?:\w+ )?(?:mentioned|named|found))",
    re.IGNORECASE | re.MULTILINE,
)

Pairs = list[tuple[str, int]]


def answer_pairs(reply: str) -> Pairs:
    """Each title with its attitude. A reply must give those, or say that there are none."""
    lines = parse_pairs(reply)
    if not (lines or _SAYS_NONE.match(reply)):
        raise UnusableReply(NOT_IN_FORM)
    pairs = []
    for title, score in lines:
        if not title.startswith(NOTHING):
            if (attitude := parse_score(score)) is None:
                raise UnusableReply("the reply gives a title no attitude")
            pairs.append((title, attitude))
    return pairs


def extracted(text: str, outcome: Outcome[Pairs], model: str, rarities: Mapping[str, float]) -> list[Mention]:
    """Mentions that are yet to be linked, each once."""
    if (pairs := outcome.answer) is None:
        return [failure(model, outcome.status)]
    utterance = Utterance(text, rarities)
    mentions: dict[str, Mention] = {}
    for written, attitude in pairs:
        if title := utterance.grounded(written):
            mentions.setdefault(key_of(title), Mention(title, None, attitude, model, None))
    return list(mentions.values())
