"""The stages that read an experiment's data. Each kind's readers are imported only when it is planned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from crag_assets.errors import CragError
from crag_assets.experiment.variant_names import name_part
from crag_assets.pipeline.stage import Files, Plan, Stage, Step
from crag_assets.plugins import Plugin
from crag_assets.sources import public
from crag_assets.sources.config import DataConfig
from crag_assets.store.digest import value_digest
from crag_assets.store.schema import Table
from crag_assets.store.tables.outside import HE_TURNS, RELEASE_TURNS
from crag_assets.store.tables.recommending import CATALOG
from crag_assets.store.tables.sources import (
    COMMENTS,
    DUMPS,
    INTERACTIONS,
    ITEMS,
    LIKED_LABELS,
    MENTIONS,
    TURNS,
)

RATINGS = Step("ratings", INTERACTIONS, "The likes in your file of interactions.")


@dataclass(frozen=True)
class Source:
    items: Stage
    turns: Stage | None = None
    marks: Stage | None = None
    """The data set's own mentions."""
    liked_labels: Stage | None = None
    outside: Stage | None = None
    """Interactions from the user's file."""
    catalog: Stage | None = None
    fitted: Mapping[str, Stage] = field(default_factory=dict)
    """Retrievers' models that come with the data."""
    replies: Stage | None = None
    """Where the source lists the turns to evaluate: their ids. Its other turns are context only."""
    extracted: tuple[str, Callable[[], Stage]] | None = None
    """For an export: its extractor's name, and what plans its mentions, which another extractor may replace."""


def plan_source(plan: Plan, config: DataConfig, plugin_files: tuple[Path, ...] | None = None) -> Source:
    planner = SourcePlanner(plan, config, plugin_files)
    source: Source = getattr(planner, config.kind)()
    if config.interactions:
        return replace(source, outside=planner.outside(config.interactions, source.items))
    return source


def plan_he_turns(plan: Plan, dataset: str) -> tuple[Stage, Path]:
    """The stage of He et al.'s test turns, and the path of their entity2id.json."""
    from crag_assets.sources.he import read_he_turns

    if dataset not in ("redial", "inspired"):
        raise CragError(
            f"He et al.'s protocols need their test turns of redial or inspired; data.kind is {dataset}."
        )
    entities = plan.public_file(public.he_et_al(dataset, "entity2id.json"))
    args = {
        "test_jsonl": plan.public_file(public.he_et_al(dataset, "test.jsonl")),
        "entity2id": entities,
        "inspired_test": plan.public_file(public.inspired("test.tsv")) if dataset == "inspired" else None,
    }
    return plan.add(HE_TURNS, "", read_he_turns, args), entities


@dataclass(frozen=True)
class SourcePlanner:
    """Has a method for each `data.kind`."""

    plan: Plan
    config: DataConfig
    plugin_files: tuple[Path, ...] | None = None

    def reddit(self) -> Source:
        from crag_assets.sources.reddit.comments import merge_comments
        from crag_assets.sources.reddit.dumps import dumps_at_once, read_dump
        from crag_assets.sources.reddit.folder import all_dumps, find_dumps, is_downloading
        from crag_assets.sources.reddit.threads import build_turns

        folder = self.config.dumps
        if folder is None:
            raise CragError("Name the folder of Reddit dumps with --dumps or data.dumps.")
        # Without its folder, as on a disk that is not mounted, the experiment keeps its graph and cannot run.
        paths = all_dumps(folder) if folder.is_dir() else []
        found = [path for path in paths if not is_downloading(path)]
        self.plan.fetches += [] if found else [partial(find_dumps, folder)]
        at_once = dumps_at_once()
        dumps = [
            self.plan.add(
                DUMPS, variant, read_dump, {"path": path, "config": self.config.dump}, at_once=at_once
            )
            for path, variant in _dump_variants(found or [folder], folder).items()
        ]
        for path in filter(is_downloading, paths if found else ()):
            self.plan.notice(f"{path.name} is still being downloaded, and was left out.")
        args = {"dumps": [Files(dump) for dump in dumps], "keep_first": bool(self.config.threads.test_until)}
        comments = self.plan.add(COMMENTS, "", merge_comments, args)
        turns = self.plan.add(
            TURNS, "", build_turns, {"comments": Files(comments), "config": self.config.threads}
        )
        return Source(self.items(), turns)

    def redial(self) -> Source:
        from crag_assets.sources import redial

        names = ("movies_with_mentions.csv", "train_data.jsonl", "test_data.jsonl")
        movies, train, test = (self.plan.public_file(public.redial(name)) for name in names)
        info = self.plan.public_file(public.redial_info()) if self.config.redial_info else None
        if info is None:
            self.plan.notice("ReDial's films have no genres or plots: data.redial_info is false.")
        training = {"train": train, "validation": self.config.validation_dialogues}
        items = {"movies": movies, **training, "info": info, "extras": list(self.config.catalog_extras)}
        dialogues = {"movies": movies, **training, "test": test}
        return Source(
            self.plan.add(ITEMS, "", redial.read_redial_items, items),
            self.plan.add(TURNS, "", redial.read_redial_turns, dialogues),
            self.plan.add(MENTIONS, "", redial.read_redial_marks, dialogues),
            self.plan.add(LIKED_LABELS, "", redial.read_liked_labels, {**training, "test": test}),
        )

    def inspired(self) -> Source:
        from crag_assets.sources import inspired

        whole = self.config.inspired_training == "train"
        if not whole:
            self.plan.notice(
                "INSPIRED's dev.tsv stands in for its training set: data.inspired_training is dev."
            )
        files = {
            "train": self.plan.public_file(public.inspired("train.tsv")) if whole else None,
            "dev": self.plan.public_file(public.inspired("dev.tsv")),
            "test": self.plan.public_file(public.inspired("test.tsv")),
        }
        return Source(
            self.plan.add(ITEMS, "", inspired.read_inspired_items, files),
            self.plan.add(TURNS, "", inspired.read_inspired_turns, files),
            self.plan.add(MENTIONS, "", inspired.read_inspired_marks, files),
        )

    def crag_release(self) -> Source:
        from crag_assets.sources import crag_release as release
        from crag_assets.sources import exported

        root = self.config.release or self._if_there("reddit_v2/test_turns.jsonl")
        if root is None:
            raise CragError("Set data.release to the folder in which the CRAG authors' release is unpacked.")
        if root.is_dir() and (root.parent / exported.MANIFEST).exists():
            return self._exported(root.parent, as_records=True)
        tables, imdb = root / "data/reddit", root / "data/imdb_data"
        records = {"records": tables / "test_clean_with_titles.pkl" if root.is_dir() else root}
        rows, columns = tables / "entity2id_with_titles.pkl", tables / "entity2id_resp_with_titles.pkl"
        if root.is_dir() and not self.config.catalog:
            names = {
                "titles": imdb / "imdb_titlenames_new.csv",
                "importance": imdb / "imdb_title_importance.csv",
                "names": tables / "entity2id.json",
                "tables": [rows, columns],
                "extras": list(self.config.catalog_extras),
            }
            items = self.plan.add(ITEMS, "", release.read_release_items, {**records, **names})
        else:
            films = self.items("catalog")
            items = self.plan.add(ITEMS, "", release.items_with_release, {"items": films, **records})
        source = Source(
            items,
            self.plan.add(TURNS, "", release.read_release_turns, records),
            self.plan.add(MENTIONS, "", release.read_release_marks, records),
            replies=self.plan.add(RELEASE_TURNS, "", release.read_release_replies, records),
        )
        if not root.is_dir():
            self.plan.notice(f"{root.name} holds test turns only, with no training dialogues or weights.")
            return source
        from crag_assets.retrievers.ease import EASE_WEIGHTS, Ease
        from crag_assets.retrievers.released_ease import released_ease

        model = root / "models/cf/large_pop_adj_07sym"
        catalog = {"ids": model / "imdb_ids.pickle", "columns": columns}
        weights = {"matrix": model / "BBsim.pickle", "rows": rows, **catalog}
        return replace(
            source,
            catalog=self.plan.add(CATALOG, "release", release.read_release_catalog, catalog),
            fitted={"ease": self.plan.add(EASE_WEIGHTS, "release", released_ease, weights, load=Ease.load)},
        )

    def export(self) -> Source:
        if self.config.export is None:
            raise CragError("Set data.export to a folder that `crag export` wrote.")
        return self._exported(self.config.export, as_records=False)

    def _exported(self, folder: Path, as_records: bool) -> Source:
        from crag_assets.sources import exported

        manifest = exported.read_manifest(folder)

        def side_table(table: Table, step: Step | None = None, variant: str = "") -> Stage:
            args = {"path": folder / f"{table.name}.parquet", "table": table}
            return self.plan.add(step or table, variant, exported.read_table, args)

        files = {"files": [exported.split_path(folder, split, as_records) for split in manifest.splits]}
        turns = self.plan.add(
            TURNS, "", exported.read_record_turns if as_records else exported.read_turns, files
        )
        read = exported.read_record_labels if as_records else exported.read_labels
        labels = partial(self.plan.add, MENTIONS, "", read, files)
        is_marked, held = manifest.extractor == "dataset", manifest.tables
        return Source(
            side_table(ITEMS),
            turns,
            marks=labels() if is_marked else None,
            extracted=None if is_marked else (manifest.extractor, labels),
            liked_labels=side_table(LIKED_LABELS) if LIKED_LABELS.name in held else None,
            outside=side_table(INTERACTIONS, RATINGS, "outside") if INTERACTIONS.name in held else None,
            replies=side_table(RELEASE_TURNS) if RELEASE_TURNS.name in held else None,
        )

    def own(self) -> Source:
        config = self.config
        if config.catalog is None:
            raise CragError("Name your items with --catalog or data.catalog.")
        if config.dialogues is None:
            if config.plugin:
                raise CragError("Set data.dialogues to the file or folder that data.plugin is to read.")
            if config.interactions is None:
                raise CragError(
                    "There is nothing to learn from. Set data.interactions, data.dialogues or both."
                )
            return Source(self.items())
        from crag_assets.sources.own_dialogues import read_dialogues

        args: dict[str, Any] = {
            "path": config.dialogues,
            "columns": config.dialogue_columns,
            "seeker_roles": config.seeker_roles,
            "recommender_roles": config.recommender_roles,
        }
        if config.plugin:
            args |= {"plugin": Plugin(config.plugin, self.plugin_files)}
        return Source(self.items(), self.plan.add(TURNS, "", read_dialogues, args))

    def outside(self, path: Path, items: Stage) -> Stage:
        from crag_assets.sources.interactions import read_interactions

        config = self.config
        args = {
            "path": self._whole(path),
            "items": items,
            "columns": config.interaction_columns,
            "min_rating": config.min_rating,
            "max_unknown": config.max_unknown_share,
            "catalog": config.catalog and self._whole(config.catalog),
            "catalog_columns": config.catalog_columns,
        }
        return self.plan.add(RATINGS, "outside", read_interactions, args)

    def items(self, variant: str = "") -> Stage:
        from crag_assets.sources.catalog import imdb_ratings_beside, read_catalog

        path = self.config.catalog or self._films()
        args = {
            "path": self._whole(path),
            "extras": list(self.config.catalog_extras),
            "columns": self.config.catalog_columns,
            "imdb": self.config.imdb,
            "ratings": imdb_ratings_beside(path),
        }
        return self.plan.add(ITEMS, variant, read_catalog, args)

    def _films(self) -> Path:
        if films := self._if_there("catalog/films.parquet"):
            return films
        self.plan.public_file(public.imdb("title.ratings.tsv.gz"))
        return self.plan.public_file(public.imdb("title.basics.tsv.gz"))

    def _whole(self, path: Path) -> Path:
        """All that a reader will open, for the key. A missing `movielens/ml-*.zip` is downloaded."""
        from crag_assets.sources.movielens import whole_release

        if path.parent.name == "movielens" and path.name in public.MOVIELENS_RELEASES and not path.exists():
            return self.plan.public_file(public.movielens(path.name))
        return whole_release(path) or path

    def _if_there(self, name: str) -> Path | None:
        data = self.plan.data_dir
        return data / name if data and (data / name).exists() else None


def _dump_variants(paths: list[Path], folder: Path) -> dict[Path, str]:
    """Stage names keep only letters and digits, so two files can share one: the later gains a digest."""
    variants: dict[str, Path] = {}
    for path in paths:
        name = path.relative_to(folder).as_posix()
        variant = name_part(name)
        if variant in variants or not variant:
            variant += f"_{value_digest(name)[:6]}"
        variants[variant] = path
    return {path: variant for variant, path in variants.items()}
