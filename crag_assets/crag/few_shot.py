"""Builds the few-shot requests of extraction and linking.

A request holds the instruction, then the examples, then the utterance. The shared text comes first so that
providers' prompt caches can reuse it.
"""

import json
import re
from collections.abc import Sequence

from crag_assets.crag.prompting import any_of, one_line, without_separator
from crag_assets.crag.replies import SEPARATOR
from crag_assets.llm.messages import Request, Role

LONGEST_UTTERANCE = 6000
"""A model is shown at most this many characters of an utterance."""
_LINK = re.compile(r"\]\(https?://[^\s)]*\)|https?://\S+")


def few_shot_request(
    subject: str, prompt: str, examples: Sequence[tuple[str, str]], question: str, lines: int, grammar: str
) -> Request:
    """Build a request whose token limit allows a reply of up to `lines` lines."""
    messages: list[tuple[Role, str]] = [("system", prompt)]
    for example, answer in examples:
        messages += [("user", example), ("assistant", answer)]
    return Request(subject, (*messages, ("user", question)), min(40 + 24 * lines, 4000), grammar)


def cleaned(text: str) -> str:
    """Shorten an utterance for a prompt, and remove URLs, blank lines and the separator that replies use."""
    text = _LINK.sub(lambda link: "]" * link[0].startswith("]"), text[: 4 * LONGEST_UTTERANCE])
    lines = without_separator(text[:LONGEST_UTTERANCE]).split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))


def quoted(text: str) -> str:
    """Write an utterance as a JSON string, so that its text cannot imitate another utterance or a chat token."""
    return json.dumps(cleaned(text).replace("<|", "< |"), ensure_ascii=False)


def quoted_with_lines(text: str, lines: Sequence[str]) -> str:
    return "\n".join([quoted(text), *(one_line(cleaned(line)) for line in lines)])


def line_grammar(lines: Sequence[tuple[str, str]]) -> str:
    """Return a GBNF grammar with one line `name####answer` for each pair of a name and its answer's rule."""
    rules = [f"{any_of([one_line(cleaned(name)) + SEPARATOR])} {rule}" for name, rule in lines]
    return "root ::= " + ' "\\n" '.join(rules)
