"""Decides where a model's requests go, and which API key may be sent with them."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from crag_assets.errors import CragError
from crag_assets.llm.config import EndpointConfig, ModelConfig, checked_url

OPENAI_URL = "https://api.openai.com/v1"
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Endpoint:
    config: EndpointConfig
    url: str
    own_key: str | None = field(default=None, repr=False)
    """This is the embedded server's key. Any other key is read from the environment when it is needed."""

    @classmethod
    def of(cls, config: EndpointConfig) -> "Endpoint":
        return cls(config, config.base_url or _environment_url() or OPENAI_URL)

    @cached_property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def section(self) -> str:
        """Return the section of an experiment file that holds this model's settings."""
        return "model" if isinstance(self.config, ModelConfig) else "embedding"

    @cached_property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def is_openai(self) -> bool:
        return f".{self.host}".endswith(".api.openai.com") and self.url.startswith("https:")

    @property
    def is_azure(self) -> bool:
        return self.config.api_version is not None or self.host.endswith(_AZURE_HOSTS)

    @property
    def provider(self) -> str:
        """Return the endpoint's part of a cache key. It has the path, by which gateways choose a provider, but no
        port."""
        path = "" if self.is_azure else urlsplit(self.url).path.removesuffix("/v1")
        return ("localhost" if self.is_loopback else self.host) + path

    @property
    def model_id(self) -> str:
        """Return the provider and the model's name, as they appear in a cache key."""
        return f"{self.provider}:{self.config.name}"

    @property
    def address(self) -> str:
        """Return the host and port, with the usual loopback addresses written as `localhost`."""
        parts = urlsplit(self.url)
        host = "localhost" if self.host in ("127.0.0.1", "::1") else self.host
        return f"{host}:{parts.port or (443 if parts.scheme == 'https' else 80)}"

    @property
    def resource(self) -> str:
        """Return the root URL of an Azure resource."""
        return re.sub(r"(?<!/)/openai(/.*)?$", "", self.url)

    @property
    def key_variable(self) -> str | None:
        """Return the environment variable that holds the key for this endpoint, if any.

        An experiment file may come from someone else, so an unknown URL gets no key unless `api_key_env` names one.
        """
        if self.config.api_key_env:
            return self.config.api_key_env
        if self.is_azure and (self.is_loopback or self.host.endswith(_AZURE_HOSTS)):
            paired = _origin(self.url) == _origin(_environment_url())
            if os.environ.get("AZURE_OPENAI_API_KEY") or not paired:
                return "AZURE_OPENAI_API_KEY"
        if self.is_openai or self.is_loopback or _origin(self.url) == _origin(_environment_url()):
            return "OPENAI_API_KEY"
        return None

    def key(self) -> str:
        """Return the API key. It is empty if none is set and the server may not need one."""
        if self.own_key:
            return self.own_key
        variable = self.key_variable
        key = os.environ.get(variable, "").strip() if variable else ""
        if not key and variable and (self.config.api_key_env or self.is_openai or self.is_azure):
            raise CragError(f"{self.config.name} at {self.host} needs a key: export {variable}.")
        if not (key.isascii() and key.isprintable()):
            raise CragError(f"{variable} holds a line break or another character that no key has.")
        return key

    def headers(self) -> dict[str, str]:
        key = self.key()
        if self.is_azure:
            return {"api-key": key} if key else {}
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if self.is_openai:
            billing = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
            headers |= {header: os.environ[name] for header, name in billing.items() if os.environ.get(name)}
        return headers


def _environment_url() -> str:
    url = os.environ.get("OPENAI_BASE_URL", "")
    try:
        return checked_url(url) if url.strip() else ""
    except ValueError as error:
        raise CragError(f"OPENAI_BASE_URL {error}.") from None


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower()
