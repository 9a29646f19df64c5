"""Users' likes and dislikes across conversations, kept in a `Memory`. Their own words are not stored."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.meminsight.returning import ReturningConfig, with_tastes
from crag_assets.memory.memory import Memory
from crag_assets.serving.answer import ATTITUDES, Taste
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.dialogue import Dialogue

MAX_NAME_CHARS = 256
_SPEAKER = "seeker"
_LEVELS = {str(level): level for level in ATTITUDES}
_OF_GENRES = {"love": 2, "hate": -2, "lift": 0}


class Tastes:
    def __init__(self, artefacts: Artefacts, genres: Collection[str]) -> None:
        self._genres = genres
        self._artefacts, self.memory = artefacts, Memory(artefacts.home.root)
        self._config = ReturningConfig(
            **artefacts.published.experiment.get("memory", {}).get("returning", {})
        )

    def of(self, user: str) -> list[Taste]:
        """The last attitude to each item and genre, newest first."""
        if not isinstance(user, str) or not 0 < len(user) <= MAX_NAME_CHARS or not user.isprintable():
            raise CragError(f"A user's name is a text of 1 to {MAX_NAME_CHARS} printable characters.")
        items, tastes = self._artefacts.items, dict[tuple[str, str], Taste]()
        for record in reversed(self.memory.memories(user, speaker=_SPEAKER)):
            pairs = dict(record.pairs)
            item_id, title, genre, level = (
                str(pairs.get(name, "")) for name in ("item_id", "title", "genre", "attitude")
            )
            if level not in _LEVELS:
                continue
            # Another catalogue in the same home may give this id to another item.
            if item_id in items and items[item_id].label == title:
                tastes.setdefault(("item", item_id), Taste("item", title, _LEVELS[level], item_id))
            elif genre in self._genres and not item_id:
                tastes.setdefault(("genre", genre), Taste("genre", genre, _LEVELS[level]))
        return [taste for taste in tastes.values() if taste.attitude]

    def keep(self, user: str, dialogue: Dialogue, known: Sequence[Taste]) -> None:
        """Store the tastes of the newest message. Earlier ones were stored in their turn, and may have been erased."""
        items = self._artefacts.items
        said = [Taste("item", items[each].label, level, each) for each, level in dialogue.opinions.items()]
        disliked = {taste.name for taste in known if taste.kind == "genre" and taste.attitude < 0}
        for stance, part, genres, _ in dialogue.newest.statements:
            if part == "genre" and stance in _OF_GENRES:
                named = (genre for genre in genres or () if stance != "lift" or genre in disliked)
                said += [Taste("genre", genre, _OF_GENRES[stance]) for genre in named]
        if memories := [_memory(taste) for taste in said if taste not in known]:
            self.memory.add_many(memories, user=user)

    def forget(self, user: str, name: str) -> int:
        """Erase every attitude to this item or genre, since an earlier one would otherwise apply again."""
        records = self.memory.memories(user, speaker=_SPEAKER)
        doomed = [each for each in records if {("title", name), ("genre", name)} & {*each.pairs}]
        return sum(self.memory.forget(each.id) for each in doomed)

    def added(self, query: Query, tastes: Mapping[str, int]) -> Query:
        """The query with the user's remembered items added."""
        titles = {item_id: self._artefacts.items[item_id].label for item_id in tastes}
        return with_tastes(query, {**tastes}, titles, self._config, self._artefacts.threshold)


def _memory(taste: Taste) -> dict[str, Any]:
    named = {"item_id": taste.item_id, "title": taste.name} if taste.item_id else {"genre": taste.name}
    verb = ATTITUDES[taste.attitude].capitalize() if taste.attitude else "Does not mind"
    attributes = {**named, "attitude": taste.attitude}
    return {"text": f"{verb} {taste.name}", "kind": "entity", "speaker": _SPEAKER, "attributes": attributes}
