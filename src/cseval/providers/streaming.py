"""Reading a response body, whole or as a stream of events, within the size limits."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from io import StringIO
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any

import msgspec

from cseval.core import limits

if TYPE_CHECKING:
    from cseval.providers.http_transport import HttpResponse

_STREAM_TYPES = ("text/event-stream", "application/x-ndjson")


class ResponseTooLargeError(Exception):
    """The argument describes the limit that the response exceeds."""


class StreamAccumulator(ABC):
    """Rebuilds, from a stream's events, the body that a non-streaming request would return."""

    def __init__(self) -> None:
        # Characters of output so far. Keep-alive events do not add to it.
        self.size = 0
        # The event that reported an error, if any.
        self.error: Any = None
        self.is_done = False

    @abstractmethod
    def add_event(self, event: dict[str, Any]) -> None: ...

    @abstractmethod
    def build_body(self) -> Any:
        """The body so far. Its finish reason is missing if the stream was cut off."""

    def append_text(self, target: dict[str, Any], field: str, text: str) -> None:
        """Append in linear time. `join_buffers` turns the buffers back into strings."""
        if not isinstance(buffer := target.get(field), StringIO):
            initial_text, buffer = buffer or "", StringIO()
            buffer.write(initial_text)
            target[field] = buffer
        self.size += buffer.write(text)

    def retain_value[T](self, value: T) -> T:
        """Count JSON data that is kept whole towards `size`."""
        self.size += len(json.dumps(value, ensure_ascii=False))
        return value

    def add_lines(self, content: bytes) -> None:
        """Add complete lines of server-sent events or newline-delimited JSON."""
        for line in content.splitlines():
            data = line.removeprefix(b"data:").strip()
            if data == b"[DONE]":
                self.is_done = True
            if self.is_done or not data or not line.startswith((b"data:", b"{")):
                continue
            event = parse_json(data)
            if event.get("error"):
                self.error = event
            else:
                self.add_event(event)
            self.is_done = self.is_done or self.error is not None
            check_reply_size(self.size)


def join_buffers(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: v.getvalue() if isinstance(v, StringIO) else v for k, v in fields.items()}


def check_reply_size(character_count: int) -> None:
    if character_count > limits.REPLY_CHARS:
        raise ResponseTooLargeError(f"{limits.REPLY_CHARS:,} characters")


def parse_json(content: bytes) -> Any:
    # A parsed value takes up to 30 times its bytes, so values are counted before parsing.
    max_values = limits.RESPONSE_VALUES
    if len(content) > max_values and sum(map(content.count, (b",", b"[", b"{"))) > max_values:
        raise ResponseTooLargeError(f"{max_values:,} JSON values")
    try:
        return msgspec.json.decode(content)
    except ValueError:
        # Slower, but accepts the lone surrogates and the -Infinity that some servers send.
        return json.loads(content)


class BodyReader:
    """Collects a whole body, or passes a stream's lines to an accumulator as they arrive."""

    def __init__(
        self,
        response: HttpResponse,
        create_accumulator: Callable[[], StreamAccumulator],
        on_progress: Callable[[], None],
    ) -> None:
        self._response, self._on_progress = response, on_progress
        self._create_accumulator = create_accumulator
        self._byte_count = 0
        self.accumulator: StreamAccumulator | None = None
        # The whole body or, in a stream, its last incomplete line.
        self._buffer = bytearray()
        # Hundreds may be arriving at once, so a large one is buffered on disk.
        self._file: IO[bytes] | None = None

    def add_chunk(self, chunk: bytes) -> bool:
        """Returns False once a stream has reported an error."""
        is_success = self._response.status == 200
        if not self._byte_count and is_success and self._response.content_type in _STREAM_TYPES:
            self.accumulator = self._create_accumulator()
        self._byte_count += len(chunk)
        if self.accumulator is None:
            self._append_bytes(chunk)
            # A body in one piece may be an error, which must not count as output.
            if is_success and self._byte_count > len(chunk) and not chunk.isspace():
                self._on_progress()
            return True
        _check_byte_count(self._byte_count, limits.STREAM_BYTES)
        previous_size = self.accumulator.size
        lines, newline, remainder = chunk.rpartition(b"\n")
        if newline:
            self.accumulator.add_lines(self.drain_buffer() + lines)
        self._append_bytes(remainder)
        if self.accumulator.size > previous_size:
            self._on_progress()
        return self.accumulator.error is None

    def drain_buffer(self) -> bytes:
        content, self._buffer = bytes(self._buffer), bytearray()
        if self._file:
            self._file.seek(0)
            content = self._file.read() + content
            self.close()
        return content

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _append_bytes(self, chunk: bytes) -> None:
        self._buffer += chunk
        if self._file or len(self._buffer) > limits.MEGABYTE:
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            _check_byte_count(self._file.tell() + len(self._buffer), limits.RESPONSE_BYTES)
            self._file.write(self._buffer)
            self._buffer.clear()


def _check_byte_count(byte_count: int, limit: int) -> None:
    if byte_count > limit:
        raise ResponseTooLargeError(f"{limit // limits.MEGABYTE} MB")
