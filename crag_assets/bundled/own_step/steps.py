"""Two steps of one's own. `crag run own_step` measures them."""

from collections.abc import Callable

from crag_assets import ListedItem


def rare_first(items: list[ListedItem], weight: float) -> list[ListedItem]:
    """Needs no LLM: well-liked items lose some of the retriever's score."""
    return sorted(items, key=lambda item: (item.score or 0) / (1 + item.likes) ** weight, reverse=True)


def best_first(dialogue: str, items: list[ListedItem], ask: Callable[[str], str]) -> list[ListedItem]:
    """The LLM names its favourite, which moves to the top."""
    titles = "\n".join(item.title for item in items)
    reply = ask(f"{dialogue}\n\nWhich one of these suits the seeker best? Give its title alone.\n{titles}")
    return sorted(items, key=lambda item: item.title.lower() not in reply.lower())
