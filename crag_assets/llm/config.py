"""Settings for models, embeddings and spending."""

import re
from pathlib import PureWindowsPath
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from crag_assets.config import Config

LOCAL = "local"
LOCAL_MODEL = "HuggingFaceTB/SmolLM3-3B"
HUB = "hf://"
"""This prefix marks a GGUF file on the Hugging Face hub, whose name could otherwise be a local path."""
CONCURRENCY = 16
_HUB_FILE = re.compile(rf"{HUB}(?![^/]+/[^/]+/(?:blob|resolve)/)\w[\w.-]*(?:/\w[\w.+-]*){{2,}}\.(?i:gguf)")
TRANSPORT = ("api_key_env", "concurrency", "timeout", "retries", "retry_seconds", "batch")
PRICES = ("input_price", "output_price")
_SET_BY_THE_CLIENT = {
    "model",
    "messages",
    "stream",
    "n",
    "temperature",
    "max_tokens",
    "max_completion_tokens",
}


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def checked_url(url: str) -> str:
    """Validate a base URL, and remove any API path from its end. Errors never quote it, as it may hold a secret."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if "@" in url:
        raise ValueError("must hold no user name or password; name the key's variable in api_key_env")
    if not valid or re.search(r"\s", url.strip()):
        raise ValueError("must be a URL such as http://localhost:11434/v1")
    if parts.query or parts.fragment:
        raise ValueError("must end before the '?'; use api_key_env for a key and api_version for Azure")
    return re.sub(r"(/chat/completions|/embeddings)?/*$", "", parts.geturl(), count=1)


class EndpointConfig(Config):
    """What chat and embedding models have in common."""

    model_config = ConfigDict(hide_input_in_errors=True, str_strip_whitespace=True)

    name: str = Field(default=LOCAL, min_length=1)
    base_url: str | None = None
    """An OpenAI-compatible endpoint, usually ending in `/v1`. By default `OPENAI_BASE_URL`, or OpenAI."""
    api_key_env: str | None = None
    """The environment variable that holds the key. By default `OPENAI_API_KEY`, which is sent only to
    OpenAI, `OPENAI_BASE_URL` and this machine; for Azure, `AZURE_OPENAI_API_KEY`."""
    api_version: str | None = None
    """For Azure's dated API, such as `2024-10-21`. Its `/openai/v1` API needs none."""
    input_price: float | None = Field(default=None, ge=0)
    """US dollars per million tokens read. By default the provider's list price; give 0 for your own server.
    Set it too for an Azure deployment that is named after another model than it serves."""
    server: int | None = Field(default=None, ge=1)
    """Separates servers on one host that use the same model name. Ports with the same number share cached
    replies. A run asks for it when a known name appears at a new port or with new weights, and remembers the
    answer. Set it to 1 for a server whose port keeps changing."""
    concurrency: int | None = Field(default=None, ge=1, le=4096)
    """The most requests in flight; fewer while the endpoint throttles. By default 16, or 1 for an embedded
    model, where each parallel request needs its own context (0.6 GB for `local`)."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for one reply. By default 300, or 3600 if embedded."""
    retries: int = Field(default=8, ge=0, le=100)
    """How often a request is sent again after a temporary error. With 0, an outage shows at once."""
    retry_seconds: float = Field(default=0.1, ge=0)
    """The first wait before a retry. It doubles each time, unless the endpoint names a wait."""

    @field_validator("base_url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        return None if url is None else checked_url(url)

    @field_validator("api_key_env")
    @classmethod
    def _check_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("must be the name of a variable, in capitals, such as MY_API_KEY; not the key")
        return name

    @property
    def reply_settings(self) -> dict[str, Any]:
        """Return the settings that can change a reply, as opposed to how it is fetched or what it costs."""
        return self.model_dump(exclude={*TRANSPORT, *PRICES})

    def __hash__(self) -> int:
        return hash((self.name, self.base_url))


class ModelConfig(EndpointConfig):
    """A chat model."""

    name: str = Field(default=LOCAL, min_length=1)
    """`local` for the embedded model, a `.gguf` file by its path or as `hf://OWNER/REPOSITORY/FILE.gguf`, or a
    model (on Azure, a deployment) at `base_url`."""
    temperature: float | None = Field(default=0.0, ge=0, le=2)
    """The sampling temperature. For a model that accepts none, it is left out with a warning."""
    repeat: int = Field(default=1, ge=1)
    """The number of the first repeat. Each number has its own cached replies, so changing it asks everything
    again."""
    output_price: float | None = Field(default=None, ge=0)
    """US dollars per million tokens written, reasoning included."""
    batch: bool = False
    """Use the Batch API: half the price, with replies within 24 hours."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The request's field for the reply's length. By default the second for OpenAI and Azure, and otherwise
    the first; it is switched if the endpoint objects."""
    reasoning_tokens: int = Field(default=4096, ge=0)
    """Tokens added to each reply's limit once the model is seen to reason."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request, such as `reasoning_effort` or `seed`."""
    context_tokens: int = Field(default=8192, ge=256)
    """For an embedded model: the most tokens of one prompt and its reply. A longer prompt fails."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if reserved := sorted(_SET_BY_THE_CLIENT & self.extra_body.keys()):
            raise ValueError(f"extra_body cannot set {', '.join(reserved)}")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        if self.base_url and self.name == LOCAL:
            raise ValueError("base_url needs the name of a model there (--model NAME); 'local' is embedded")
        if self.name.startswith(HUB) and not self.base_url and not _HUB_FILE.fullmatch(self.name):
            raise ValueError(f"a model on the hub is named as {HUB}OWNER/REPOSITORY/FILE.gguf")
        if self.batch and self.is_embedded:
            raise ValueError("batch needs an endpoint with a Batch API, which the embedded model lacks")
        return self

    @property
    def is_embedded(self) -> bool:
        return self.base_url is None and (self.name == LOCAL or is_gguf(self.name))

    @property
    def body(self) -> dict[str, JsonValue]:
        """Return `extra_body`. Any seed in it increases with each repeat, which would otherwise get the same
        replies."""
        seed = self.extra_body.get("seed")
        return self.extra_body | ({"seed": seed + self.repeat - 1} if isinstance(seed, int) else {})

    @property
    def label(self) -> str:
        """Return the model's name for tables, without any folder."""
        # A Windows path splits at both kinds of slash.
        path = PureWindowsPath(self.name)
        return path.name if path.root or is_gguf(self.name) else self.name


SAFETENSORS = "model.safetensors"
_ENGLISH_EMBEDDING = "Xenova/all-MiniLM-L6-v2"
_MULTILINGUAL_EMBEDDING = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class EmbeddingConfig(EndpointConfig):
    """A model that turns texts into vectors."""

    name: str = Field(default=_ENGLISH_EMBEDDING, min_length=1)
    """An ONNX model on the Hugging Face hub (`owner/name`) or in a folder, which is embedded; or a model at
    `base_url`, such as `text-embedding-3-small`. The default reads English; `multilingual` stands for
    `sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2`, which reads some 50 languages (470 MB)."""
    onnx_file: str = "onnx/model.onnx"
    """For an embedded model: its weights, within the repository or folder. For a BERT model on the hub that has no
    ONNX file, write `model.safetensors`, and it is converted once."""
    pooling: Literal["mean", "cls"] = "mean"
    """For an embedded model: how its tokens' vectors become one. The model's card says which."""
    max_tokens: int = Field(default=256, ge=8)
    """For an embedded model: longer texts are cut to this."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("name") == "multilingual":
            return given | {"name": _MULTILINGUAL_EMBEDDING, "onnx_file": SAFETENSORS}
        return given

    @property
    def is_english(self) -> bool:
        """Check whether the model is known to read only English."""
        return self.label == PureWindowsPath(_ENGLISH_EMBEDDING).name

    @property
    def is_embedded(self) -> bool:
        return self.base_url is None and ("/" in self.name or self.is_folder)

    @property
    def is_folder(self) -> bool:
        """Check whether the name is written as a path, on any operating system."""
        return self.name.startswith((".", "/", "~")) or "\\" in self.name or self.name[1:3] == ":/"

    @property
    def label(self) -> str:
        """Return the model's name for tables, without any folder."""
        return PureWindowsPath(self.name).name


AnyModel = ModelConfig | EmbeddingConfig


class LimitsConfig(Config):
    """The most that one run may spend, over all endpoints. Embedded models and cached replies are free."""

    requests: int | None = Field(default=20_000, ge=0)
    """Requests that an endpoint may bill for."""
    tokens: int | None = Field(default=10_000_000, ge=0)
    """Tokens read and written."""
    usd: float | None = Field(default=5.0, ge=0)
    """US dollars. While it is set, a remote model with no known price is not used until you give one."""
