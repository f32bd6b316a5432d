"""What a service's error means: ask again, record it against the question, or stop."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal

from cseval.utils.lazy_regex import compile_on_use

ErrorKind = Literal[
    "policy",
    "refused",
    "too_long",
    "looped",
    "billing",
    "throttled",
    "fault",
    "key",
    "setting",
    "rejected",
]

# Matched against the error's codes and message. The numbers are Zhipu's codes.
_FILTERED = compile_on_use(
    r"content[ _]?filter|(content|bio)_policy|ResponsibleAIPolicy|data_?inspection_?failed"
    r"|Content Exists Risk|PROHIBITED_CONTENT|(?-i:\bSAFETY\b)|moderation|guardrail"
    r"|invalid_prompt|<1301>",
    re.I,
)
_TOO_LONG = compile_on_use(
    r"context[ _](length|size|window|limit)|prompt is too long|maximum model length"
    r"|Range of input length|input token count|request_too_large|<1261>"
    r"|Input length \(\d+ tokens\) exceeds",
    re.I,
)
_MAX_TOKENS = compile_on_use(
    r"[1-9]\d{0,9} (output tokens|(tokens )?(in|for) the (completion|output))"
    r"|max_(completion_)?tokens"
)
# llama.cpp's requests share one cache. When it fills, all of them end, however short.
_CACHE_FULL = "Context size has been exceeded"
_LOOPED = "token repeat limit reached"  # Ollama
_BILLING = compile_on_use(
    r"insufficient_quota|credit[ _]balance|Arrearage|billing_|Insufficient Balance"
    r"|usage limits|<1113>|<1304>",
    re.I,
)
_BAD_FIELD = compile_on_use(r"unsupported_(parameter|value)|unknown_parameter|extra_forbidden")
_BAD_SETTING = compile_on_use(
    r"model_not_found|invalid model|model not exist|not a valid model"
    r"|\b(temperature|top_p|top_k|enable_thinking|budget_tokens|max_(completion_)?tokens)\b|<1211>",
    re.I,
)
_BAD_KEY = compile_on_use(r"API[ _]key (not valid|invalid)|invalid_api_key", re.I)
# Anthropic reports these inside a stream, whose status is 200.
_THROTTLED = compile_on_use(r"<(overloaded|rate_limit)_error>")
_TOOLS_UNSUPPORTED = compile_on_use(
    r"--enable-auto-tool-choice|--tool-call-parser|requires --jinja"
    r"|(not|n't) support (tool|function)(s\b|[ _-](call|use))|endpoints found that support tool"
    r"|\b(tools|tool (use|call(s|ing))|function call(s|ing))\W{1,3}(is |are )?"
    r"(not (currently |yet )?(supported|enabled)|unsupported)"
    r"|(unsupported|unrecognized|unknown) (param(eter)?|request argument supplied)"
    r"\W+tools(?![\w.\[])",
    re.I,
)
# From Ollama, llama.cpp, Groq and vLLM, when they can't parse the model's output.
_TOOL_PARSE_ERROR = compile_on_use(
    r"error parsing tool call|XML syntax error|failed to parse (tool call|input at pos)"
    r"|output that does not match the expected|Invalid diff: |tool_use_failed"
    r"|unexpected tokens remaining in message header",
    re.I,
)
_STREAMING = compile_on_use(r"\bstream|include_usage", re.I)
_UNSUPPORTED = compile_on_use(r"support|implement|cannot use", re.I)
# pydantic's errors quote the request, whose words say nothing about the error.
_ECHO = compile_on_use(r"""["']input["']:""")
_RETRY_DELAY = re.compile(rb'"retryDelay": ?"(\d{1,9})[\d.]*s"')  # Gemini


def describe_error(error: Any) -> str:
    """An error body of any service's shape as one line: its codes, then its message."""
    return _ECHO.split(_flatten_error(error)[:4000])[0]


def _flatten_error(error: Any) -> str:
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error") or error.get("detail") or error
    if not isinstance(error, dict):
        return str(error)
    codes = [f"<{error[name]}>" for name in ("code", "type", "param") if error.get(name)]
    details = [str(error[name]) for name in ("message", "metadata") if error.get(name)]
    return " ".join(codes + details) or str(error)


def classify_error(status: int, description: str, *, host: str, wait: float) -> ErrorKind:
    if "cyber_policy" in description:
        return "policy"
    # DashScope says insufficient_quota when it only means "slow down".
    if host.endswith(".aliyuncs.com"):
        description = description.replace("insufficient_quota", "")
    if _BILLING.search(description) or (status == 402 and not wait):
        return "billing"
    if (
        status in (402, 429, 503, 529)
        or _CACHE_FULL in description
        or _THROTTLED.search(description)
    ):
        return "throttled"
    if status in (401, 407) or _BAD_KEY.search(description):
        return "key"
    if _LOOPED in description:
        return "looped"
    if _BAD_FIELD.search(description):
        return "setting"
    # Other errors may mention a filter or a context without being one.
    if status in (200, 400, 403, 422, 451) and _FILTERED.search(description):
        return "refused"
    if status == 413 or (status in (200, 400, 422, 500) and _TOO_LONG.search(description)):
        return "too_long"
    if status in (200, 408, 409, 425) or status >= 500:
        return "fault"
    if status == 403:
        return "key"
    if status not in (400, 422) or _BAD_SETTING.search(description):
        return "setting"
    return "rejected"


def is_tools_unsupported_error(description: str) -> bool:
    return bool(_TOOLS_UNSUPPORTED.search(description))


def is_tool_parse_error(description: str) -> bool:
    return bool(_TOOL_PARSE_ERROR.search(description))


def is_streaming_error(status: int, description: str) -> bool:
    """Whether the same request may succeed without streaming."""
    is_rejection = status in (400, 403, 422, 501) or _UNSUPPORTED.search(description)
    return bool(is_rejection and _STREAMING.search(description))


def is_max_tokens_error(description: str) -> bool:
    """Whether a request that was too long counted its token cap as well as its prompt."""
    return bool(_MAX_TOKENS.search(description))


def parse_retry_after(headers: Mapping[str, str], content: bytes = b"") -> float:
    """The seconds that the server asks us to wait, or 0."""
    for name, units_per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (wait := float(headers[name]) / units_per_second) < math.inf:
                return wait
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0, mktime_tz(date) - time.time())
    return float(delay[1]) if (delay := _RETRY_DELAY.search(content)) else 0
