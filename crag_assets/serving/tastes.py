"""Users' likes and dislikes across conversations, kept in a `Memory`. Their own words are not stored."""

from collections.abc import Mapping

from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.meminsight.returning import ReturningConfig, with_tastes
from crag_assets.memory.memory import Memory
from crag_assets.serving.answer import ATTITUDES
from crag_assets.serving.artefacts import Artefacts

MAX_NAME_CHARS = 256
_SPEAKER = "seeker"
_LEVELS = {str(level): level for level in ATTITUDES}


class Tastes:
    def __init__(self, artefacts: Artefacts) -> None:
        self._artefacts, self.memory = artefacts, Memory(artefacts.home.root)
        self._config = ReturningConfig(
            **artefacts.published.experiment.get("memory", {}).get("returning", {})
        )

    def of(self, user: str) -> dict[str, int]:
        """The last attitude to each item, newest first."""
        if not isinstance(user, str) or not 0 < len(user) <= MAX_NAME_CHARS or not user.isprintable():
            raise CragError(f"A user's name is a text of 1 to {MAX_NAME_CHARS} printable characters.")
        items, tastes = self._artefacts.items, dict[str, int]()
        for record in reversed(self.memory.memories(user, speaker=_SPEAKER)):
            item_id, title, level = map(dict(record.pairs).get, ("item_id", "title", "attitude"))
            # Another catalogue in the same home may give this id to another item.
            if item_id and item_id in items and items[item_id].label == title and str(level) in _LEVELS:
                tastes.setdefault(item_id, _LEVELS[str(level)])
        return tastes

    def keep(self, user: str, attitudes: Mapping[str, int], known: Mapping[str, int]) -> None:
        """Only what is new, since each request brings its whole conversation. A bare mention is no opinion."""
        new = [
            (self._artefacts.items[item_id], attitude)
            for item_id, attitude in attitudes.items()
            if attitude and attitude != known.get(item_id)
        ]
        memories = [
            {
                "text": f"{ATTITUDES[attitude].capitalize()} {item.label}",
                "kind": "entity",
                "speaker": _SPEAKER,
                "attributes": {"item_id": item.item_id, "title": item.label, "attitude": attitude},
            }
            for item, attitude in new
        ]
        if memories:
            self.memory.add_many(memories, user=user)

    def added(self, query: Query, tastes: Mapping[str, int]) -> Query:
        titles = {item_id: self._artefacts.items[item_id].label for item_id in tastes}
        return with_tastes(query, {**tastes}, titles, self._config, self._artefacts.threshold)
