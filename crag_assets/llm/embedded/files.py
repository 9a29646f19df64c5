"""Finds embedded models' files, and fetches them once into Hugging Face's cache, which all homes share."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.llm.config import (
    HUB,
    LOCAL,
    LOCAL_MODEL,
    SAFETENSORS,
    AnyModel,
    EmbeddingConfig,
    ModelConfig,
)
from crag_assets.store.atomic import replacing

log = logging.getLogger(__name__)


def is_here(config: AnyModel) -> bool:
    """Check whether the model can be used without a download."""
    if isinstance(config, ModelConfig):
        if config.name.startswith(HUB):
            return _hub_path(config.name).exists()
        return config.name != LOCAL or _converted_path(LOCAL_MODEL).exists()
    return _is_folder(config) or all(path.exists() for path in _onnx_paths(config))


def gguf_file(name: str) -> Path:
    """Return the file of an embedded chat model, and download it if need be."""
    if name == LOCAL:
        return converted(LOCAL_MODEL)
    path = _from_hub(name) if name.startswith(HUB) else Path(name).expanduser().resolve()
    if not path.is_file():
        raise CragError(
            f"There is no model file {name}. Give the path of a .gguf file, 'local', or for a file on the "
            f"Hugging Face hub {HUB}OWNER/REPOSITORY/FILE.gguf."
        )
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise CragError(f"{name} is not a GGUF file. Download the model again.")
    return path


def converted(repository: str) -> Path:
    """Return the GGUF file of a SmolLM model on the hub, which is downloaded and converted on first use."""
    target = _converted_path(repository)
    if not target.exists():
        with _fetching(repository, "give a model file: --model FILE.gguf"):
            if not target.exists():
                from huggingface_hub import snapshot_download

                from crag_assets.llm.embedded.convert import write_gguf

                log.warning("Fetching and converting %s. This happens once.", repository)
                folder = snapshot_download(
                    repository, allow_patterns=["*.json", "*.txt", "model*.safetensors"]
                )
                for abandoned in target.parent.glob(".*.draft"):
                    abandoned.unlink()
                with replacing(target) as draft:
                    write_gguf(Path(folder), repository.split("/")[-1], draft)
    return target


def onnx_files(config: EmbeddingConfig) -> tuple[Path, Path]:
    """Return an embedding model's weights and tokenizer, and download them if need be."""
    paths = _onnx_paths(config)
    if not is_here(config):
        with _fetching(config.name, "give a folder that holds it as embedding.name"):
            _fetch_encoder(config, paths[0])
    for path in paths:
        if not path.is_file():
            raise CragError(f"There is no {path}. Check embedding.name and embedding.onnx_file.")
    return paths


def _fetch_encoder(config: EmbeddingConfig, weights: Path) -> None:
    from huggingface_hub import hf_hub_download

    fetch = partial(hf_hub_download, config.name, local_dir=_assets(config.name))
    fetch("tokenizer.json")
    if config.onnx_file != SAFETENSORS:
        fetch(config.onnx_file)
    elif not weights.exists():
        from crag_assets.llm.embedded.bert_to_onnx import write_onnx

        fetch("config.json")
        source = Path(fetch(SAFETENSORS))
        with replacing(weights) as draft:
            write_onnx(source.parent, draft)
        source.unlink()


def _from_hub(name: str) -> Path:
    if not _hub_path(name).exists():
        repository, file = _in_hub(name)
        with _fetching(repository, f"download {file} and give its path"):
            from huggingface_hub import hf_hub_download

            log.warning("Fetching %s. This happens once.", name)
            hf_hub_download(repository, file, local_dir=_assets(repository))
    return _hub_path(name)


def _in_hub(name: str) -> tuple[str, str]:
    """Split an `hf://` name into the repository and the file within it."""
    owner, repository, file = name.removeprefix(HUB).split("/", 2)
    return f"{owner}/{repository}", file


def _hub_path(name: str) -> Path:
    repository, file = _in_hub(name)
    return _assets(repository) / file


def _is_folder(config: EmbeddingConfig) -> bool:
    return config.is_folder or Path(config.name).is_dir()


def _onnx_paths(config: EmbeddingConfig) -> tuple[Path, Path]:
    folder = Path(config.name).expanduser() if _is_folder(config) else _assets(config.name)
    is_converted = config.onnx_file == SAFETENSORS and not _is_folder(config)
    return folder / ("converted.onnx" if is_converted else config.onnx_file), folder / "tokenizer.json"


def _converted_path(repository: str) -> Path:
    return _assets(repository) / "q4_0.gguf"


def _assets(repository: str) -> Path:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "crag-assets", repository.replace("/", "--"))


@contextmanager
def _fetching(repository: str, otherwise: str) -> Iterator[None]:
    """Lock a repository's folder for a download, and turn any error into advice that ends with `otherwise`."""
    from filelock import FileLock
    from huggingface_hub.utils import disable_progress_bars

    try:
        _assets(repository).mkdir(parents=True, exist_ok=True)
        with (
            FileLock(_assets(repository) / "lock"),
            nullcontext() if sys.stderr.isatty() else disable_progress_bars(),
        ):
            yield
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CragError(
            f"Cannot fetch {repository} from the Hugging Face hub ({cause}). "
            f"Check the name, the network and the disk space, or {otherwise}"
        ) from error
