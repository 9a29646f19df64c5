"""What the wording of an English question says about the kind of answer that it wants."""

import re

ASKS_WHEN = re.compile(r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|week|day|date)\b", re.I)
ASKS_SEVERAL = re.compile(
    r"\b(?:has|have|both|how many|are|were)\b|^(?:what|which) (?:\w+ ){0,3}?\w+[^s]s (?:do|does|did|of)\b",
    re.I,
)
ASKS_PAST = re.compile(r"\b(?:did|was|were|had|said|told|happened|(?:have|has) (?:i|we|you))\b", re.I)
ASKS_EARLIER = re.compile(
    r"\b(?:used to|before|earlier|first|ever|(?<!how )old|(?:previous|former|original|initial)(?:ly)?)\b"
    r"|^(?!.*\bdid (?:i|we|you) (?:say|tell|mention)\b).*\b(?:did|was|were|had)\b",
    re.I | re.S,
)
"""A question about how things were, to which the newest fact need not be the answer."""
ASKS_ASSISTANT = re.compile(
    r"\b(?:(?:did|have|had) (?:you|the (?:assistant|bot|agent|ai))"
    r"|(?:you|the (?:assistant|bot|agent|ai)) (?:\w+ly )?(?:\w\w+[^e]ed|said|told|gave|wrote|made|sent|found|came up)"
    r"|your (?:\w+ )?(?:advice|suggestion|recommendation|answer|reply|explanation|tip|idea)s?)\b",
    re.I,
)
SAYING = frozenset({"say", "said", "tell", "told", "talk", "mention", "discuss", "ask", "happen", "chat"})
"""The stems of a question that asks for anything that was said."""
