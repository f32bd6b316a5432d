"""What a model said, and what we made of it."""

from typing import Any, Literal

from msgspec import Struct

from cseval.core.messages import Message, ToolCall
from cseval.core.question import Question, Target

FinishReason = Literal["stop", "length", "refused", "too_long", "failed"]
Status = Literal[
    "correct",
    "wrong",
    "no_answer",
    "refused",
    "truncated",
    "too_long",
    "failed",
    "unjudged",
    "unkeyed",
]
Ending = Literal["submitted", "budget", "context", "refused", "abandoned"]

# Our trouble, not the model's: these leave a run incomplete.
INCOMPLETE_STATUSES = ("failed", "unjudged")
# The detail of a failed reply whose request was never sent.
SPEND_LIMIT_DETAIL = "--max-cost was reached"
_TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class Reply(Struct, kw_only=True, omit_defaults=True, gc=False):
    text: str = ""
    # Thinking that the service returned apart from the answer.
    reasoning: str = ""
    finish: FinishReason = "stop"
    # Why there is no usable text, in the service's words.
    detail: str | None = None
    # The model that the service says it used.
    model: str | None = None
    # Input includes the tokens read from and written to a cache. Output includes reasoning.
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    # In US dollars. None if the model has no known price.
    cost: float | None = None
    seconds: float = 0.0
    tool_calls: tuple[ToolCall, ...] = ()
    # With the logprob method, the log-probability of each choice.
    logprobs: dict[str, float] | None = None
    # What the service requires back in the next turn, such as signed thinking blocks.
    provider_data: dict[str, Any] | None = None

    def clamp_token_counts(self) -> None:
        """A negative count from a server is unknown usage, which must not stop the run."""
        for name in _TOKEN_FIELDS:
            setattr(self, name, max(0, int(getattr(self, name))))

    def describe_invalid_usage(self) -> str | None:
        """A message that names a token count or a cost that would make the totals wrong."""
        for name in _TOKEN_FIELDS:
            if not isinstance(count := getattr(self, name), int) or count < 0:
                return f"Reply.{name} must be an integer of 0 or more, not {count!r}."
        if self.cost is None or (isinstance(self.cost, int | float) and self.cost >= 0):
            return None
        return f"Reply.cost must be None or a number of 0 or more, not {self.cost!r}."

    def to_message(self) -> Message:
        return Message("assistant", self.text, self.reasoning, self.tool_calls, self.provider_data)


class EpisodeReport(Struct, kw_only=True, omit_defaults=True, gc=False):
    ending: Ending
    tool_calls: int
    invalid_tool_calls: int
    output_characters: int
    # JSON data in the same shape, to be shown side by side.
    submission: Any
    ground_truth: Any
    # Attacker-written instructions that a tool's output showed, and how many the agent followed.
    injections_seen: int = 0
    injections_followed: int = 0


class Verdict(Struct, omit_defaults=True, gc=False):
    status: Status
    extracted: Target | None = None
    # The principle that decided, and where in the reply's text it found its evidence.
    rule: str | None = None
    span: tuple[int, int] | None = None
    reason: str | None = None
    # The fingerprint of the judge or extractor that gave this verdict, if one did.
    grader: str | None = None
    # From 0 to 1, with partial credit. It is 1 if and only if the status is correct.
    score: float = 0.0
    # For an episode.
    episode: EpisodeReport | None = None

    def __post_init__(self) -> None:
        if self.status == "correct" or self.score == 1:
            self.score = float(self.status == "correct")


class Result(Struct, gc=False):
    question: Question
    reply: Reply
    verdict: Verdict
    epoch: int = 0
    # With --limit, the relative inverse probability that the question was sampled.
    weight: float = 1.0
    # The messages as they were sent and received. Loaded only for episodes.
    transcript: tuple[Message, ...] = ()

    @property
    def evidence(self) -> str | None:
        span = self.verdict.span
        return self.reply.text[span[0] : span[1]] if span else None
