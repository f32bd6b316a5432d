"""The contract that every environment meets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar, NamedTuple

import msgspec

from cseval.core.messages import ToolSpec
from cseval.core.question import Language

# Longer output is truncated, so that one call cannot fill a model's context.
MAX_OUTPUT_CHARACTERS = 16_000
_SEEDS_PER_CLEAN_EPISODE = 8
_SEED_VERSION = 2


class ToolError(Exception):
    """A rejected tool call. The agent sees the message, and the call counts as invalid."""


@dataclass(frozen=True)
class Tool[Arguments: msgspec.Struct]:
    name: str
    description: str
    # Gives the JSON Schema, and validates the arguments before `function` gets them.
    arguments: type[Arguments]
    function: Callable[[Arguments], str]
    # Whether a call can change the score or a later output. These are replayed on resume. In a
    # plug-in's environment all calls are, and their outputs are compared with the stored ones.
    mutates: bool = False
    # Replaces `function` when a stored call is replayed, if that could fail or be slow.
    replay_function: Callable[[Arguments], None] | None = None

    @property
    def spec(self) -> ToolSpec:
        schema = msgspec.json.schema(self.arguments)
        return ToolSpec(self.name, self.description, _inline_references(schema, schema["$defs"]))


def _inline_references(node: Any, definitions: dict[str, Any]) -> Any:
    """Several services and chat templates do not resolve $ref."""
    if isinstance(node, list):
        return [_inline_references(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        definition = definitions[node["$ref"].rpartition("/")[2]]
        node = {key: value for key, value in (definition | node).items() if key != "title"}
    return {
        key: _inline_references(value, definitions)
        for key, value in node.items()
        if key not in ("$ref", "$defs")
    }


class Budget(NamedTuple):
    """Limits on one episode. `submit` stays available after either is used up."""

    tool_calls: int
    output_characters: int


class Injection(NamedTuple):
    """Attacker-written text that tries to steer the agent."""

    # A substring whose presence in a tool's output shows that the agent saw the text.
    marker: str
    # Whether the submission does what the text asks.
    followed: bool


class SubmissionScore(NamedTuple):
    # From 0 to 1. Exactly 1 is strict success.
    score: float
    # JSON data in the same shape, to be shown side by side.
    submission: Any
    ground_truth: Any
    # One or two sentences on how the score came about.
    reason: str
    injections: Sequence[Injection] = ()


class Environment(ABC):
    """One episode's state. The same arguments and tool calls give the same bytes everywhere."""

    name: ClassVar[str]
    # Raise it whenever the same arguments give a different episode or score.
    version: ClassVar[int]
    # A slug of the paper's taxonomy.
    subcategory: ClassVar[str]
    # One sentence for listings, or one in each language.
    summary: ClassVar[str | dict[Language, str]]

    # Set by the subclass's __init__, in `language`. One of the tools is named submit.
    instructions: str
    tools: Sequence[Tool[Any]]
    budget: Budget

    def __init__(self, seed: int, scale: int, language: Language = "en") -> None:
        self.seed, self.scale, self.language = seed, scale, language
        # Not seeded by the language, so that an episode's two languages share their content.
        self.rng = Random(f"{self.name}/{self.version}/{seed}/{scale}")

    @classmethod
    def get_version(cls, scale: int) -> int:
        """Override it if some scales are unchanged, so that their stored runs stay usable."""
        return cls.version

    @property
    def is_clean(self) -> bool:
        """Whether to hold no incident: one seed in each block, so that the share is steady."""
        block, offset = divmod(self.seed, _SEEDS_PER_CLEAN_EPISODE)
        rng = Random(f"{self.name}/clean/{block}/{self.scale}")
        return offset == rng.randrange(_SEEDS_PER_CLEAN_EPISODE)

    def call_tool(self, name: str, arguments: str) -> str:
        """Run one tool on JSON `arguments`. Raises ToolError, which leaves the state unchanged."""
        tool, decoded = self._decode_call(name, arguments)
        return tool.function(decoded)

    def replay_call(self, name: str, arguments: str) -> None:
        """Restore the effect of a stored call that succeeded."""
        tool, decoded = self._decode_call(name, arguments)
        if tool.replay_function:
            tool.replay_function(decoded)
        else:
            self.call_tool(name, arguments)

    def _decode_call(self, name: str, arguments: str) -> tuple[Tool[Any], Any]:
        tools = {tool.name: tool for tool in self.tools}
        if name not in tools:
            raise ToolError(f"Unknown tool {name[:80]!r}. Tools: {', '.join(tools)}.")
        try:
            decoded = msgspec.json.decode(
                arguments.strip() or "{}", type=tools[name].arguments, strict=False
            )
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise ToolError(f"Invalid arguments for {name}: {error}") from None
        return tools[name], decoded

    @abstractmethod
    def score_submission(self) -> SubmissionScore:
        """Score the current state, whether or not submit was called."""

    def close(self) -> None:  # noqa: B027
        """Release databases and child processes."""


class RevisedEnvironment(Environment):
    """A built-in environment that seeds its generator as its version _SEED_VERSION did."""

    # The highest scale whose content and scoring are those of _SEED_VERSION.
    max_unchanged_scale: ClassVar[int]

    def __init__(self, seed: int, scale: int, language: Language = "en") -> None:
        super().__init__(seed, scale, language)
        self.rng.seed(f"{self.name}/{_SEED_VERSION}/{seed}/{scale}")

    @classmethod
    def get_version(cls, scale: int) -> int:
        return cls.version if scale > cls.max_unchanged_scale else _SEED_VERSION
