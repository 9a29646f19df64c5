"""Runs a user's own step, which is a function that turns one dialogue's list into a new list and may ask the LLM."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pydantic import Field, JsonValue, model_validator

from crag_assets.config import Config
from crag_assets.crag.catalog import Catalog
from crag_assets.crag.prompting import transcript
from crag_assets.crag.replies import parse_titles
from crag_assets.crag.step import SystemStep, empty_lists
from crag_assets.dialogue.lists import Entry, Listing, Listings
from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.llm.interleaving import MAX_ASKS, run_interleaved, wait_for_replies
from crag_assets.llm.messages import Ask
from crag_assets.llm.usable import UnusableReply
from crag_assets.plugins import Plugin
from crag_assets.store.columns import among
from crag_assets.store.schema import FLOAT, Column
from crag_assets.store.tables.recommending import IN_CATALOG, WRITTEN_TITLE, list_table

if TYPE_CHECKING:
    import pandas as pd

STEP_LISTS = list_table(
    "step_lists",
    "One row per turn and item in the list that a step of your own gave.",
    WRITTEN_TITLE,
    IN_CATALOG,
    Column("score", FLOAT, "The item's score, as the step left it."),
)
_OFFERED = ("query", "dialogue", "items", "ask", "seed")


class OwnStepConfig(Config):
    function: str
    """The function, as `path/to/file.py:function` or `module:function`. A step with no settings can be given
    as this text alone."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """More arguments for the function, by name."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any) -> Any:
        return {"function": given} if isinstance(given, str) else given


@dataclass
class ListedItem:
    """An entry of a list, as a step of your own gets it. A title that matches no item has no `item_id`."""

    item_id: str | None
    title: str
    score: float | None = None
    """This is the score from the retriever or the reranker, if one ran just before. A step may set it."""
    year: int | None = None
    genres: Sequence[str] = ()
    people: Sequence[str] = ()
    description: str | None = None
    likes: int = 0
    """This is the number of times that the item was liked in the training data."""


def own_step(name: str, config: OwnStepConfig) -> SystemStep:
    """Load the user's function, check its settings, and see from its parameters whether it asks an LLM."""
    plugin = Plugin(config.function)
    parameters = _parameters(plugin, tuple(path.stat().st_mtime_ns for path in plugin.code()))
    for key in config.settings:
        if key not in parameters or key in _OFFERED:
            raise CragError(f"steps.{name}.settings has '{key}', which is no setting of {config.function}.")
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in (*_OFFERED, *config.settings):
            raise CragError(
                f"{config.function} takes '{key}'. A step may take {', '.join(_OFFERED)}, and what "
                f"steps.{name}.settings gives."
            )
    return SystemStep(name, Config, STEP_LISTS, run_own_step, asks="ask" in parameters, takes_any_title=True)


@lru_cache
def _parameters(plugin: Plugin, edited: tuple[int, ...]) -> Mapping[str, inspect.Parameter]:
    """`edited` holds the modification times of the code, so that an edit invalidates the cached result."""
    return inspect.signature(plugin.load()).parameters


def run_own_step(
    queries: Sequence[Query],
    catalog: Catalog,
    item_rows: pd.DataFrame,
    plugin: Plugin,
    settings: Mapping[str, Any],
    max_chars: int,
    seed: int,
    lists: Listings | None = None,
    ask: Ask | None = None,
) -> Listings:
    """Call the function for each turn. A turn fails if it failed earlier, or if one of its requests fails."""
    lists = lists or empty_lists(queries)
    sound = {query.turn_id: query for query in queries if lists[query.turn_id].status == "ok"}
    call, items = _caller(plugin, settings, max_chars, seed), _items(lists, catalog, item_rows)

    def listed(query: Query) -> list[ListedItem | str]:
        try:
            return _as_list(call(query, items[query.turn_id], partial(wait_for_replies, query.turn_id)))
        except UnusableReply:
            raise
        except Exception as error:
            raise _failure(plugin, query, error) from error

    outcomes = run_interleaved({turn_id: partial(listed, query) for turn_id, query in sound.items()}, ask)
    written = {
        turn_id: _titles(each.answer or [], items[turn_id], catalog) for turn_id, each in outcomes.items()
    }
    linked = catalog.link(written, {turn_id: query.created_at for turn_id, query in sound.items()})
    result = dict(lists)
    for turn_id, outcome in outcomes.items():
        known = dict(zip(written[turn_id], linked[turn_id], strict=True))
        entries = (_entry(each, known, catalog) for each in outcome.answer or ())
        result[turn_id] = Listing(
            [*{each.item_id or each.title: each for each in entries}.values()], outcome.status
        )
    return result


def likely_prompts(
    plugin: Plugin, settings: Mapping[str, Any], max_chars: int, query: Query, listed: int
) -> list[str]:
    """Collect the prompts that the function sends for dummy items when every reply is "1", to estimate its cost."""
    prompts: list[str] = []

    def ask(prompt: str | Iterable[str], max_tokens: int = 0) -> str | list[str]:
        new = [prompt] if isinstance(prompt, str) else list(prompt)
        prompts.extend(new)
        if len(prompts) > MAX_ASKS:
            raise UnusableReply
        return "1" if isinstance(prompt, str) else ["1"] * len(new)

    items = [
        ListedItem(str(at), f"A Likely Title {at}", 1.0, 2000, ["drama"], [], "plot " * 50, 1)
        for at in range(listed)
    ]
    with suppress(Exception):
        _as_list(_caller(plugin, settings, max_chars, 0)(query, items, ask))
    return [*dict.fromkeys(map(str, prompts))] or [transcript(query, max_chars)]


def _caller(plugin: Plugin, settings: Mapping[str, Any], max_chars: int, seed: int) -> Callable[..., Any]:
    function = plugin.load()
    parameters = inspect.signature(function).parameters

    def call(query: Query, items: list[ListedItem], ask: Callable[..., Any]) -> Any:
        offered = dict(zip(_OFFERED, (query, transcript(query, max_chars), items, ask, seed), strict=True))
        return function(**{name: value for name, value in offered.items() if name in parameters}, **settings)

    return call


def _items(lists: Listings, catalog: Catalog, item_rows: pd.DataFrame) -> dict[str, list[ListedItem]]:
    ids = {entry.item_id for entries, _ in lists.values() for entry in entries}
    rows = item_rows.loc[
        among(item_rows["item_id"], ids), ["item_id", "year", "genres", "people", "description"]
    ]
    about = {row.pop("item_id"): row for row in pa.Table.from_pandas(rows, preserve_index=False).to_pylist()}

    def item(entry: Entry) -> ListedItem:
        known = {name: value for name, value in about.get(entry.item_id, {}).items() if value is not None}
        likes = catalog.likes.get(entry.item_id or "", 0)
        return ListedItem(entry.item_id, entry.title or "", entry.score, likes=likes, **known)

    return {turn_id: [*map(item, entries)] for turn_id, (entries, _) in lists.items()}


def _as_list(result: Any) -> list[ListedItem | str]:
    """Check what the function returned. A single string is parsed as a reply that lists titles."""
    if isinstance(result, str):
        return [*parse_titles(result)]
    result = result.tolist() if hasattr(result, "tolist") else result
    # A set is rejected, since it has no order.
    listed = list(result) if isinstance(result, Sequence | Iterator) else [result]
    for each in listed:
        if not isinstance(each, ListedItem | str):
            raise TypeError(f"a step must return a list of items, titles or item ids, but gave {each!r:.60}")
    return listed


def _titles(listed: Sequence[ListedItem | str], given: Sequence[ListedItem], catalog: Catalog) -> list[str]:
    """Return the strings that must be linked as titles, as opposed to item ids.

    A string such as "300" can be both. It counts as an id only if the step was given the item with that id.
    """
    ids = {each.item_id for each in given}
    texts = (each for each in listed if isinstance(each, str) and each not in ids)
    return [text for text in texts if text in catalog.ids or text not in catalog.titles]


def _entry(listed: ListedItem | str, linked: Mapping[str, Entry], catalog: Catalog) -> Entry:
    if isinstance(listed, ListedItem):
        return catalog.entry(listed.item_id, listed.title)._replace(score=listed.score)
    return linked.get(listed) or catalog.entry(listed, catalog.titles.get(listed))


def _failure(plugin: Plugin, query: Query, error: Exception) -> CragError:
    own = set(map(str, plugin.user_code()))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else plugin.spec
    return CragError(
        f"{place}: the step failed on turn {query.turn_id} with {type(error).__name__}: {error}. Any replies are "
        "kept. To fail one turn and go on, raise crag_assets.UnusableReply."
    )
