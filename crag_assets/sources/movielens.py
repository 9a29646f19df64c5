"""MovieLens (Harper and Konstan, 2015) as GroupLens publishes it: any release, zipped or unpacked."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.delimited import Delimited
from crag_assets.sources.files import File, opened
from crag_assets.sources.sheet import Sheet, rows_of
from crag_assets.sources.tabular import Layout, read_delimited, read_sheet
from crag_assets.sources.titles import item_row
from crag_assets.store.tables.sources import ITEMS

_RATINGS_OF = {"movies.csv": "ratings.csv", "movies.dat": "ratings.dat", "u.item": "u.data"}
_RATINGS = Layout(
    {"user_id": "", "item_id": "movieId", "rating": "", "time": "timestamp"}, ["user_id", "item_id"]
)
_GENRES_100K = (
    *("action", "adventure", "animation", "children's", "comedy", "crime", "documentary", "drama", "fantasy"),
    *("film-noir", "horror", "musical", "mystery", "romance", "sci-fi", "thriller", "war", "western"),
)


def whole_release(path: Path) -> Path | None:
    """The zip or folder that `path` is, or is a file of; None when it is no MovieLens release."""
    if path.suffix.lower() == ".zip" or path.is_dir():
        return path
    ours = path.name in (*_RATINGS_OF, *_RATINGS_OF.values())
    marks = path.suffix != ".csv" or all(
        path.with_name(name).exists() for name in ("links.csv", "movies.csv", "ratings.csv")
    )
    return path.parent if ours and marks else None


class MovieLens:
    def __init__(self, path: Path) -> None:
        self.folder, self.movies = _find_movies(path)

    def items(self) -> pa.Table:
        counts = pc.value_counts(self.ratings(only_ids=True).text("item_id"))
        popularity, imdb_ids, rows = dict(rows_of(*counts.flatten())), self.imdb_ids(), []
        for item_id, name, listed in self._movies():
            genres = [genre.lower() for genre in listed if genre != "(no genres listed)"]
            count = popularity.get(item_id, 0)
            rows.append(
                item_row(item_id, name, count, whole=False, genres=genres, imdb_id=imdb_ids.get(item_id))
            )
        return pa.Table.from_pylist(rows, ITEMS.schema)

    def imdb_ids(self) -> dict[str, str]:
        """By MovieLens id. The releases before 2015 have none."""
        if not (self.folder / "links.csv").exists():
            return {}
        links = read_sheet(self.folder / "links.csv", Layout.of("movieId", "imdbId"))
        pairs = rows_of(links.text("movieId"), links.text("imdbId"))
        return {item_id: f"tt{number:0>7}" for item_id, number in pairs if number}

    def ratings(self, only_ids: bool = False) -> Sheet:
        file = self.folder / _RATINGS_OF[self.movies]
        layout = Layout({"item_id": "movieId"}, ["item_id"]) if only_ids else _RATINGS
        if self.movies == "movies.csv":
            return read_sheet(file, layout)
        # `::` is read as two colons around an empty cell.
        separator, gap = (":", ",,") if self.movies == "movies.dat" else ("\t", ",")
        return read_delimited(
            Delimited(file, separator, gap.join(_RATINGS.usual).split(","), 0, False), layout
        )

    def _movies(self) -> Iterator[tuple[str, str, list[str]]]:
        file = self.folder / self.movies
        if self.movies == "movies.csv":
            sheet = read_sheet(file, Layout.of("movieId", "title", "genres"))
            ids, names = sheet.text("movieId", required=True), sheet.text("title", required=True)
            yield from rows_of(ids, names, sheet.lists("genres"))
            return
        # Of these, 100K and 1M are in Latin-1, and 10M, the one with tags, in UTF-8.
        encoding = "utf-8" if (self.folder / "tags.dat").exists() else "latin-1"
        with opened(file) as stream:
            lines = stream.read().splitlines()
        for number, line in enumerate(lines, 1):
            try:
                if text := line.decode(encoding).strip():
                    yield _colon_row(text) if self.movies == "movies.dat" else _flag_row(text)
            except ValueError:
                raise CragError(
                    f"{file}, line {number}: not a MovieLens film. Download the file again."
                ) from None


def _find_movies(path: Path) -> tuple[File, str]:
    root: File = path
    if not path.is_dir():
        with opened(path):
            root = zipfile.Path(path)
    for folder in (root, *sorted((child for child in root.iterdir() if child.is_dir()), key=str)):
        for name in _RATINGS_OF:
            if (folder / name).exists():
                return folder, name
    raise CragError(
        f"{path} holds no MovieLens release (movies.csv, movies.dat or u.item). For a table of your own, name its file."
    )


def _colon_row(line: str) -> tuple[str, str, list[str]]:
    item_id, name, genres = line.split("::")
    return item_id, name, genres.split("|")


def _flag_row(line: str) -> tuple[str, str, list[str]]:
    item_id, name, _released, _on_video, _url, _unknown, *flags = line.split("|")
    return item_id, name, [genre for genre, flag in zip(_GENRES_100K, flags, strict=True) if flag == "1"]
