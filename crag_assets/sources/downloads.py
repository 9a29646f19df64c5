"""A public file is taken from the data folder when it is there, and otherwise from its publisher."""

import os
import shutil
import sys
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.store.atomic import replacing

_TIMEOUT_SECONDS = 30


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
