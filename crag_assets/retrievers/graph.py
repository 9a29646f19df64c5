"""The knowledge graph as retrievers use it: numbered nodes, and the nodes that a dialogue names.

A node's number is its row in the `entities` table.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crag_assets.dialogue.query import Utterance
from crag_assets.sources.spelling import words_of
from crag_assets.store.columns import records

if TYPE_CHECKING:
    import pandas as pd

_MAX_CHARACTERS = 8_000


def numbered_triples(entities: pd.DataFrame, triples: pd.DataFrame) -> NDArray[np.int64]:
    """Shape (triples, 3): head node, relation number, tail node. Items that share an entity each get its facts."""
    from crag_assets.sources.entity_names import is_naming

    nodes = entities[["entity"]].assign(node=np.arange(len(entities))).dropna()
    edges = triples[~is_naming(triples)]
    edges = edges.assign(relation=edges["relation"].factorize(sort=True)[0])
    for end in ("head", "tail"):
        edges = edges.merge(nodes.set_axis([end, f"{end}_node"], axis=1))
    return edges[["head_node", "relation", "tail_node"]].to_numpy(np.int64)


@dataclass(frozen=True)
class EntityLinker:
    """Finds the nodes that an utterance names. Its fields are plain data, so a model can store them as JSON."""

    node_of_item: dict[str, int]
    node_of_phrase: dict[str, int]
    titles: dict[str, str]
    """Each item's title, in lower case and without punctuation."""

    @classmethod
    def of(cls, entities: pd.DataFrame) -> EntityLinker:
        linker = cls({}, {}, {})
        for node, (item_id, phrases) in enumerate(records(entities, "item_id", "phrases")):
            if item_id is None:
                linker.node_of_phrase.update(dict.fromkeys(phrases, node))
            else:
                linker.node_of_item[item_id], linker.titles[item_id] = node, phrases[0]
        return linker

    def renumbered(self, numbers: Mapping[int, int]) -> EntityLinker:
        """One that knows only these nodes, by their new numbers."""
        items, phrases = (
            {name: numbers[node] for name, node in nodes.items() if node in numbers}
            for nodes in (self.node_of_item, self.node_of_phrase)
        )
        return EntityLinker(items, phrases, {item_id: self.titles[item_id] for item_id in items})

    @cached_property
    def _longest(self) -> dict[str, int]:
        """The most words of any phrase, by its first word."""
        phrases = sorted(map(str.split, self.node_of_phrase), key=len)
        return {words[0]: len(words) for words in phrases}

    def words(self, said: Utterance) -> list[str]:
        """The utterance's words, with `|` for each title, since "Scary Movie" is no request for horror."""
        text = f" {' '.join(words_of(said.text[:_MAX_CHARACTERS]))} "
        for title in sorted(filter(None, map(self.titles.get, said.item_ids)), key=len, reverse=True):
            text = text.replace(f" {title} ", " | ")
        return text.split()

    def items(self, said: Utterance) -> list[int]:
        return [self.node_of_item[item_id] for item_id in said.item_ids if item_id in self.node_of_item]

    def others(self, said: Utterance) -> list[int]:
        """The entities besides items: from left to right, the longest phrase at each place."""
        words, nodes, start = self.words(said), [], 0
        while start < len(words):
            ends = range(min(start + self._longest.get(words[start], 0), len(words)), start, -1)
            end = next((end for end in ends if " ".join(words[start:end]) in self.node_of_phrase), 0)
            if end:
                nodes.append(self.node_of_phrase[" ".join(words[start:end])])
            start = end or start + 1
        return nodes
