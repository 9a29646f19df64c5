"""Examples from ReDial's training dialogues, labelled by the seekers' forms."""

import json
from collections.abc import Iterator
from pathlib import Path

from crag_assets.linking.attitude_scores import read_forms
from crag_assets.linking.dislikes import exchanges, passages
from training.attitudes.written import Example

_FIT = {
    False: (1, 0.5, 0.04, 0.04, 0.015),
    None: (0.1, 0.6, 1, 1, 0.15),
    True: (0.12, 0.3, 0.75, 0.93, 1),
}
"""How well each attitude, from -2 to 2, fits an answer on the form. Half of the dislikes are never voiced, and
some forms contradict their dialogue, so no attitude is ruled out: the network would learn those cases by heart."""
_FAVOURED = (0.05, 0.05, 1, 1, 1)


def form_examples(files: list[Path]) -> Iterator[Example]:
    records = map(json.loads, files[1].read_text(encoding="utf-8").splitlines())
    # In a reconstructed dialogue, a turn need not answer the one before it.
    in_order = {str(each["conversationId"]) for each in records if not each.get("reconstructed")}
    for dialogue_id, turns, liked in read_forms(files, "train"):
        for passage, reply, item_ids in map(passages, exchanges(turns)):
            if reply is None or dialogue_id in in_order:
                yield Example(
                    passage, reply, [_FIT[liked[each]] if each in liked else () for each in item_ids]
                )
        # Recommenders seldom speak against a film that the seeker then likes, whatever they tell of its plot.
        for turn in turns:
            if turn.titles and not turn.is_seeker and dialogue_id in in_order:
                passage, _, item_ids = passages((turn, None))
                yield Example(passage, None, [_FAVOURED if liked.get(each) else () for each in item_ids])
