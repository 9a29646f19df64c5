"""The address of every public file that a data set needs."""

from crag_assets.sources.downloads import PublicFile

_GITHUB = "https://raw.githubusercontent.com"
_HE_ET_AL = f"{_GITHUB}/AaronHeee/LLMs-as-Zero-Shot-Conversational-RecSys/master"
LOCOMO = PublicFile("locomo/locomo10.json", f"{_GITHUB}/snap-research/locomo/main/data/locomo10.json")
LONGMEMEVAL = PublicFile(
    "longmemeval/longmemeval_s_cleaned.json",
    "https://huggingface.co/datasets/xiaowu0162/longmemeval-cleaned/resolve/main/longmemeval_s_cleaned.json",
)
MOVIELENS_RELEASES = [
    f"ml-{size}.zip" for size in ("latest-small", "latest", "100k", "1m", "10m", "20m", "25m", "32m")
]
_KGSF = (
    "Lancelot39/KGSF/4e9fdf610c8b9145aad8e30019ca3a5ffddada35",
    "Lancelot39/KGSF/527716ca8d5e8bc965834a8f951acbd11dfd1bae",
)
_UNICRS = "ShupeiLi/UniCRS/2bb38d7d444a800da171eb8cccfa4590f83746e5/src/data/redial_gen"
_LATTE = "melaniejuwonss/LATTE2/0fc7bbe74c1697b7716332a6693b50e309a56936/data/redial"
_REDIAL_GRAPHS = {
    "kgsf": (
        f"{_KGSF[0]}/data/subkg.pkl",
        f"{_KGSF[1]}/data/entity2entityId.pkl",
        f"{_KGSF[0]}/data/id2entity.pkl",
    ),
    "unicrs": (
        f"{_UNICRS}/dbpedia_subkg.json",
        f"{_UNICRS}/entity2id.json",
        f"{_LATTE}/movie2name_uni.json",
        f"{_LATTE}/entity2id_uni.json",
    ),
    "conceptnet": (
        "ShupeiLi/KGSF/bc706b4c908b3561018d1ed7775ccda778c5f35e/conceptnet_one_hop_edges.txt",
        f"{_KGSF[0]}/key2index_3rd.json",
    ),
}
"""Each file by its repository, commit and path."""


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


def redial_graph(name: str) -> list[PublicFile]:
    """The facts, the names of entities, and the films' entities. Of `conceptnet`, the edges and the words.

    UniCRS's authors publish a script, each run of which numbers the entities anew. So its films' entities come
    from another project, with a second file of names.
    """
    return [
        PublicFile(f"redial_kg/{name}/{place.rpartition('/')[2]}", f"{_GITHUB}/{place}")
        for place in _REDIAL_GRAPHS[name]
    ]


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
