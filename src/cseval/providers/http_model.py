"""A model behind one or more HTTP servers."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import msgspec
import pycurl

from cseval.core.messages import ToolCall
from cseval.core.model_spec import ModelSpec
from cseval.core.reply import Reply
from cseval.errors import InputError
from cseval.providers import error_classification, streaming
from cseval.providers.chat_api import ChatApi
from cseval.providers.endpoint import MIN_REAL_KEY_LENGTH, Endpoint, resolve_endpoints
from cseval.providers.http_errors import ErrorHandler, ErrorResponse
from cseval.providers.http_transport import HttpResponse, HttpTransport
from cseval.providers.protocol import ModelRequest, Replica, RetryableError
from cseval.providers.secrets import redact_secrets
from cseval.providers.tool_calls import fill_call_ids
from cseval.utils.text import clip_text, replace_surrogates

_MAX_IDLE_CONNECTIONS = 1024
_PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


class HttpModel:
    def __init__(
        self,
        spec: ModelSpec,
        key_env: str,
        api_class: type[ChatApi],
        replica_class: type[HttpReplica] | None = None,
    ) -> None:
        self._spec, self._replica_class = spec, replica_class or HttpReplica
        self._endpoints = resolve_endpoints(spec, key_env)
        try:
            self._apis = [api_class(spec, endpoint) for endpoint in self._endpoints]
        except TypeError as error:
            raise InputError(f"A field in --extra has the wrong type: {error}.") from error
        self.identity: dict[str, Any] = {
            "model": spec.name,
            "base_urls": sorted(endpoint.label for endpoint in self._endpoints),
            "system": spec.system,
            "request": self.used,
        }

    @property
    def used(self) -> dict[str, Any]:
        return dict(redact_secrets(self._apis[0].settings))

    @asynccontextmanager
    async def open(self) -> AsyncIterator[list[Replica]]:
        async with pycurl.AsyncCurlMulti(close_handles=True) as multi:
            multi.setopt(pycurl.M_MAXCONNECTS, _MAX_IDLE_CONNECTIONS)
            pairs = zip(self._endpoints, self._apis, strict=True)
            yield [self._replica_class(self._spec, endpoint, api, multi) for endpoint, api in pairs]


class HttpReplica:
    reports_progress = True

    def __init__(
        self, spec: ModelSpec, endpoint: Endpoint, api: ChatApi, multi: pycurl.AsyncCurlMulti
    ) -> None:
        self.capacity = spec.concurrency
        self._endpoint = endpoint
        self._api = api
        headers = {"Content-Type": "application/json", **endpoint.headers, **api.headers}
        self._transport = HttpTransport(multi, endpoint, api.url, headers)
        self._error_handler = ErrorHandler(endpoint, spec.model_id)
        self._has_streamed = False
        # The last reply's, sanitized.
        self._model_name: str | None = None

    async def send_request(self, request: ModelRequest) -> Reply:
        body = self._api.build_request_body(request.messages, request.tools)
        reply = await self._send_body(body, request)
        if reply.finish == "too_long":
            # Some servers require room for all of max_tokens, though the prompt and reply fit.
            if (uncapped := self._api.remove_max_tokens(body)) != body:
                reply = await self._send_body(uncapped, request)
            elif "max_tokens" in body and error_classification.is_max_tokens_error(
                reply.detail or ""
            ):
                return Reply(finish="failed", detail=f"Lower --max-tokens. {reply.detail}")
        if reply.tool_calls:
            reply.tool_calls = fill_call_ids(reply.tool_calls, len(request.messages))
        elif not request.tools:
            reply.provider_data = None
        return reply

    async def _send_body(self, body: dict[str, Any], request: ModelRequest) -> Reply:
        on_progress = request.on_progress or (lambda: None)
        settings, stream_fields = dict(self._api.settings), self._api.stream_fields
        result = await self._post_body(body | stream_fields, on_progress)
        if (
            isinstance(result, ErrorResponse)
            and stream_fields
            and error_classification.is_streaming_error(result.status, result.description)
        ):
            result = await self._post_body(body, on_progress)
            if isinstance(result, Reply) and not self._has_streamed:
                self._api.stream_fields = {}
        elif stream_fields and isinstance(result, Reply):
            self._has_streamed = True
        if isinstance(result, Reply):
            return result
        self._api.adapt_settings(result.description)
        if self._api.settings != settings:
            raise RetryableError(self._endpoint.quote_text(result.description))
        return self._error_handler.handle_error(result, has_tools=bool(request.tools))

    async def _post_body(
        self, body: dict[str, Any], on_progress: Callable[[], None]
    ) -> Reply | ErrorResponse:
        response = HttpResponse()
        reader = streaming.BodyReader(response, self._api.create_accumulator, on_progress)
        content = b""
        try:
            await self._transport.post_body(msgspec.json.encode(body), response, reader.add_chunk)
            content = reader.drain_buffer()
            parsed = self._parse_body(content, reader.accumulator)
            if response.status == 200 and not parsed.get("error"):
                return self._sanitize_reply(self._api.parse_response(parsed))
            description = error_classification.describe_error(parsed)
            return ErrorResponse(response.status, description, response.headers, content)
        except _PARSE_ERRORS:
            return self._handle_invalid_response(response, content)
        except streaming.ResponseTooLargeError as limit:
            return Reply(finish="failed", detail=f"the reply is past the limit of {limit}")
        except RetryableError as error:
            raise RetryableError(self._endpoint.quote_text(str(error)), error.kind) from None
        finally:
            reader.close()

    def _parse_body(self, content: bytes, accumulator: streaming.StreamAccumulator | None) -> Any:
        # Some servers and proxies send a stream under another content type.
        if not accumulator and content.lstrip().startswith((b"data:", b"event:", b":")):
            accumulator = self._api.create_accumulator()
        if not accumulator:
            return streaming.parse_json(content)
        if accumulator.error is None:
            accumulator.add_lines(content)
        return accumulator.error or accumulator.build_body()

    def _sanitize_reply(self, reply: Reply) -> Reply:
        size = len(reply.text) + len(reply.reasoning)
        for call in reply.tool_calls:
            size += len(call.arguments)
        streaming.check_reply_size(size)
        sanitize = self._sanitize_text
        reply.text, reply.reasoning = sanitize(reply.text), sanitize(reply.reasoning)
        reply.detail = reply.detail and self._endpoint.quote_text(reply.detail)
        if reply.model != self._model_name:
            reply.model = self._model_name = (
                clip_text(sanitize(str(reply.model or "")), 200) or None
            )
        reply.clamp_token_counts()
        if reply.tool_calls:
            reply.tool_calls = tuple(
                ToolCall(sanitize(call.id), sanitize(call.name), sanitize(call.arguments))
                for call in reply.tool_calls
            )
        if reply.provider_data:
            encoded = json.dumps(reply.provider_data, ensure_ascii=False)
            reply.provider_data = json.loads(sanitize(encoded))
        return reply

    def _sanitize_text(self, text: str) -> str:
        return self._endpoint.redact_text(replace_surrogates(text), MIN_REAL_KEY_LENGTH)

    def _handle_invalid_response(
        self, response: HttpResponse, content: bytes
    ) -> Reply | ErrorResponse:
        """The body is neither a reply nor an error in JSON."""
        text = content[:4000].decode(errors="replace")
        is_html = response.content_type == "text/html"
        if is_html and response.status in (200, 403):
            # A firewall may block the attack strings in one question, and pass the others.
            detail = f"HTTP {response.status}: a web page came instead of a reply. Check the base "
            return Reply(finish="failed", detail=f"{detail}URL, and any firewall on the way.")
        if response.status == 200:
            # It may be most of a reply, whose text must not be classified as an error message.
            excerpt = self._endpoint.quote_text(text) or "malformed or empty"
            raise RetryableError(f"the response is not a whole reply: {excerpt}")
        if "location" in response.headers:
            text = f"a redirect to {response.headers['location'].partition('?')[0]}, not followed"
        elif is_html:
            text = "a web page"
        return ErrorResponse(response.status, text, response.headers)
