"""Sorts an endpoint's errors into those to retry, those that fail one request, and those that stop the run."""

import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from crag_assets.errors import CragError
from crag_assets.llm.bodies import error_in, error_message
from crag_assets.llm.endpoint import Endpoint

FaultKind = Literal[
    "transient", "timeout", "throttled", "unreachable", "rejected", "too_long", "cut_off", "refused"
]

BROKEN_OFF = ("error", "abort", "network_error", "insufficient_system_resource")
"""Servers report an error of their own with these values of `finish_reason`."""
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_(hard_limit_reached|not_active|error)|credit_balance|budget_exceeded"
    r"|(spend|usage)_limit_exceeded|exceeded_current_quota"
)
_SAYS_NO_CREDIT = re.compile(
    r"credit balance|insufficient (balance|credit|funds)|API usage limits|余额不足"
    r"|credits (are|have been) (depleted|exhausted)|used all available credits|monthly spending (limit|cap)",
    re.I,
)
_SAYS_WRONG_KEY = re.compile(r"api.key (is )?(not valid|invalid|expired)|(invalid|incorrect) api.key", re.I)
_SAYS_CUT_OFF = re.compile(r"(output|max_\w*tokens)( token)?( limit)? (was|has been) reached", re.I)
_SAYS_TOO_LONG = re.compile(
    r"context.(length|size|window)|(prompt|input|message|request)\b.{0,30}(too long|too large|token count)",
    re.I,
)
_GATEWAY_TIMEOUTS = (504, 524)
"""After these statuses, the model behind the gateway may have finished the request and billed it."""
_NO_MODEL = {"model_not_found", "deploymentnotfound", "unknown_model", "invalid_model"}
_FILTERED = {
    "content_filter",
    "content_policy_violation",
    "responsibleaipolicyviolation",
    "cyber_policy",
    "misalignment_policy_violation",
}
_UNKNOWN_MODEL = re.compile(
    r"invalid model|not a valid model|model\b.{0,100}(not found|does not exist)", re.I
)


class Fault(Exception):
    """An error of one request. If it is transient, another try may succeed."""

    def __init__(
        self,
        kind: FaultKind,
        message: str,
        *,
        billed: bool = False,
        body: Any = None,
        wait: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.billed = billed
        """The endpoint may have done the work, and charged for it."""
        self.body = body
        self.wait = wait
        """The endpoint asked us to wait this many seconds before another try."""

    @property
    def is_transient(self) -> bool:
        return self.kind in ("transient", "timeout", "throttled", "unreachable")


def response_fault(
    endpoint: Endpoint, status: int, body: Any, expected: str, headers: Mapping[str, str] | None = None
) -> Fault | None:
    """Return the response's fault, or None if it is good. Raise `CragError` if every request would fail alike.

    A good body holds a list of objects under the key `expected`.
    """
    error = error_in(body)
    if status == 200 and error is None:
        items = body.get(expected) if isinstance(body, dict) else None
        if not (isinstance(items, list) and items and all(isinstance(item, dict) for item in items)):
            return Fault(
                "transient", f"the reply holds no {expected}", billed=True, wait=_asked_wait(headers or {})
            )
        if items[0].get("finish_reason") in BROKEN_OFF:
            return Fault("transient", "the endpoint broke off the reply", billed=True)
        return None
    error = error or {}
    # The error's code is trusted over its wording, since some providers say "quota" for an ordinary rate limit.
    code = str(error.get("code") or error.get("type") or "").lower()
    if error.get("type") == "insufficient_quota" and "rate_limit" not in code:
        code = "insufficient_quota"
    was_accepted = status == 200
    if was_accepted:
        status = _inner_status(code)
    message = error_message(error) or "no explanation"
    if code in _FILTERED or (status in (400, 403) and re.search("moderation|flagged|guardrail", message)):
        return Fault("refused", message, body=body)
    wait = _asked_wait(headers or {})
    # The credit is only held by requests in flight, so this is treated as a rate limit.
    if status == 402 and wait is not None:
        status = 429
    if reason := _reason_to_stop(endpoint, status, code, message):
        raise CragError(reason)
    kind = _kind(status, f"{code} {message}")
    billed = kind in ("timeout", "cut_off") or (was_accepted and ("usage" in body or "choices" in body))
    return Fault(kind, f"HTTP {status}: {message}", billed=billed, body=body, wait=wait)


def _kind(status: int, words: str) -> FaultKind:
    if status == 429:
        return "throttled"
    if status in _GATEWAY_TIMEOUTS:
        return "timeout"
    if status in (408, 409) or status >= 500:
        return "transient"
    if words.startswith("max_output_tokens ") or _SAYS_CUT_OFF.search(words):
        return "cut_off"
    return "too_long" if status == 413 or _SAYS_TOO_LONG.search(words) else "rejected"


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for header, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(header, "").strip()
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) * seconds
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, mktime_tz(date) - time.time()) if date else None


def _inner_status(code: str) -> int:
    """Infer an HTTP status from the code of an error that arrived with status 200."""
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    if "rate_limit" in code:
        return 429
    return 400 if code in ("context_length_exceeded", "invalid_request_error", "max_output_tokens") else 502


def _reason_to_stop(endpoint: Endpoint, status: int, code: str, message: str) -> str | None:
    host, name, section = endpoint.host, endpoint.config.name, endpoint.section
    # Some providers report a lack of credit as a bad request or a rate limit, so only the wording reveals it.
    is_vague = status == 400 or (status == 429 and "rate_limit" not in code)
    if _NO_CREDIT.search(code) or status == 402 or (is_vague and _SAYS_NO_CREDIT.search(message)):
        return f"The account at {host} has no credit left. Add some and run again; every reply is kept."
    if status == 401 or code == "invalid_api_key" or (status == 400 and _SAYS_WRONG_KEY.search(message)):
        # The endpoint's own words are left out, because they quote part of the key.
        if endpoint.key():
            return f"{host} does not accept the key in {endpoint.key_variable}. Export the right one."
        if endpoint.key_variable:
            return f"{host} needs a key: export {endpoint.key_variable}."
        return f"{host} needs a key. Name the variable that holds it: --set {section}.api_key_env=NAME"
    if code == "deploymentnotfound":
        return f"{host} has no deployment '{name}'. On Azure, {section}.name is the deployment's name."
    if code in _NO_MODEL or (status in (400, 404) and _UNKNOWN_MODEL.search(message)):
        return f"{host} has no model '{name}' ({message}). Check {section}.name."
    if status == 403:
        return f"{host} denies access to '{name}' ({message}). Check the key and what it is allowed."
    if status in (404, 405, 501) or 300 <= status < 400:
        return (
            f"{endpoint.url} answered HTTP {status} ({message}). Check {section}.name, and "
            f"{section}.base_url, which usually ends in /v1. Redirects are not followed."
        )
    return None
