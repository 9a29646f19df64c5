"""Keeps the cached replies of different servers apart, when they are on one host and use the same model name.

A cache key has no port, so that replies survive a change of port. Instead, the home numbers the servers of each
model name, and records the addresses at which each was seen. Only numbers above 1 enter the cache key.

The record is `replies/servers.json`: a list of `sightings`, each with a `model`, an `address`, the `server`'s
number and what it reported of its `weights`. An export of replies holds it in its metadata. Ollama reports a digest
of its weights, so it may change ports freely. A server that reports nothing is known only by its port.
"""

import json
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from crag_assets.errors import CragError
from crag_assets.llm.cache import FORMAT, REPLIES, Cache
from crag_assets.llm.config import AnyModel
from crag_assets.llm.endpoint import Endpoint
from crag_assets.store.atomic import write_text
from crag_assets.store.sqlite import refuse_newer

_FILE = REPLIES.with_name("servers.json")


class Sighting(NamedTuple):
    """A record that a numbered server offered a model at an address."""

    model: str
    """This is the provider and the model's name, as in a cache key."""
    address: str
    server: int
    weights: dict[str, Any]
    """This is what the server reported about its weights, if anything."""

    def proves(self, weights: dict[str, Any]) -> bool:
        """Check for the same weights. Only a digest proves that, since different models can share a path or a size."""
        return "digest" in weights and weights["digest"] == self.weights.get("digest")


def read_sightings(home: Path) -> list[Sighting]:
    """Return the home's sightings, oldest first."""
    try:
        return parse_sightings((home / _FILE).read_bytes(), home / _FILE)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise CragError(f"Cannot read {home / _FILE}: {error.strerror}.") from None


def change_sightings(home: Path, edit: Callable[[list[Sighting]], list[Sighting]]) -> None:
    from filelock import FileLock

    # Taking the lock also creates the folder.
    with FileLock((home / _FILE).with_suffix(".lock")):
        write_text(home / _FILE, dump_sightings(edit(read_sightings(home))))


def dump_sightings(sightings: Iterable[Sighting]) -> str:
    return json.dumps({"format": FORMAT, "sightings": [each._asdict() for each in sightings]}, indent=1)


def parse_sightings(text: bytes, path: Path) -> list[Sighting]:
    with suppress(ValueError, TypeError, KeyError):
        stored = json.loads(text)
        refuse_newer(path, stored["format"], FORMAT)
        sightings = [Sighting(**fields) for fields in stored["sightings"]]
        if all(list(map(type, each)) == [str, str, int, dict] for each in sightings):
            return sightings
    raise CragError(f"{path} is damaged: its record of servers cannot be read. Restore it from a backup.")


class Servers:
    """Identifies the servers that one session uses, and records them in the home."""

    def __init__(self, home: Path, replies: Cache) -> None:
        self._home, self._replies = home, replies
        self._lock = threading.RLock()
        self._seen: dict[AnyModel, Sighting] = {}
        self._asked: dict[AnyModel, dict[str, Any]] = {}
        self._confirmed: set[AnyModel] = set()

    def number(self, config: AnyModel) -> int:
        """Return this server's number among those with its model name. Raise if only the user can know it."""
        with self._lock:
            if config not in self._confirmed:
                recorded = read_sightings(self._home)
                if config not in self._seen:
                    seen = self._seen[config] = self._recognise(config, [*recorded, *self._seen.values()])
                    # A run may reuse replies and send nothing, so the address is recorded now if the name is already
                    # in use. A new name waits for its first reply, so that a mistyped address does not take it.
                    if _latest(recorded, seen) != seen and (
                        any(each.model == seen.model for each in recorded) or self._has_replies(config)
                    ):
                        self._write(config)
                self._require_no_rival(config, recorded)
            return self._seen[config].server

    def numbers(self, config: AnyModel) -> set[int]:
        """Return the numbers of all servers that have had this model name."""
        model = Endpoint.of(config).model_id
        return {1, *(each.server for each in read_sightings(self._home) if each.model == model)}

    def inspect(self, config: AnyModel) -> None:
        """Ask the server about its weights. This is called before a request is sent."""
        self.number(config)
        with self._lock:
            if weights := self._weights(config):
                self._seen[config] = self._seen[config]._replace(weights=weights)

    def confirm(self, config: AnyModel) -> None:
        """Record the server's sighting. This is called before a reply is stored."""
        if config not in self._confirmed:
            if _latest(read_sightings(self._home), self._seen[config]) != self._seen[config]:
                self._write(config)
            self._confirmed.add(config)

    def _recognise(self, config: AnyModel, sightings: list[Sighting]) -> Sighting:
        endpoint = Endpoint.of(config)
        new = Sighting(endpoint.model_id, endpoint.address, config.server or 1, {})
        known = [each for each in sightings if each.model == new.model]
        here = _latest(known, new)
        if config.server or not known:
            return here if here and here.server == new.server else new
        # A server that is down, or that never reported its weights, is recognised by its address.
        if here and (not here.weights or self._weights(config) in ({}, here.weights)):
            return here
        for each in reversed(known):
            if "digest" in each.weights and each.proves(self._weights(config)):
                return new._replace(server=each.server, weights=each.weights)
        raise _ambiguous(config, known, has_changed=here is not None)

    def _require_no_rival(self, config: AnyModel, recorded: list[Sighting]) -> None:
        """Raise if a concurrent run has meanwhile given this server's number to another address."""
        seen = self._seen[config]
        known = [each for each in recorded if each.model == seen.model]
        rivals = [each for each in known if each.server == seen.server]
        is_vouched_for = _latest(rivals, seen) or any(each.proves(seen.weights) for each in rivals)
        if rivals and not config.server and not is_vouched_for:
            raise _ambiguous(config, known, has_changed=False)

    def _write(self, config: AnyModel) -> None:
        seen = self._seen[config]

        def add(recorded: list[Sighting]) -> list[Sighting]:
            self._require_no_rival(config, recorded)
            return [*(each for each in recorded if each[:3] != seen[:3]), seen]

        # A read-only home must stay usable, and the cache reports a full disk itself.
        with suppress(OSError):
            change_sightings(self._home, add)

    def _weights(self, config: AnyModel) -> dict[str, Any]:
        if config not in self._asked:
            from crag_assets.llm.served_weights import ask_about_weights

            self._asked[config] = ask_about_weights(Endpoint.of(config))
        return self._asked[config]

    def _has_replies(self, config: AnyModel) -> bool:
        name = json.dumps(config.label).encode()
        openings = (b'{"model":' + name, b'{"model": ' + name)
        return any(value.startswith(openings) for page in self._replies.pages(1000) for _, value in page)


def _latest(sightings: list[Sighting], like: Sighting) -> Sighting | None:
    """Return the last sighting of the same model at the same address."""
    return next((each for each in reversed(sightings) if each[:2] == like[:2]), None)


def _ambiguous(config: AnyModel, known: list[Sighting], has_changed: bool) -> CragError:
    endpoint = Endpoint.of(config)
    setting = f"--set {endpoint.section}.server="
    addresses = {each.server: each.address for each in known}
    same = ", or ".join(f"{setting}{number} (seen at {at})" for number, at in sorted(addresses.items()))
    trouble = "now reports other weights for" if has_changed else "is a new address for"
    return CragError(
        f"{endpoint.address} {trouble} '{config.label}', and cannot show that it is the model whose replies "
        f"this home holds. If it is the same model, add {same}. If it is a different one, add "
        f"{setting}{max(addresses) + 1}. For a model with a table or a ModelConfig of its own, set server there."
    )
