"""Where each public set is published, and where its files lie in the data folder."""

from crag_assets.sources.downloads import PublicFile

_GITHUB = "https://raw.githubusercontent.com"
_HE_ET_AL = f"{_GITHUB}/AaronHeee/LLMs-as-Zero-Shot-Conversational-RecSys/master"
MOVIELENS_RELEASES = [
    f"ml-{size}.zip" for size in ("latest-small", "latest", "100k", "1m", "10m", "20m", "25m", "32m")
]


def redial(name: str) -> PublicFile:
    url = "https://github.com/ReDialData/website/raw/data/redial_dataset.zip"
    return PublicFile(f"redial/{name}", url, member=name)


def redial_info() -> PublicFile:
    """The genres, people and plots that iEvaLM (Wang et al., 2023) gathered for ReDial's films."""
    commit = "918ae381953d5ee7fd2d0a795337b00ad6cd7901"
    return PublicFile(
        "redial/id2info.json",
        f"{_GITHUB}/txy77/iEvaLM-CRS/{commit}/data/redial/id2info.json",
        sha256="7bdfe9a9c7f1b4d59aa9a5aeba0029071fd5a7232b61c8257212a335ffe424f7",
    )


def inspired(name: str) -> PublicFile:
    return PublicFile(f"inspired/{name}", f"{_GITHUB}/sweetpeach/Inspired/master/data/dialog_data/{name}")


def he_et_al(dataset: str, name: str) -> PublicFile:
    url = f"{_HE_ET_AL}/data/{dataset}/{name}"
    return PublicFile(f"he_et_al/{dataset}/{name}", url)


def imdb(name: str) -> PublicFile:
    return PublicFile(f"imdb/{name}", f"https://datasets.imdbws.com/{name}")


def movielens(name: str) -> PublicFile:
    return PublicFile(f"movielens/{name}", f"https://files.grouplens.org/datasets/movielens/{name}")


def he_replies(dataset: str, model: str) -> PublicFile:
    url = f"{_HE_ET_AL}/src/{model}/general/intermediate/{dataset}/extracted.jsonl"
    return PublicFile(f"he_et_al/{dataset}/{model}/extracted.jsonl", url)
