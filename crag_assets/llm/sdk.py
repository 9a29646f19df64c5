"""Builds clients of the `openai` SDK that send only the chosen key, follow no redirects and never retry."""

import json
from collections.abc import Callable
from typing import Any

import httpx2
import openai

from crag_assets.errors import CragError
from crag_assets.llm.endpoint import Endpoint

CONNECT_SECONDS = 5.0
_SHORTEST_SECRET = 12
"""Keys such as `ollama` or `EMPTY` are placeholders, and may be ordinary words of a reply."""


def sync_client(endpoint: Endpoint, seconds: float) -> openai.OpenAI:
    kind = openai.AzureOpenAI if endpoint.config.api_version else openai.OpenAI
    http = _http(openai.DefaultHttpxClient, endpoint, _header_setter(endpoint))
    return kind(http_client=http, **_options(endpoint, seconds))


def async_client(endpoint: Endpoint, connections: int) -> openai.AsyncOpenAI:
    """The client limits only the time to connect. The SDK's read timeout restarts with each byte, so callers set
    one."""
    set_headers = _header_setter(endpoint)

    async def hook(request: httpx2.Request) -> None:
        set_headers(request)

    kind = openai.AsyncAzureOpenAI if endpoint.config.api_version else openai.AsyncOpenAI
    http = _http(
        openai.DefaultAioHttpClient, endpoint, hook, limits=httpx2.Limits(max_connections=connections)
    )
    return kind(http_client=http, **_options(endpoint, None))


def parse_body(raw: bytes | bytearray, key: str) -> Any:
    """Parse a JSON body, or return None. An API key that the endpoint echoes is masked first."""
    try:
        return json.loads(without_key(raw.decode(errors="replace"), key))
    except (ValueError, RecursionError):
        return None


def without_key(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text


def _header_setter(endpoint: Endpoint) -> Callable[[httpx2.Request], None]:
    """Return a hook that replaces a request's headers, since the SDK sends the environment's secrets to any host."""
    plain = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "crag-assets"}
    headers = {"Host": httpx2.URL(endpoint.url).netloc.decode(), **plain, **endpoint.headers()}

    def set_headers(request: httpx2.Request) -> None:
        given = request.headers
        of_body = {name: given[name] for name in ("Content-Type", "Content-Length") if name in given}
        request.headers = httpx2.Headers(headers | of_body)

    return set_headers


def _options(endpoint: Endpoint, seconds: float | None) -> dict[str, Any]:
    config = endpoint.config
    options = {
        "api_key": "unused",
        "max_retries": 0,
        "timeout": openai.Timeout(seconds, connect=CONNECT_SECONDS),
    }
    if config.api_version:
        azure = {"azure_endpoint": endpoint.resource, "azure_deployment": config.name}
        return options | azure | {"api_version": config.api_version}
    return options | {"base_url": f"{endpoint.resource}/openai/v1" if endpoint.is_azure else endpoint.url}


def _http(kind: Any, endpoint: Endpoint, set_headers: Callable[[httpx2.Request], Any], **options: Any) -> Any:
    """Build the HTTP client. Requests to this machine bypass any proxy."""
    try:
        options |= {"verify": httpx2.create_ssl_context(), "event_hooks": {"request": [set_headers]}}
        return kind(follow_redirects=False, trust_env=not endpoint.is_loopback, **options)
    # The error's text is left out, since it may hold a proxy's password.
    except (ValueError, OSError, ImportError, httpx2.InvalidURL) as error:
        raise CragError(
            f"Cannot connect to {endpoint.host} ({type(error).__name__}). Check that HTTPS_PROXY, HTTP_PROXY "
            "and ALL_PROXY name an HTTP proxy, and that SSL_CERT_FILE names a file of certificates."
        ) from None
