"""What an answer says in words, besides its list."""

from collections.abc import Iterator, Sequence

from crag_assets.serving.answer import ATTITUDES, Opinion
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.conditions import Conditions
from crag_assets.serving.facets import Constraint, Facets
from crag_assets.serving.reading.reading import Reading

_LONGEST_DESCRIPTION = 600
_MOST_PEOPLE = 8


def reply(newest: Reading, artefacts: Artefacts, facets: Facets, has_lead: bool) -> str:
    """The words that open an answer. `has_lead` is false if no taste or wish is known, and then they give a hint."""
    if newest.intent == "thanks":
        return "You are welcome. Ask for more whenever you like."
    if newest.intent == "question":
        about = [_about(item_id, artefacts) for item_id in newest.attitudes]
        return "\n\n".join(about) or "Which one do you mean? Give its title, or its number in the list."
    parts = [
        "a title that you like or dislike",
        *["a genre"] * bool(facets.genres),
        *["a decade"] * bool(facets.newest_year),
    ]
    hint = f"Tell me {', '.join(parts)} or who it is for."
    if newest.intent == "help":
        return f"I recommend from a catalogue. {hint} Then say “more”, “not the second one” or “start over”."
    opening = {"greeting": "Hello!", "restart": "Starting again."}.get(newest.intent, "")
    return (
        opening
        if has_lead or (newest.hints and not newest.unknown_titles and not opening)
        else f"{opening} {hint}".strip()
    )


def understanding(understood: Sequence[Opinion], conditions: Conditions) -> list[str]:
    """What was understood, as phrases such as "loves Up (2009)" and "no horror"."""

    def phrase(constraint: Constraint) -> str:
        if constraint.part == "audience":
            return constraint.name
        is_remembered = constraint.part == "genre" and conditions.remembered_genres.issuperset(
            constraint.value
        )
        verb = "wants" if constraint.is_wish else "no year from" if constraint.part == "period" else "no"
        return f"{verb} {constraint.name}{' (remembered)' * is_remembered}"

    opinions = (
        f"{ATTITUDES[each.attitude]} {each.label}{' (remembered)' * each.remembered}" for each in understood
    )
    return [*opinions, *map(phrase, conditions.constraints)]


def unmet(newest: Reading, facets: Facets) -> Iterator[str]:
    """Notes on what the newest message asked for and the catalogue cannot give."""
    yield from newest.notices
    for title in newest.unknown_titles:
        yield f"“{title}” is not in the catalogue."
    if wishes := [
        f"“{each}”" for each in dict.fromkeys(newest.unchecked) if each not in newest.unknown_titles
    ]:
        known = (
            ["genres"] * bool(facets.genres)
            + ["years"] * bool(facets.newest_year)
            + ["people"] * bool(facets.people)
        )
        holds = (
            f" It can check only the {', '.join(known[:-1])}{' and ' * (len(known) > 1)}{known[-1]} that it lists."
            if known
            else ""
        )
        yield f"The catalogue cannot check {' or '.join(wishes)}, so the list may not follow that.{holds}"


def too_few(count: int, conditions: Conditions, own_system: str | None) -> str:
    """The note that explains why the list has only `count` items."""
    if own_system or not conditions.constraints:
        return f"{f'The system {own_system}' if own_system else 'The catalogue'} has nothing more to offer."
    more = " more" * bool(conditions.fitting.sum() > count)
    found = {0: f"Nothing{more} in the catalogue meets", 1: f"Only one{more} item meets"}.get(count)
    found = found or f"Only {count}{more} items meet"
    return f"{found} all of that. To lift a wish, say “any year”, “any genre” or “start over”."


def _about(item_id: str, artefacts: Artefacts) -> str:
    item = artefacts.items[item_id]
    (people,), (description,) = (
        artefacts.items.column(name, [item_id]) for name in ("people", "description")
    )
    facts = [f"About {item.label}{': ' * bool(item.genres)}{', '.join(item.genres)}."]
    facts += [f"Credited: {', '.join(people[:_MOST_PEOPLE])}."] if people else []
    if description:
        facts.append(description[:_LONGEST_DESCRIPTION] + "…" * (len(description) > _LONGEST_DESCRIPTION))
    return " ".join(" ".join([*facts, "The catalogue says no more of it."]).split())
