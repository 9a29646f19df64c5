"""The parts that the requests of extraction and linking share.

Each runs instruction, examples, utterance: what is shared comes first, for providers' prompt caches.
"""

import json
import re
from collections.abc import Sequence

from crag_assets.crag.prompting import any_of, one_line, without_separator
from crag_assets.crag.replies import SEPARATOR
from crag_assets.llm.messages import Request, Role

LONGEST_UTTERANCE = 6000
"""Characters of an utterance that a model is shown."""
_LINK = re.compile(r"\]\(https?://[^\s)]*\)|https?://\S+")


def few_shot_request(
    subject: str, prompt: str, examples: Sequence[tuple[str, str]], question: str, lines: int, grammar: str
) -> Request:
    messages: list[tuple[Role, str]] = [("system", prompt)]
    for example, answer in examples:
        messages += [("user", example), ("assistant", answer)]
    return Request(subject, (*messages, ("user", question)), min(40 + 24 * lines, 4000), grammar)


def cleaned(text: str) -> str:
    """What a model sees of an utterance: no addresses, and nothing that looks like a line of an answer."""
    text = _LINK.sub(lambda link: "]" * link[0].startswith("]"), text[: 4 * LONGEST_UTTERANCE])
    lines = without_separator(text[:LONGEST_UTTERANCE]).split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))


def quoted(text: str) -> str:
    """One JSON string, so that an utterance cannot pass for the start of another, or for a chat token."""
    return json.dumps(cleaned(text).replace("<|", "< |"), ensure_ascii=False)


def quoted_with_lines(text: str, lines: Sequence[str]) -> str:
    return "\n".join([quoted(text), *(one_line(cleaned(line)) for line in lines)])


def line_grammar(lines: Sequence[tuple[str, str]]) -> str:
    """A grammar of one line for each name, which ends as its rule says."""
    rules = [f"{any_of([one_line(cleaned(name)) + SEPARATOR])} {rule}" for name, rule in lines]
    return "root ::= " + ' "\\n" '.join(rules)
