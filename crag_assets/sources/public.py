"""Public files: taken from the data folder when they are there, and otherwise from their publishers."""

import os
import shutil
import sys
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.store.atomic import replacing

_GITHUB = "https://raw.githubusercontent.com"
_HE_ET_AL = f"{_GITHUB}/AaronHeee/LLMs-as-Zero-Shot-Conversational-RecSys/master"
MOVIELENS_RELEASES = [
    f"ml-{size}.zip" for size in ("latest-small", "latest", "100k", "1m", "10m", "20m", "25m", "32m")
]
_TIMEOUT_SECONDS = 30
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


@dataclass(frozen=True)
class PublicFile:
    name: str
    """Its path under the data folder."""
    url: str
    member: str | None = None
    """Its name inside the zip archive at `url`, when it is published in one."""
    sha256: str | None = None
    """What the download must hash to, where the address is pinned to one version."""

    def locate(self, data: Path | None, home: Path) -> Path:
        """Where it is, or will be after `fetch`."""
        if data and (data / self.name).exists():
            return data / self.name
        return home / "downloads" / self.name

    def fetch(self, data: Path | None, home: Path) -> Path:
        path = self.locate(data, home)
        if path.exists():
            return path
        url = _mirrored(self.url)
        try:
            if self.member:
                _unpack(url, self.member, path)
            else:
                _download(url, path, self.sha256)
        except (OSError, zipfile.BadZipFile, zlib.error, KeyError) as error:
            wanted = f"{self.member} from {self.url}" if self.member else self.url
            raise CragError(
                f"Could not download {url}: {_cause(error)}. "
                f"Fetch {wanted} yourself and save it as {data / self.name if data else path}."
            ) from None
        return path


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


def _mirrored(url: str) -> str:
    """`CRAG_MIRROR` names a server that holds each publisher's files under its host name and path."""
    mirror = os.environ.get("CRAG_MIRROR")
    return f"{mirror.rstrip('/')}/{url.partition('://')[2]}" if mirror else url


def _download(url: str, path: Path, sha256: str | None = None) -> None:
    import pooch

    with replacing(path) as draft:
        download = pooch.HTTPDownloader(
            progressbar=sys.stderr.isatty(), chunk_size=1 << 20, timeout=_TIMEOUT_SECONDS
        )
        download(url, str(draft), None)
        with draft.open("rb") as file:
            start = file.read(256).strip()
        # A proxy's sign-in page comes with status 200, and would be kept for good.
        if not start or start.startswith(b"<"):
            raise OSError("the server sent a web page or nothing, not the file")
        if sha256 and pooch.file_hash(str(draft)) != sha256:
            raise OSError(f"the file that came does not have the SHA-256 {sha256}")


def _unpack(url: str, member: str, path: Path) -> None:
    archive = path.with_name(url.rpartition("/")[2])
    if not archive.exists():
        _download(url, archive)
    try:
        with zipfile.ZipFile(archive) as packed, replacing(path) as draft, draft.open("wb") as file:
            shutil.copyfileobj(packed.open(member), file)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        archive.unlink(missing_ok=True)
        raise


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.RequestException):
        return "the connection failed or broke off"
    return str(error)
