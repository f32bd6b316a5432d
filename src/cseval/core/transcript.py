"""The conversation of one attempt."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from cseval.core.messages import Message, ToolCall
from cseval.core.reply import Reply

Event = Message | Reply


class Transcript:
    """What a solver adds is stored at once. A resumed attempt starts with its earlier events."""

    def __init__(
        self, events: Iterable[Event] = (), on_event: Callable[[Event], None] | None = None
    ) -> None:
        self.messages: list[Message] = []
        self.replies: list[Reply] = []
        self._on_event: Callable[[Event], None] | None = None
        for event in events:
            self.append(event)
        self._on_event = on_event

    def append(self, event: Event) -> None:
        """Add a message, or a model's reply, which becomes an assistant message."""
        if isinstance(event, Reply):
            self.replies.append(event)
        self.messages.append(event.to_message() if isinstance(event, Reply) else event)
        if self._on_event:
            self._on_event(event)


def pair_tool_calls(messages: Sequence[Message]) -> Iterator[tuple[ToolCall, Message | None]]:
    """Each tool call with its result, or with None if it has not been executed."""
    # By order, since a model may give several calls the same id.
    results = (message for message in messages if message.role == "tool")
    for message in messages:
        for call in message.tool_calls:
            yield call, next(results, None)
