"""Turn a server's error response into a reply, a retry or a fatal error."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from cseval.core.messages import ToolCall
from cseval.core.reply import Reply
from cseval.errors import ModelError
from cseval.providers import error_classification
from cseval.providers.endpoint import Endpoint
from cseval.providers.protocol import RetryableError, ToolsUnsupportedError
from cseval.providers.tool_calls import UNPARSED_TOOL_NAME

_MAX_POLICY_BLOCKS = 3
_MAX_RETRY_AFTER_SECONDS = 600


class ErrorResponse(NamedTuple):
    status: int
    description: str
    headers: Mapping[str, str]
    content: bytes = b""


class ErrorHandler:
    def __init__(self, endpoint: Endpoint, model_id: str) -> None:
        self._endpoint = endpoint
        self._model_id = model_id
        self._policy_block_count = 0

    def handle_error(self, error: ErrorResponse, *, has_tools: bool) -> Reply:
        """Raises RetryableError or ModelError unless the error is this request's result."""
        status, description = error.status, error.description
        # OpenRouter puts the real status inside a 200.
        if status == 200 and description[1:4].isdecimal() and description[4:5] == ">":
            status = int(description[1:4])
        quoted = self._endpoint.quote_text(description)
        detail = f"HTTP {error.status}: {quoted}"
        message = f"{self._endpoint.label} answered {detail}"
        # These go first, since they quote the model's output, which may match any other pattern.
        if has_tools and error_classification.is_tool_parse_error(description):
            return Reply(detail=detail, tool_calls=(ToolCall("", UNPARSED_TOOL_NAME, quoted),))
        if has_tools and error_classification.is_tools_unsupported_error(description):
            raise ToolsUnsupportedError(message)
        # The model's own name, which may be "guardrail-8b", says nothing about the error.
        description = re.sub(rf"(?<![\w<]){re.escape(self._model_id)}(?![\w>])", "", description)
        delay = error_classification.parse_retry_after(error.headers, error.content)
        host = self._endpoint.url.host or ""
        kind = error_classification.classify_error(status, description, host=host, wait=delay)
        should_retry = error.headers.get("x-should-retry")
        if should_retry == "true" and kind in ("rejected", "setting", "key"):
            kind = "fault"
        match kind:
            case "policy":
                self._policy_block_count += 1
                if self._policy_block_count < _MAX_POLICY_BLOCKS:
                    return Reply(finish="refused", detail=detail)
                raise ModelError(
                    f"{message}\nThe service keeps flagging these questions as cyber activity. "
                    "More flags can suspend your whole organisation's access, so the run has "
                    "stopped. Ask the provider to approve security evaluation first, and send a "
                    """per-user id: --extra '{"safety_identifier": "..."}'."""
                )
            case "refused" | "too_long":
                return Reply(finish=kind, detail=detail)
            case "looped":
                return Reply(finish="length", detail=detail)
            case "rejected":
                return Reply(finish="failed", detail=detail)
            case "billing":
                advice = "The account is out of credit or past a spending limit."
            case "key":
                advice = self._endpoint.key_advice
            case "setting":
                advice = "Check the model's name, the base URL and the settings."
            case "throttled" | "fault":
                if delay > _MAX_RETRY_AFTER_SECONDS:
                    raise ModelError(f"{message}\nIt asks for a wait of {delay / 60:.0f} minutes.")
                if should_retry == "false":
                    return Reply(finish="failed", detail=detail)
                raise RetryableError(detail, kind, delay)
        raise ModelError(f"{message}\n{advice}")
