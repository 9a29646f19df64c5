"""Asks a model for a list of titles, which both seeding and recommendation do."""

import re
from collections.abc import Mapping, Sequence

from crag_assets.crag.catalog import Catalog
from crag_assets.crag.prompting import Prompt, request
from crag_assets.crag.replies import are_sentences, parse_titles
from crag_assets.dialogue.lists import Listing, Listings
from crag_assets.dialogue.query import Query
from crag_assets.llm.messages import Ask
from crag_assets.llm.refusals import is_refusal
from crag_assets.llm.usable import UnusableReply, ask_whole

_TITLE_RULE = r'title ::= [^\n#*"<\[( ] (" "? [^\n#*"<\[( ]){0,70}'
"""Brackets are forbidden, since otherwise the embedded model spends half its time on years that it makes up."""
_TOKENS_A_TITLE = 25
_DIGITS = re.compile(r"\d+")


def ask_for_titles(
    queries: Sequence[Query],
    catalog: Catalog,
    ask: Ask,
    prompt: Prompt,
    n: int,
    hints: Mapping[str, str] | None = None,
    shown: Mapping[str, Sequence[str]] | None = None,
    may_be_short: bool = False,
) -> Listings:
    """Ask for `n` titles for each query, and link them to items.

    `hints` maps a turn to extra text for its prompt, and `shown` to the items in that text, which help to tell
    namesakes apart. A list of fewer than half of the `n` titles is unusable, unless `may_be_short` is set.
    """

    def read(reply: str, _: int) -> list[str]:
        written = parse_titles(reply)
        titles = [*dict.fromkeys(written)]
        is_prose = are_sentences(titles) or (len(titles) == 1 and is_refusal(reply))
        is_template = len(titles) > 2 and len({_DIGITS.sub("", title) for title in titles}) == 1
        # Some real titles are sentences, and some series differ only in a number, so a known title saves the reply.
        if not titles or ((is_prose or is_template) and set(catalog.titles.values()).isdisjoint(titles)):
            raise UnusableReply("the reply is no list of titles")
        if not may_be_short and 2 * (len(written) if len(titles) > 1 else 1) < n:
            raise UnusableReply(f"the reply lists fewer than half of the {n} titles that were asked for")
        return written

    form = "Reply with a numbered list of different titles, one a line, with no years and no comments."
    lines = " ".join(f'"{number}. " title "\\n"' for number in range(1, n + 1))
    grammar, max_tokens = f"root ::= {lines}\n{_TITLE_RULE}", max(512, _TOKENS_A_TITLE * n)
    requests = []
    for query in queries:
        tail = f"{(hints or {}).get(query.turn_id, '')}\n\nList {n} titles.".lstrip()
        requests.append(request(query, prompt, form, tail, max_tokens, grammar))
    outcomes = ask_whole(ask, requests, read)
    times = {query.turn_id: query.created_at for query in queries}
    linked = catalog.link({each.subject: each.answer or [] for each in outcomes}, times, shown)
    return {each.subject: Listing([*dict.fromkeys(linked[each.subject])], each.status) for each in outcomes}
