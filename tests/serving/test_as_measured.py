"""The list that the server gives for an evaluated dialogue is the one that was scored."""

import pytest

from crag_assets import Recommender
from tests.support.requests import breaks, catalogue
from tests.support.scripted import compute, query


@pytest.mark.parametrize(
    "system",
    ["ease", "ranker", "zero_shot", "self_reflection", "crag_nr12", "crag_nr2", "crag", "crag_ranker"],
)
def test_the_served_list_is_the_measured_one(finished, system):
    compute(finished.home, finished.server, systems=system)
    measured = query(
        finished.home,
        """SELECT any_value(context), list(item_id ORDER BY rank)[:10] FROM rankings JOIN queries q USING (turn_id)
        WHERE q.variant_id = 'sample' GROUP BY turn_id""",
    )
    finished.server.requests.clear()
    differing, compared, items = [], 0, catalogue(finished.home)
    with Recommender(
        home=finished.home, model="none" if system in ("ease", "ranker") else None
    ) as recommender:
        for context, scored in measured:
            messages = [
                {"role": "user" if said["is_seeker"] else "assistant", "content": said["text"]}
                for said in context
            ]
            answer = recommender.recommend(messages, 10)
            assert answer.system == system
            # An answer also leaves out what breaks a constraint, and a named title that the model overlooked.
            named = {one.item_id for one in answer.understood}
            scored = [each for each in scored if each not in named and not breaks(answer, "", *items[each])]
            # Under a constraint an LLM is shown other candidates, and a dislike pushes relatives down.
            is_steered = (answer.wanted or answer.refused) and "crag" in system
            if is_steered or answer.refused or min(answer.request.items.values(), default=0) < 0:
                continue
            compared += 1
            if [item.item_id for item in answer.items][: len(scored)] != scored:
                differing.append(messages)
    assert differing == [] and len(measured) == 26 and compared >= 5
