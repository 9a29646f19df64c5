"""What every item of one answer must meet: the request, and those remembered tastes that it leaves room for."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from crag_assets.serving.answer import Taste
from crag_assets.serving.dialogue import Dialogue
from crag_assets.serving.facets import Constraint, Facets, Mask
from crag_assets.serving.request import Statement


class Conditions:
    """Its masks mark the items that are `unseen`, those `fitting` all constraints, and those `allowed`, being both."""

    def __init__(self, dialogue: Dialogue, past: Sequence[Taste], facets: Facets, n: int) -> None:
        self._facets, self.request = facets, dialogue.request()
        self.notices: list[str] = []
        self.remembered_items = {
            taste.item_id: taste.attitude
            for taste in past
            if taste.item_id and taste.item_id not in dialogue.attitudes
        }
        self.remembered_genres: set[str] = set()
        self.unseen = ~facets.mask([*dialogue.offered, *dialogue.attitudes, *self.remembered_items])
        self._protect_audience(dialogue)
        self._recall([taste for taste in past if taste.kind == "genre"], dialogue, n)
        self.constraints = facets.constraints(self.request)
        self.fitting = self.meeting(self.constraints)
        self.allowed = self.unseen & self.fitting

    def meeting(self, constraints: Sequence[Constraint]) -> Mask:
        return reduce(np.logical_and, (each.met for each in constraints), np.ones_like(self.unseen))

    def _protect_audience(self, dialogue: Dialogue) -> None:
        """Drop any wish that does not suit a young audience, and tell the user so."""
        if not (audience := self.request.audience):
            return
        unfit = [name for name in self._facets.unfit_genres(audience) if self.request.wants("genre", [name])]
        self.request.amend(Statement("lift", "genre", unfit))
        who = "a child" if audience == "child" else "a teenager"
        if unfit:
            self.notices.append(
                f"This is for {who}, so {' and '.join(unfit)} stays out. If it is not, say so."
            )
        genres = self._facets.childrens_genres
        if audience == "child" and (
            kept_out := [each for each in genres if each in self.request.excluded_genres]
        ):
            self.request.amend(Statement("lift", "genre", kept_out))
            self.notices.append(
                f"This is for a child, so {' and '.join(kept_out)} stays in. If it is not, say so."
            )
        if audience == "child" and not genres:
            self.notices.append("The catalogue does not say which items suit children, so none is offered.")
        elif any(said.part == "audience" for said in dialogue.newest.statements):
            kept = (
                f"its genre {' or '.join(genres)}"
                if audience == "child"
                else "its genres, and leave out horror"
            )
            self.notices.append(f"The catalogue has no age ratings, so these go by {kept}.")

    def _recall(self, tastes: Sequence[Taste], dialogue: Dialogue, n: int) -> None:
        """Apply remembered genres that the conversation does not mention, if enough items are left.

        A disliked genre is excluded. Liked genres are required only when the user has asked for nothing else.
        """
        request = self.request
        spoken = [said.value for said in dialogue.statements if said.part == "genre"]
        idle = [
            taste for taste in tastes if not any(names is None or taste.name in names for names in spoken)
        ]
        has_lead = request.genres or request.people or any(each > 0 for each in request.items.values())
        liked = [taste.name for taste in idle if taste.attitude > 0 and not has_lead]
        tried = [(Statement("refuse", "genre", [taste.name]), 1) for taste in idle if taste.attitude < 0]
        for said, least in tried + [(Statement("want", "genre", liked), n)] * bool(liked):
            before = request.genres, request.excluded_genres
            request.amend(said)
            if (self.unseen & self.meeting(self._facets.constraints(request))).sum() >= least:
                self.remembered_genres.update(said.value)
            else:
                request.genres, request.excluded_genres = before
