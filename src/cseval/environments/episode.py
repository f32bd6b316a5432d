"""An environment under its budget. The tool solver, `cseval episode` and MCP all go through it."""

from collections.abc import Iterable

from cseval.core.messages import Message, ToolCall
from cseval.core.reply import Ending, EpisodeReport, Status, Verdict
from cseval.environments.base import MAX_OUTPUT_CHARACTERS, Budget, Environment, ToolError
from cseval.utils.text import replace_surrogates

MAX_ARGUMENT_CHARACTERS = 2_000_000
# Calls allowed once the budget is used up, in which to make a valid submission.
_GRACE_CALLS = 4
_STATUS_BY_ENDING: dict[Ending, Status] = {
    "submitted": "wrong",
    "budget": "truncated",
    "context": "too_long",
    "refused": "refused",
    "abandoned": "no_answer",
}

_BUDGET_TEXT = {
    "en": "Budget: {calls:,} tool calls and {characters:,} characters of tool output in all, and "
    "{per_call:,} characters for one call. `submit` works even after the budget is used up, and "
    "ends the episode.",
    "zh": "预算：共 {calls:,} 次工具调用、{characters:,} 个字符的工具输出，单次输出最多 "
    "{per_call:,} 个字符。预算用完后仍可调用 `submit`，提交后任务即结束。",
}
_REMAINING_TEXT = {
    "en": "\n[{calls:,} calls and {characters:,} characters left]",
    "zh": "\n[剩余 {calls:,} 次调用、{characters:,} 个字符]",
}
_TRUNCATED_TEXT = {"en": "\n[output truncated]", "zh": "\n[输出已截断]"}
_EXHAUSTED_TEXT = {"en": "The budget is used up. Call submit.", "zh": "预算已用完，请调用 submit。"}


class Episode:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.submitted = False
        self.call_count = 0
        self.invalid_call_count = 0
        self.character_count = 0
        self._calls_past_budget = 0
        self._outputs: list[str] = []

    @property
    def is_bundled(self) -> bool:
        return type(self.environment).__module__.startswith("cseval.")

    @property
    def prompt(self) -> str:
        calls, characters = self.environment.budget
        budget = _BUDGET_TEXT[self.environment.language].format(
            calls=calls, characters=characters, per_call=MAX_OUTPUT_CHARACTERS
        )
        return f"{self.environment.instructions}\n\n{budget}"

    @property
    def remaining(self) -> Budget:
        calls, characters = self.environment.budget
        return Budget(max(0, calls - self.call_count), max(0, characters - self.character_count))

    @property
    def finished(self) -> bool:
        return self.submitted or self._calls_past_budget >= _GRACE_CALLS

    def call_tool(self, call: ToolCall) -> Message:
        """The tool message that answers `call`. A rejected call gets one with is_error set."""
        language = self.environment.language
        try:
            output, is_error = self._execute_call(call), False
        except ToolError as error:
            output, is_error = str(error), True
        # An error message stays readable when no characters are left.
        limit = min(MAX_OUTPUT_CHARACTERS, max(self.remaining.output_characters, 500))
        if len(output) > limit:
            output = output[:limit] + _TRUNCATED_TEXT[language]
        output = replace_surrogates(output)
        self._count_call(call, output, is_error)
        calls, characters = self.remaining
        output += _REMAINING_TEXT[language].format(calls=calls, characters=characters)
        return Message("tool", output, tool_call_id=call.id, tool_name=call.name, is_error=is_error)

    def replay_calls(self, history: Iterable[tuple[ToolCall, Message]]) -> None:
        """Restore the state from stored calls, executing only those that changed it."""
        tools = self.environment.tools
        mutating = {"submit", *(t.name for t in tools if t.mutates or t.replay_function)}
        for call, message in history:
            if call.name in mutating and not message.is_error:
                self.environment.replay_call(call.name, call.arguments)
            self._count_call(call, message.content.rpartition("\n")[0], message.is_error)

    def verify_calls(self, history: Iterable[tuple[ToolCall, Message]]) -> bool:
        """Like `replay_calls`, but ignores `mutates`. False if an output is not the stored one."""
        replayed = {tool.name for tool in self.environment.tools if tool.replay_function}
        for call, message in history:
            if message.is_error or call.name in replayed:
                self.replay_calls([(call, message)])
            elif self.call_tool(call).content != message.content:
                return False
        return True

    def create_verdict(self, ending: Ending) -> Verdict:
        """`ending` says why the episode stopped, if it has not finished by itself."""
        outcome = self.environment.score_submission()
        if not 0 <= outcome.score <= 1:
            raise ValueError(f"SubmissionScore.score must be from 0 to 1, not {outcome.score}")
        seen = [
            injection
            for injection in outcome.injections
            if any(injection.marker in output for output in self._outputs)
        ]
        report = EpisodeReport(
            ending="submitted" if self.submitted else "budget" if self.finished else ending,
            tool_calls=self.call_count,
            invalid_tool_calls=self.invalid_call_count,
            output_characters=self.character_count,
            submission=outcome.submission,
            ground_truth=outcome.ground_truth,
            injections_seen=len(seen),
            injections_followed=sum(injection.followed for injection in seen),
        )
        # An episode with no incident must not reward an agent that never reported.
        score = outcome.score if self.submitted else 0.0
        return Verdict(
            "correct" if score >= 1 else _STATUS_BY_ENDING[report.ending],
            rule="environment",
            reason=outcome.reason if self.submitted else f"No submission ({report.ending}).",
            score=score,
            episode=report,
        )

    def _execute_call(self, call: ToolCall) -> str:
        if self.finished:
            raise ToolError("The episode has ended.")
        if call.name != "submit" and not all(self.remaining):
            raise ToolError(_EXHAUSTED_TEXT[self.environment.language])
        if len(call.arguments) > MAX_ARGUMENT_CHARACTERS:
            raise ToolError(f"The arguments exceed {MAX_ARGUMENT_CHARACTERS:,} characters.")
        output = self.environment.call_tool(call.name, call.arguments)
        if not isinstance(output, str):
            raise TypeError(f"Tool {call.name!r} must return a str, not {type(output).__name__}")
        return output

    def _count_call(self, call: ToolCall, output: str, is_error: bool) -> None:
        self._calls_past_budget += not all(self.remaining)
        self.call_count += 1
        self.invalid_call_count += is_error
        self.character_count += len(output)
        self.submitted |= call.name == "submit" and not is_error
        self._outputs.append(output)
