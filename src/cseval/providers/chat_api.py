"""What the chat APIs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from yarl import URL

from cseval.core.messages import Message, ToolSpec
from cseval.core.model_spec import ModelSpec
from cseval.core.reply import Reply
from cseval.providers.endpoint import Endpoint
from cseval.providers.streaming import StreamAccumulator
from cseval.providers.tool_calls import format_function_tool, rewrite_unparsed_calls


class ChatApi(ABC):
    """The request and response format of one family of servers."""

    url: URL
    headers: dict[str, str]
    # The request body without messages, tools and `stream_fields`. It is part of a run's identity.
    settings: dict[str, Any]
    # Added to each request to make it stream. Empty if --extra or the server rules that out.
    stream_fields: dict[str, Any]

    def __init__(self, spec: ModelSpec, endpoint: Endpoint) -> None:
        self.spec = spec
        self.base_url = endpoint.url
        self.headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self.stream_fields = {"stream": True} if spec.extra.get("stream", True) else {}

    def build_url(self, path: str, *, strip_suffixes: tuple[str, ...] = ()) -> URL:
        """The base URL with `path` appended, unless it already ends with it."""
        prefix = self.base_url.path.rstrip("/").removesuffix(path)
        for suffix in strip_suffixes:
            prefix = prefix.removesuffix(suffix)
        return self.base_url.with_path(prefix + path, keep_query=True)

    def build_request_body(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()
    ) -> dict[str, Any]:
        """The request body without `stream_fields`."""
        body = self.settings | self.format_conversation(list(rewrite_unparsed_calls(messages)))
        if tools:
            body["tools"] = [*body.get("tools", ()), *map(self.format_tool, tools)]
        return body

    def prepend_system_prompt(self, messages: list[Message]) -> list[Message]:
        """Many chat templates accept only one system message."""
        if not self.spec.system:
            return messages
        if messages and messages[0].role == "system":
            content = f"{self.spec.system}\n\n{messages[0].content}"
            return [Message("system", content), *messages[1:]]
        return [Message("system", self.spec.system), *messages]

    def format_tool(self, tool: ToolSpec) -> dict[str, Any]:
        return format_function_tool(tool)

    @abstractmethod
    def format_conversation(self, messages: list[Message]) -> dict[str, Any]:
        """The request fields that hold `messages` and the system prompt."""

    @abstractmethod
    def parse_response(self, body: Any) -> Reply:
        """Parse a successful response. A malformed one raises LookupError or TypeError."""

    @abstractmethod
    def create_accumulator(self) -> StreamAccumulator: ...

    def adapt_settings(self, error: str) -> None:  # noqa: B027
        """Change `settings` if `error` shows that this server rejects one of our defaults."""

    def remove_max_tokens(self, body: dict[str, Any]) -> dict[str, Any]:
        """The body that asks for the rest of the context window, where the API allows that."""
        return body


def drop_none_values(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
